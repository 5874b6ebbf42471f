"""A batch from start to end: settle the gap, track, train, fit, summarise."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, as_completed
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from pathlib import Path
from statistics import median_high
from typing import Any

from msgspec.structs import replace

from flocktrack.batch import jobs as work
from flocktrack.batch.finding import find_recordings
from flocktrack.batch.ledger import Entry, Ledger, Shared, choose_names, digest, footage_digest, settings_digest
from flocktrack.batch.setups import Setup, check_sizes, choose_setups, common_gap
from flocktrack.batch.summary import Outcome, write_summary
from flocktrack.batch.workers import Submit, cluster_workers, local_workers
from flocktrack.errors import FlocktrackError
from flocktrack.run import partial_file_of
from flocktrack.settings.config import ConfigLike, load_config
from flocktrack.shape.model import ShapeModel, TooFewShapes
from flocktrack.shape.training import train
from flocktrack.sources.tracks import table_paths
from flocktrack.sources.video import usable_cores
from flocktrack.storage.files import StrPath, check_outputs, writing
from flocktrack.storage.locks import locked
from flocktrack.storage.runfile import load_run_file, run_file_of

GAP_RECORDINGS = 15  # the gap is the median over this many, spread through the batch


@dataclass(frozen=True)
class Batch:
    outcomes: list[Outcome]
    summary: Path
    gap: float | None
    model: Path | None  # None if there were too few outlines to train one
    warnings: tuple[str, ...]


def track_batch(
    sources: StrPath | Iterable[StrPath],
    folder: StrPath,
    config: ConfigLike = None,
    model: StrPath | None = None,
    *,
    overrides: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    report: Callable[[str], object] = lambda line: None,
) -> Batch:
    """What `flocktrack batch` does. `report` is called with a line as each recording is finished.

    A config beside a recording counts over `config`, and `overrides`, such as "flock.gap=2", over both.
    Local workers import the calling script, so call this under `if __name__ == "__main__":`.
    """
    if jobs is not None and (jobs < 1 or scheduler):
        raise FlocktrackError("--jobs is the number of local processes: 1 or more, and not with --scheduler.")
    folder, model_file = Path(folder).resolve(), Path(model).absolute() if model else None
    sources = [sources] if isinstance(sources, str | PathLike) else list(sources)
    recordings = find_recordings(sources, folder, load_config(config, overrides).tracks.columns)
    setups = choose_setups(recordings, [*map(Path, sources)], config, overrides)
    gap = common_gap(setups, model_file)
    if folder.exists() and not folder.is_dir():
        raise FlocktrackError(f"{folder}: this is a file. Give the name of a folder for the results.")
    if folder in recordings:
        raise FlocktrackError(f"{folder}: this is one of the inputs. Choose another folder for the results.")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "summary.csv"):
        season = _Season(setups, folder, gap, model_file, overwrite)
        count = min(jobs or usable_cores(), len(recordings))
        with cluster_workers(scheduler) if scheduler else local_workers(count) as submit:
            return season.run(submit, 1 if scheduler else max(1, usable_cores() // count), report)


class _Season:
    """Checks its outputs when it is made. Only this process writes the ledger."""

    def __init__(
        self, setups: dict[Path, Setup], folder: Path, gap: float | None, model: Path | None, again: bool
    ) -> None:
        self.folder, self.setups, self.gap, self.given, self.ledger = folder, setups, gap, model, Ledger(folder)
        recordings = list(setups)
        shared, known = self.ledger.shared(), self.ledger.entries()
        new = [path for path in recordings if _key(path) not in known]
        names = dict(zip(new, choose_names(new, (entry.name for entry in known.values())), strict=True))
        self.entries = {p: known.get(_key(p)) or Entry(source=_key(p), name=names[p]) for p in recordings}
        self.others = [entry for source, entry in known.items() if Path(source) not in self.entries and entry.model]
        self.failures: dict[Path, str] = {}
        used = ((setup.file, setup.config.calibration, setup.config.background.image) for setup in setups.values())
        inputs = [model, *set(chain.from_iterable(used))]
        for path in recordings:
            tables = self.table(path), partial_file_of(self.table(path))
            check_outputs([*tables, *map(run_file_of, tables)], [path, *inputs], again or path not in names)
        check_outputs([folder / "summary.csv"], [*recordings, *inputs], again or shared is not None)
        if not model:
            check_outputs([folder / "model.json"], [*recordings, *inputs], again or bool(shared and shared.model_from))
        self.shared = Shared() if again or not shared else shared
        if again:
            self.entries = {path: Entry(source=e.source, name=e.name) for path, e in self.entries.items()}

    def table(self, recording: Path) -> Path:
        return self.folder / f"{self.entries[recording].name}.csv"

    def run(self, submit: Submit, threads: int, report: Callable[[str], object]) -> Batch:
        self._submit, self._report = submit, report
        with writing(self.folder):
            self.ledger.folder.mkdir(exist_ok=True)
        self.ledger.save(self.shared)
        for file, count in Counter(setup.file for setup in self.setups.values() if setup.file).items():
            report(f"using {file} for {count} of {len(self.setups)} recordings")
        pixels = self._pixel_size()
        if not self.gap or any(map(self._lacks_length, self.setups)):
            self._settle(pixels, threads)
        gap = self.gap or self.shared.gap
        tracked = self._track(gap, threads)
        model, warnings = self.given or self._train(), []
        if self.shared.body_length and any(map(self._lacks_length, self.setups)):
            warnings.append(
                f"The tables give no sizes, so each animal is a disc {self.shared.body_length:g} across, judged from "
                "their spacing. Areas and outlines depend on it: set `body_length`."
            )
        if model:
            model_id = self._fit(model)
            if stale := sum(entry.model != model_id for entry in self.others):
                warnings.append(
                    f"{stale} CSVs of earlier runs keep another model's b values. Name their recordings too."
                )
        elif self._sound():
            warnings.append("Too few sound outlines to train a model, so the b cells are empty. Give a --model.")
        outcomes = [self._outcome(path, path in tracked) for path in self.entries]
        write_summary(self.folder / "summary.csv", outcomes)
        return Batch(outcomes, self.folder / "summary.csv", gap, model, tuple(warnings))

    def _pixel_size(self) -> tuple[int, int] | None:
        """The one size of the pictures, if lengths are in pixels."""
        filmed = {path: setup for path, setup in self.setups.items() if not table_paths(path)}
        bare = {path: footage_digest(path) for path, setup in filmed.items() if not setup.config.calibration}
        asked = {p: (str(p), self.setups[p].config) for p in bare if self.entries[p].size_from != bare[p]}
        for path, size in self._each(work.picture_size, asked):
            self._note(path, size=size, size_from=bare[path])
        sizes = {path: size for path in bare if path not in self.failures and (size := self.entries[path].size)}
        check_sizes(sizes)
        return next(iter(sizes.values()), None)

    def _lacks_length(self, path: Path) -> bool:
        return bool(table_paths(path)) and not self.setups[path].config.body_length

    def _settle(self, pixels: tuple[int, int] | None, threads: int) -> None:
        """One gap, and one size for animals that are only points.

        Once settled they stay while any of their cameras does, so that adding recordings does not outdate others.
        """
        cameras = {digest(setup.digest, pixels) for setup in self.setups.values()}
        if self.shared.gap and cameras.intersection((self.shared.gap_from or "").split()):
            return
        recordings = self._sound()
        stride = -(-len(recordings) // GAP_RECORDINGS)
        for turn in range(stride):
            asked = {path: (str(path), self.setups[path].config, threads) for path in recordings[turn::stride]}
            found = [pair for _, pair in self._each(work.measure_gap, asked)]
            if gaps := [gap for gap, _ in found if gap]:
                length = median_high([length for _, length in found if length] or [0.0]) or None
                self._share(gap=median_high(gaps), body_length=length, gap_from=" ".join(sorted(cameras)))
                return
        self._share(gap=None, body_length=None, gap_from=None)

    def _track(self, gap: float | None, threads: int) -> set[Path]:
        own = {path: self.setups[path].config for path in self._sound()}
        configs = {path: replace(config, flock=replace(config.flock, gap=gap)) for path, config in own.items()}
        for path in filter(self._lacks_length, configs):
            configs[path] = replace(configs[path], body_length=self.shared.body_length)
        settings = {config: settings_digest(config) for config in set(configs.values())}
        wanted = {path: digest(settings[config], footage_digest(path)) for path, config in configs.items()}
        due = [path for path in wanted if self.entries[path].made_from != wanted[path] or not self._is_there(path)]
        due.sort(key=lambda path: -path.stat().st_size if path.exists() else 0)  # or a long one is left to run alone
        for path in due:
            self._note(path, made_from=None, model=None)
        asked = {path: (str(path), self.table(path), configs[path], threads) for path in due}
        for count, (path, means) in enumerate(self._each(work.track_one, asked), 1):
            self._note(path, made_from=wanted[path], means=means)
            self._report(f"tracked {count} of {len(due)}: {path}")
        return set(due)

    def _train(self) -> Path | None:
        file, sound = self.folder / "model.json", self._sound()
        origin = digest([self.entries[path].made_from for path in sound])
        if not sound:
            return None
        if self.shared.model_from == origin and self.shared.model == footage_digest(file):
            return file
        self._share(model_from=origin, model=None)
        try:
            train([self.table(path) for path in sound]).model.save(file)
        except TooFewShapes:
            return None
        self._share(model=footage_digest(file))
        return file

    def _fit(self, file: Path) -> str:
        model_id = ShapeModel.load(file).id
        asked = {path: (self.table(path), file) for path in self._sound() if self.entries[path].model != model_id}
        for path in asked:
            self._note(path, model=None)
        for path, _ in self._each(work.fit_one, asked):
            self._note(path, model=model_id)
        return model_id

    def _each(self, job: Callable[..., Any], asked: Mapping[Path, Sequence[Any]]) -> Iterator[tuple[Path, Any]]:
        """The results of the jobs that succeed, as they finish. The others go into `failures`."""
        futures = {self._submit(work.attempt, job, *arguments): path for path, arguments in asked.items()}
        for future in as_completed(futures):
            path = futures[future]
            try:
                result = future.result()
            except CancelledError:  # no job's fault: the cluster has gone
                raise
            except Exception as error:
                cause = f"{type(error).__name__}: {error}".splitlines()[0]
                result = FlocktrackError(f"{path}: its worker failed ({cause}). Run the batch again to retry it.")
            if isinstance(result, FlocktrackError):
                self.failures[path] = str(result) if str(path) in str(result) else f"{path}: {result}"
                self._report(f"skipped {self.failures[path]}")
            else:
                yield path, result
        names = {*(self.table(path).name, run_file_of(self.table(path)).name) for path in asked}
        for scratch in self.folder.glob(".[0-9]*"):  # what a killed worker was writing
            if scratch.name.split(".", 2)[-1] in names:
                scratch.unlink(missing_ok=True)

    def _sound(self) -> list[Path]:
        return [path for path in self.entries if path not in self.failures]

    def _is_there(self, path: Path) -> bool:
        return self.table(path).exists() and run_file_of(self.table(path)).exists()

    def _note(self, path: Path, **changes: Any) -> None:
        self.entries[path] = replace(self.entries[path], **changes)
        self.ledger.save(self.entries[path])

    def _share(self, **changes: Any) -> None:
        self.shared = replace(self.shared, **changes)
        self.ledger.save(self.shared)

    def _outcome(self, path: Path, tracked_now: bool) -> Outcome:
        if path in self.failures:
            return Outcome(path, error=self.failures[path])
        table = self.table(path)
        return Outcome(path, table, load_run_file(table), None, tracked_now, self.entries[path].means)


def _key(path: Path) -> str:
    return str(path).encode(errors="backslashreplace").decode()
