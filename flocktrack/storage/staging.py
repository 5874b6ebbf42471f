"""Replacing a table and the files beside it as one.

The new files are written into a hidden folder, and renaming that folder is the moment at which they count. They are
then moved into place, with the old table leaving first and the new one coming last, so that a table is never seen
beside another's files. If the program dies meanwhile, the next to open the table finishes the move.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from flocktrack.storage.files import writing
from flocktrack.storage.locks import locked

_OUTDATED = ".outdated"  # an empty file with this added to a name asks for the file of that name to be removed


@contextmanager
def claimed(table: Path) -> Iterator[None]:
    """Be the only writer of `table`, with whatever a killed one left put in order."""
    with locked(table):
        with writing(table):
            shutil.rmtree(_folder(table, "new"), ignore_errors=True)
            _move_in(table)
        yield


def recover(table: Path) -> None:
    """For readers: bring in a table that a killed run was just moving into place."""
    if not table.exists() and _folder(table, "ready").is_dir():
        with claimed(table):
            pass


@contextmanager
def together(table: Path, outdated: Iterable[Path] = ()) -> Iterator[Path]:
    """Give a stand-in for a `claimed` table. If the block ends well, it and all beside it replace their namesakes.

    The `outdated` files beside `table` are then removed, unless they are replaced.
    """
    new, ready = _folder(table, "new"), _folder(table, "ready")
    try:
        with writing(table):
            new.mkdir()
            yield new / table.name
            for path in outdated:
                if not (new / path.name).exists():
                    (new / f"{path.name}{_OUTDATED}").touch()
            new.rename(ready)
            try:
                table.unlink(missing_ok=True)
            except OSError:  # as when a spreadsheet holds it open
                ready.rename(new)
                raise
    finally:
        shutil.rmtree(new, ignore_errors=True)
        with writing(table):
            _move_in(table)


def _move_in(table: Path) -> None:
    ready = _folder(table, "ready")
    if not ready.is_dir():
        return
    if (ready / table.name).exists():
        table.unlink(missing_ok=True)
    for path in sorted(ready.iterdir(), key=lambda path: path.name == table.name):
        if path.name != table.name and path.suffix == _OUTDATED:
            table.with_name(path.stem).unlink(missing_ok=True)
            path.unlink()
        else:
            path.replace(table.with_name(path.name))
    ready.rmdir()


def _folder(table: Path, state: str) -> Path:
    return table.with_name(f".{table.name}.{state}")
