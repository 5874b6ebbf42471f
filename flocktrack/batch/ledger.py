"""What a batch's folder holds and what it was made from, so that a second run can tell what is left to do."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

import msgspec

from flocktrack.errors import FlocktrackError
from flocktrack.settings.calibration import load_calibration
from flocktrack.settings.config import Config
from flocktrack.storage.files import write_text
from flocktrack.version import __version__

FORMAT = 1
_RESERVED = ("summary", "model")
_LONGEST_NAME = 180  # bytes, leaving room for endings


class Note(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT


class Entry(Note, frozen=True):
    """One recording. It is noted before any work, which claims its name."""

    source: str
    name: str
    made_from: str | None = None  # a digest of the footage and settings, once it is tracked
    model: str | None = None  # the model whose fit is in its CSV
    means: dict[str, float | None] = {}
    size: tuple[int, int] | None = None  # of its pictures, if it has no calibration
    size_from: str | None = None


class Shared(Note, frozen=True):
    gap: float | None = None
    body_length: float | None = None  # assumed for animals that tables give as points
    gap_from: str | None = None  # a digest for each camera, with spaces between
    model: str | None = None
    model_from: str | None = None


class Ledger:
    """Small files in FOLDER/.batch, one for each recording."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / ".batch"
        self._shared = self.folder / "shared.json"

    def shared(self) -> Shared | None:
        return _load(self._shared, Shared)

    def entries(self) -> dict[str, Entry]:
        found = (_load(path, Entry) for path in sorted(self.folder.glob("*.entry.json")))
        return {entry.source: entry for entry in found if entry}

    def save(self, note: Entry | Shared) -> None:
        path = self.folder / f"{note.name}.entry.json" if isinstance(note, Entry) else self._shared
        write_text(path, msgspec.json.encode(note).decode())


def _load[N: Note](path: Path, kind: type[N]) -> N | None:
    """An unreadable note only means that its work is done again."""
    with suppress(OSError, msgspec.DecodeError):
        data = path.read_bytes()
        if msgspec.json.decode(data, type=Note).format != FORMAT:
            raise FlocktrackError(f"{path}: made by a later version. Upgrade flocktrack, or choose another folder.")
        return msgspec.json.decode(data, type=kind)
    return None


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def settings_digest(config: Config) -> str:
    calibration = config.calibration and load_calibration(config.calibration)
    background = config.background.image and footage_digest(Path(config.background.image))
    return digest(__version__, config, calibration, background)


def footage_digest(path: Path) -> str:
    """A digest of the names, sizes and dates of a file or a folder's files; empty if they cannot be read.

    Sizes and dates stand in for content, which would take as long to read as to track.
    """
    try:
        files = sorted(file for file in path.iterdir() if file.name[0] != ".") if path.is_dir() else [path]
        return digest([(file.name, (found := file.stat()).st_size, found.st_mtime_ns) for file in files])
    except OSError:
        return ""


def choose_names(sources: Sequence[Path], taken: Iterable[str]) -> list[str]:
    """Each source's own name, with as many of its folders in front as tell it from the others."""
    used = {name.casefold() for name in chain(_RESERVED, taken)}
    wanted = Counter(name.casefold() for source in sources for name in set(_names(source)))
    chosen = []
    for source in sources:
        clear = (name for name in _names(source) if wanted[name.casefold()] == 1)
        numbered = (f"{next(_names(source))}-{number}" for number in count(1))
        chosen.append(next(name for name in chain(clear, numbered) if name.casefold() not in used))
        used.add(chosen[-1].casefold())
    return chosen


def _names(source: Path) -> Iterator[str]:
    stem, folders = source.name if source.is_dir() else source.stem, source.parent.parts[1:]
    for depth in range(len(folders) + 1):
        name = "-".join([*folders[len(folders) - depth :], stem])
        name = name.encode(errors="replace")[-_LONGEST_NAME:].decode(errors="ignore")
        yield name.lstrip(".").replace(".partial", "-partial") or "recording"
