"""Real cameras on loopback: an MJPEG server, and an H.264 publisher behind a mediamtx RTSP server."""

import base64
import hashlib
import itertools
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import numpy as np
import pytest
from footage import film, steady

PASSWORD = "hunter2!x"


def numbered(number):
    """A picture that spells out its number in binary."""
    bits = (number >> np.arange(12)) & 1
    return np.kron(np.tile(50 + 150 * bits, (6, 1)), np.ones((16, 16))).astype(np.uint8)


def number_of(frame):
    return int((frame.grey[40, 8::16] > 125) @ (1 << np.arange(12)))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found


class Camera:
    """Takes picture n at `began + n / fps`, whether or not anyone is watching."""

    def __init__(self, draw, fps):
        self.draw, self.fps, self.port = draw, fps, free_port()
        self.began, self.sent = time.monotonic(), {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def exposures(self, ended):
        number = int((time.monotonic() - self.began) * self.fps)
        while not ended.wait(self.began + (number := number + 1) / self.fps - time.monotonic()):
            yield number, self.draw(number)


PART = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: LENGTH\r\n\r\nJPEG\r\n"


class MjpegCamera(Camera):
    """With `plain`, it sends uncompressed pictures, as some USB cameras do. `tls` is a certificate from trustme."""

    def __init__(self, draw=numbered, fps=40, plain=False, part=PART, tls=None):
        super().__init__(draw, fps)
        self.password, self.part, self.tls = PASSWORD, part, tls
        self.plain, self.stalled = plain, False
        self.url = f"http{'s' * bool(tls)}://duck:{PASSWORD}@127.0.0.1:{self.port}/video?channel=1&pwd={PASSWORD}"

    def start(self):
        camera, ended = self, threading.Event()

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                login = base64.b64encode(f"duck:{camera.password}".encode()).decode()
                if self.headers["Authorization"] != f"Basic {login}":
                    self.send_response(401)
                    self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                    return self.end_headers()
                with suppress(OSError):
                    camera.answer(self, ended)
                return None

            def log_message(self, *_):
                pass

        self._ended, self._server = ended, ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        if self.tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.configure_cert(context)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self._server.handle_error = lambda *_: None  # a client that only looked at the certificate
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, request, ended):
        request.send_response(200)
        if not self.plain:
            request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        request.end_headers()
        self.serve(request.wfile, ended)

    def serve(self, wire, ended):
        if self.plain:
            wire.write(b"YUV4MPEG2 W%d H%d F25:1 Ip Cmono\n" % self.draw(0).shape[::-1])
        for number, picture in self.exposures(ended):
            if self.stalled:
                continue
            if self.plain:
                part = b"FRAME\n" + picture.tobytes()
            else:
                jpeg = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR))[1].tobytes()
                part = self.part.replace(b"LENGTH", b"%d" % len(jpeg)).replace(b"JPEG", jpeg)
            self.sent[number] = time.monotonic()
            wire.write(part)

    def stall(self):
        self.stalled = True

    def resume(self):
        self.stalled = False

    def kill(self):
        self._ended.set()
        self._server.shutdown()
        self._server.server_close()


class HlsCamera(MjpegCamera):
    """Offers the first `shown` of its five segments, of one second each."""

    def __init__(self, folder, tls=None):
        super().__init__(fps=25, tls=tls)
        self.folder, self.shown, self.over = folder, 2, False
        self.url = self.url.partition("/video")[0] + "/live.m3u8"
        options = {"g": "25", "sc_threshold": "0", "muxer": {"hls_time": "1"}}
        film(folder / "live.m3u8", steady(125), draw=lambda t: self.draw(round(25 * t)), **options)

    def answer(self, request, ended):
        parts = "".join(f"#EXTINF:1,\nlive{i % 5}.ts\n" for i in range(self.shown))
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n{parts}{'#EXT-X-ENDLIST' * self.over}\n"
        body = playlist.encode() if request.path.endswith(".m3u8") else (self.folder / request.path[1:]).read_bytes()
        request.send_response(200)
        if not request.path.endswith(".m3u8"):  # a playlist that is made as it is sent states no length
            request.send_header("Content-Length", len(body))
        request.end_headers()
        request.wfile.write(body)


class RtspCamera(Camera):
    def __init__(self, folder, draw=numbered, fps=40, b_frames=0, passwords=(), tls=None):
        """Besides duck, user0 may read with the first of `passwords`, and so on."""
        if not shutil.which("mediamtx"):
            pytest.skip("mediamtx, the RTSP server for these tests, is not on PATH")
        super().__init__(draw, fps)
        self.url, self.b_frames = f"rtsp://duck:{PASSWORD}@127.0.0.1:{self.port}/cam", b_frames
        self._settings = folder / "mediamtx.yml"
        off = "".join(f"{name}: false\n" for name in "api metrics pprof playback rtmp hls webrtc srt".split())  # noqa: SIM905
        if tls:
            tls.private_key_and_cert_chain_pem.write_to_path(key := folder / "camera.pem")
            self.secure_url = self.url.replace("rtsp", "rtsps").replace(f":{self.port}/", f":{(port := free_port())}/")
            off += f"rtspEncryption: optional\nrtspsAddress: 127.0.0.1:{port}\n"
            off += f"rtspServerKey: {key}\nrtspServerCert: {key}\n"
        digests = (base64.b64encode(hashlib.sha256(word.encode()).digest()).decode() for word in passwords)
        readers = "".join(
            f", {{user: user{i}, pass: 'sha256:{digest}', permissions: [{{action: read}}]}}"
            for i, digest in enumerate(digests)
        )
        self._settings.write_text(
            f"{off}rtspTransports: [tcp]\nrtspAddress: 127.0.0.1:{self.port}\npaths: {{cam: {{}}}}\n"
            f"authInternalUsers: [{{user: duck, pass: '{PASSWORD}', "
            f"permissions: [{{action: publish}}, {{action: read}}]}}{readers}]\n"
        )

    def start(self):
        self._server = subprocess.Popen(["mediamtx", self._settings], stdout=subprocess.DEVNULL)
        self._ended, on_air = threading.Event(), threading.Event()
        threading.Thread(target=self._publish, args=(self._ended, on_air), daemon=True).start()
        if not on_air.wait(30):
            self.kill()
            pytest.fail("mediamtx did not start")

    def _publish(self, ended, on_air):
        options = {"preset": "ultrafast", "tune": "zerolatency", "g": "10", "bf": str(self.b_frames)}
        while not ended.wait(0.05):
            with suppress(av.FFmpegError), av.open(self.url, "w", "rtsp", {"rtsp_transport": "tcp"}) as wire:
                stream = wire.add_stream("libx264", self.fps, options)
                stream.codec_context.height, stream.codec_context.width = self.draw(0).shape
                for count, (number, picture) in zip(itertools.count(), self.exposures(ended)):
                    frame = av.VideoFrame.from_ndarray(picture, "gray")
                    frame.pts, frame.time_base = number, Fraction(1, self.fps)
                    packets = stream.encode(frame)
                    self.sent[number] = time.monotonic()
                    wire.mux(packets)
                    if count > self.b_frames + 2:
                        on_air.set()

    def stall(self):
        self._server.send_signal(signal.SIGSTOP)

    def resume(self):
        self._server.send_signal(signal.SIGCONT)

    def kill(self):
        self._ended.set()
        self._server.kill()
        self._server.wait()
