"""Any password connects, and appears nowhere."""

import random
import string
import traceback
from urllib.parse import unquote, urlsplit

import pytest
from cameras import PASSWORD, MjpegCamera, RtspCamera, free_port

from flocktrack import FlocktrackError, open_source
from flocktrack.sources.address import public_name, readings

PARTS = [*string.punctuation, *"/?=@:%#&" * 3, " ", "é", "鴨", "%41", "%2", "81", "554/", "Zq9", "Xw7", "?a=", "@b.c/"]
AWKWARD = ["Zq9?Xw7=1", "123/Zq9", "81?Zq9=Xw7", "Zq9@Xw7/a?b=c", "100%", "Zq9%41", "Pa$$w0rd +[é]#", "/?" * 15]


def passwords(count, seed=0):
    rng = random.Random(seed)
    return ["".join(rng.choices(PARTS, k=rng.randint(1, 10))) for _ in range(count)]


@pytest.mark.parametrize("place", ["127.0.0.1", "[::1]:554/live", "localhost:81/video?channel=1", "localhost/live"])
def test_any_password_is_told_from_the_host_and_hidden(place):
    for password in AWKWARD + passwords(2000):
        address = f"rtsp://admin:{password}@{place}"
        literal = urlsplit(readings(address)[0].spellings()[-1])
        assert unquote(literal.password) == password and literal.geturl().endswith(f"@{place}")
        assert public_name(address) in (f"rtsp://{place}", "rtsp://***")


def test_any_password_in_the_query_is_hidden():
    for password in AWKWARD + passwords(2000):
        address = f"http://127.0.0.1:81/video?channel=1&pwd={password}"
        assert readings(address)[0].host == "127.0.0.1"
        assert public_name(address) in ("http://127.0.0.1:81/video?channel=1&pwd=***", "http://***")


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_any_password_opens_a_real_camera(tmp_path, capfd, scheme):
    words = AWKWARD + passwords(8, seed=1)
    if scheme == "rtsp":  # mediamtx itself turns away a password with a colon
        words = [word.replace(":", ";") for word in words]
    with MjpegCamera() if scheme == "http" else RtspCamera(tmp_path, fps=100, passwords=words) as camera:
        for i, camera.password in enumerate(words):
            user = "duck" if scheme == "http" else f"user{i}"
            address = f"{scheme}://{user}:{camera.password}@127.0.0.1:{camera.port}/cam"
            assert urlsplit(readings(address)[0].spellings()[0]).hostname == "127.0.0.1"
            with open_source(address) as source:
                assert source.name in (f"{scheme}://127.0.0.1:{camera.port}/cam", f"{scheme}://***")
    assert capfd.readouterr() == ("", "")


def test_a_password_may_also_be_given_escaped():
    with MjpegCamera() as camera:
        camera.password = "a/b%c"
        with open_source(f"http://duck:a%2Fb%25c@127.0.0.1:{camera.port}/") as source:
            assert source.size == (192, 96)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("http://duck:{password}@127.0.0.1:{closed}/video", "refused"),
        ("rtsp://duck:{password}#/?@@127.0.0.1:{closed}/cam?token={password}", "refused"),
        ("http://duck:{password}0@127.0.0.1:{open}/video", "user name and password"),
        (" http://duck:{password}%41@127.0.0.1:{open}/video ", "user name and password"),
        ("rtps://duck:{password}@127.0.0.1:{closed}/cam", "Begin it with rtsp://"),
        ("rtsp:/duck:{password}@127.0.0.1:{closed}/cam", "Begin it with rtsp://"),
        ("duck:{password}@127.0.0.1:{closed}/cam", "No such file"),
        ("rtsp://duck:{password:x<130}@127.0.0.1:{closed}/cam", "shorter password"),
    ],
)
def test_a_failed_connection_is_explained_without_the_password(capfd, address, cause):
    with MjpegCamera() as camera, pytest.raises(FlocktrackError, match=f"127.0.0.1.*{cause}") as caught:
        open_source(address.format(password=PASSWORD, closed=free_port(), open=camera.port))
    assert "hunter" not in "".join(traceback.format_exception(caught.value)) + "".join(capfd.readouterr())


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("rtsp://admin:secret@cam:554/live", "rtsp://cam:554/live"),
        ("rtsp://admin:Zq9?Xw7=1@cam/live", "rtsp://cam/live"),
        ("rtsp://admin:123/secret@cam/live", "rtsp://cam/live"),
        ("rtsp://me@farm.org:secret@cam/live", "rtsp://cam/live"),
        ("http://cam/video?channel=1&pwd=se@cret", "http://cam/video?channel=1&pwd=***"),
        ("http://admin:secret@cam/video?pwd=42", "http://cam/video?pwd=***"),
        ("rtsp://cam/user=admin_password=secret_channel=1", "rtsp://cam/user=***"),
        ("rtsp://admin:secret/live", "rtsp://***"),
    ],
)
def test_public_names_hold_no_secret(address, name):
    assert public_name(address) == name


def test_an_at_sign_in_the_query_is_not_the_end_of_a_login():
    assert readings("http://cam:81/video?user=me@farm")[0].spellings() == ["http://cam:81/video?user=me@farm"]


@pytest.mark.parametrize(
    ("words", "code"), [("URL", 2), ("replay a.csv URL", 2), ("train URL -o m.json", 1), ("track a.mp4 -c URL", 1)]
)
def test_an_address_in_the_wrong_place_is_not_echoed(flocktrack_process, words, code):
    done = flocktrack_process(*words.replace("URL", "rtsp://duck:Zq9//\\'Xw7@127.0.0.1:1/cam").split(), code=code)
    assert "127.0.0.1" in done.stderr and "Zq9" not in done.stderr and "Xw7" not in done.stderr
