"""Keeping two runs from writing the same files."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock, Timeout

from flocktrack.errors import FlocktrackError
from flocktrack.storage.files import StrPath, writing


@contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Be the only writer of `path`, or refuse at once. The system frees the lock of a process that is killed."""
    path = Path(path)
    name = path.with_name(f".{path.stem}{path.suffix.lower()}.lock")  # a.csv and a.CSV share their run file
    lock = FileLock(name, timeout=0)
    with writing(path):
        try:
            lock.acquire()
        except Timeout:
            raise FlocktrackError(
                f"{path}: another run is writing it. Wait for that to end, or choose another name."
            ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # while it is still held, so that nobody else can have locked this very file
            name.unlink()
        lock.release()
