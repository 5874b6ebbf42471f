"""Reading text, and writing files without harming what is already there."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

from flocktrack.errors import FlocktrackError

StrPath = str | os.PathLike[str]


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Explain what goes wrong while `path` is read as "utf-8-sig" text."""
    try:
        yield
    except UnicodeDecodeError:
        raise FlocktrackError(f"{path}: not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except OSError as error:
        raise FlocktrackError(f"{path}: cannot be read ({error.strerror}). Check the name and folder.") from None


@contextmanager
def writing(path: StrPath) -> Iterator[None]:
    """Explain what goes wrong while `path` is written."""
    try:
        yield
    except OSError as error:
        raise FlocktrackError(
            f"{path}: cannot be written ({error.strerror}). Free some space or choose another folder."
        ) from None


def read_text(path: StrPath, limit: int) -> str:
    """The text of a file of at most `limit` characters."""
    with reading(path), Path(path).open(encoding="utf-8-sig") as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise FlocktrackError(f"{path}: larger than the limit of {limit / 1e6:g} MB. Check that it is the right file.")
    return text


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Give a scratch name to write to. It becomes `path` only if the block ends well."""
    path = Path(path)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        with writing(path):
            yield scratch
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None], overwrite: bool) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy something. None is passed over."""
    targets = [Path(path) for path in outputs if path is not None]
    sources = [Path(path) for path in inputs if path is not None]
    for first, second in combinations(targets, 2):
        if _same(first, second):
            raise FlocktrackError(f"{first}: named for two outputs. Give each its own name.")
    for path in targets:
        if any(_same(path, source) for source in sources):
            raise FlocktrackError(f"{path}: this is one of the inputs. Choose another name for the output.")
        if path.is_dir():
            raise FlocktrackError(f"{path}: this is a folder. Give the name of a file.")
        if not path.parent.is_dir():
            raise FlocktrackError(f"{path}: there is no folder {path.parent}. Create it or choose another.")
        if not os.access(path.parent, os.W_OK):
            raise FlocktrackError(f"{path}: the folder is read-only. Choose another.")
        if path.exists() and not overwrite:
            raise FlocktrackError(f"{path}: already exists. Choose another name, or pass --overwrite to replace it.")


def _same(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
