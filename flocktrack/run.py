"""A whole run: from a source to a track CSV, with its run file, model and overlay."""

import dataclasses
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import chain
from math import inf
from pathlib import Path
from typing import Any, Protocol

from msgspec.structs import replace

from flocktrack.errors import FlocktrackError
from flocktrack.flock.tables import TableTracker
from flocktrack.outputs import advice, table_notes
from flocktrack.outputs.bodies import BodiesWriter
from flocktrack.outputs.fitted import write_fitted
from flocktrack.outputs.overlay import Overlay, stored_rows
from flocktrack.outputs.table import TableWriter
from flocktrack.outputs.video import check_video_name
from flocktrack.records.flags import Flag
from flocktrack.records.frame import Frame
from flocktrack.records.results import DEFAULT_MODES, Result
from flocktrack.settings.config import ConfigLike
from flocktrack.shape import training
from flocktrack.shape.model import ShapeModel, TooFewShapes
from flocktrack.sources import LiveSource, Source, SourceLike
from flocktrack.sources.tracks import open_input
from flocktrack.storage.files import StrPath, check_outputs, replacing, writing
from flocktrack.storage.locks import locked
from flocktrack.storage.runfile import (
    FootageIdentity,
    ModelIdentity,
    RunFile,
    load_run_file,
    model_file_of,
    run_file_of,
)
from flocktrack.storage.staging import claimed, together
from flocktrack.tracker import ModelLike, Tracker, one_thread, tracking
lazy from flocktrack.sources.tracks.table import TrackTable

NO_PICTURES = "a table of tracks has no pictures. Leave it out, and see the result with `flocktrack replay`."


class Listener(Protocol):
    """Is called with every frame, or moment of a table, and its result, between entering and leaving.

    One with a true `sees_the_end` is left only once every file is in place, and so learns of any failure.
    """

    def __enter__(self) -> Any: ...
    def __exit__(self, *details: Any) -> Any: ...
    def __call__(self, frame: Any, result: Result) -> None: ...


def partial_file_of(table: Path) -> Path:
    return table.with_suffix(f".partial{table.suffix}")


class Run:
    """Checks its outputs when it is made; `execute` does the work.

    A recording's rows go to OUT.partial.csv, and become OUT.csv once the shape model's cells are filled in. So a run
    that is stopped keeps its rows and leaves an earlier result whole, and one that ends replaces all of it.
    Live rows go straight to OUT.csv. With neither a `model` nor `train`, the model's cells stay empty.
    """

    def __init__(
        self,
        source: Source | TrackTable,
        out: StrPath,
        config: ConfigLike = None,
        model: ModelLike = None,
        *,
        overwrite: bool = False,
        overlay: StrPath | None = None,
        recording: StrPath | None = None,
        bodies: StrPath | None = None,
        train: bool = True,
    ) -> None:
        self.source, self.out, self._bodies = source, Path(out), Path(bodies) if bodies else None
        self.tracker, self._results = tracking(source, config, model)
        for path in filter(None, (self.out, self._bodies)):
            if path.suffix.lower() != ".csv":
                raise FlocktrackError(f"{path}: the output is a CSV file. Give a name that ends in .csv.")
        if overlay and isinstance(self.tracker, TableTracker):
            raise FlocktrackError(f"--overlay: {NO_PICTURES}")
        self.table = self.out if source.live else partial_file_of(self.out)
        self.modes = max(DEFAULT_MODES, len(self.tracker.model.modes) if self.tracker.model else 0)
        self.extended = self.tracker.model.extended_modes if self.tracker.model else 0
        self.forecast = self.tracker.model.forecast_modes if self.tracker.model else 0
        self._overlay = Path(overlay) if overlay else None
        self._recording = Path(recording).absolute() if recording else None
        self._model_file = None if model is None or isinstance(model, ShapeModel) else Path(model)
        self._own_model = model_file_of(self.out) if train and not model else None
        self._model = self.tracker.model
        self._footage = tuple(FootageIdentity.of(*part) for part in source.parts.items())
        self.began_writing = False
        self._started = datetime.now().astimezone()

        settings = self.tracker.config
        self._inputs = [*source.files, settings.calibration, settings.background.image, self._model_file]
        self._inputs += [config] if isinstance(config, str | Path) else []
        self.outputs = [self.out, run_file_of(self.out), self._own_model, self._bodies, self._overlay, self._recording]
        self._overwrite, self._train = overwrite, train
        check_outputs(self.outputs, self._inputs, overwrite=True)
        if overlay:
            check_video_name(overlay)
        with self._claim():
            pass

    def execute(self, listeners: Iterable[Listener] = ()) -> RunFile:
        with self._claim(), one_thread():
            return self._track(listeners)

    @contextmanager
    def _claim(self) -> Iterator[None]:
        """Lock the outputs, and only then look at what is there: another run may have ended just now."""
        with ExitStack() as locks:
            locks.enter_context(claimed(self.out))
            for path in filter(None, (self._bodies, self._overlay, self._recording)):
                locks.enter_context(locked(path))
            check_outputs(self.outputs, self._inputs, self._overwrite)
            if not self.source.live:
                # The rows of a stopped run on this source are about to be made anew, so they need no --overwrite.
                earlier = None if self._overwrite else load_run_file(self.table)
                stopped = earlier and not earlier.finished and Path(earlier.source).resolve()
                again = self._overwrite or stopped == Path(self.source.name).resolve()
                check_outputs([self.table, run_file_of(self.table)], [*self._inputs, *self.outputs], again)
            yield

    def _track(self, listeners: Iterable[Listener]) -> RunFile:
        results = self._results
        first = next(results, None)  # most bad settings show here, before anything is written
        if first is None:
            raise FlocktrackError(f"{self.source.name}: gave no frames. Check the source, --start and --end.")
        landmarks = self.tracker.config.outline.landmarks
        table = TableWriter(self.table, landmarks, self.modes, self.source.live, self.extended, self.forecast)
        if self.source.live:
            self._remove([*self.outputs, *self._outdated_model()])
        else:
            self._remove([self.table])
        self._describe(table).save(self.table)  # before the table, which is then never without it
        self.began_writing = True
        with ExitStack() as last:
            listeners = list(listeners)
            lasting = [last.enter_context(each) for each in listeners if getattr(each, "sees_the_end", False)]
            if bodies := self._bodies:  # a recording's replace an earlier file only once all else is in place
                listeners = [
                    *listeners,
                    self._open_bodies(bodies if self.source.live else last.enter_context(replacing(bodies))),
                ]
            try:
                with table, ExitStack() as stack:
                    entered = [each if each in lasting else stack.enter_context(each) for each in listeners]
                    self._write_rows(chain([first], results), table, entered)
            except BaseException:
                with suppress(FlocktrackError):  # the disk may be full, which the first error already says
                    self._describe(table).save(self.table)
                raise
            return self._finish_live(table) if self.source.live else self._finish_recording(table)

    def _open_bodies(self, path: Path) -> BodiesWriter:
        axes, tracker = self.tracker.convention, self.tracker
        herders = tracker.describe().herders if isinstance(tracker, TableTracker) else ()
        return BodiesWriter(path, axes.unit, axes.handedness, herders)

    def _write_rows(
        self, results: Iterable[tuple[Frame, Result]], table: TableWriter, listeners: list[Listener]
    ) -> None:
        tracker, described = self.tracker, None
        with ExitStack() as stack:
            overlay = (
                stack.enter_context(self._open_overlay(self._overlay)) if self.source.live and self._overlay else None
            )
            for frame, result in results:
                for listener in listeners:
                    listener(frame, result)
                if described != (state := (tracker.gap, id(tracker.model))):  # so that a killed run's file is true
                    if self.source.live and self._own_model and tracker.model:
                        self._keep(tracker.model, self._own_model)
                    self._describe(table).save(self.table)
                    described = state
                table.write(result if self._model or not tracker.model else _without_shape(result))
                if overlay:
                    overlay.write(frame, result.row())

    def _finish_live(self, table: TableWriter) -> RunFile:
        if self._recording and self._recording.exists():
            self._footage = (FootageIdentity.of(self._recording, [self._recording]),)
        run = replace(self._describe(table), finished=True)
        run.save(self.out)
        return run

    def _finish_recording(self, table: TableWriter) -> RunFile:
        outdated = [self.table, run_file_of(self.table), *self._outdated_model()]
        with ExitStack() as last:
            overlay = last.enter_context(replacing(self._overlay)) if self._overlay else None
            with together(self.out, outdated) as new:
                run = self._complete(table, new)
                run.save(self.out, new)
                if overlay:
                    self._draw_overlay(overlay, new)
        return run

    def _complete(self, table: TableWriter, new: Path) -> RunFile:
        """Write the finished table to `new`, and the run's own model beside it."""
        notes: tuple[str, ...] = ()
        if self._own_model:
            try:
                self._keep(training.train([self.table]).model, model_file_of(new))
            except TooFewShapes:
                notes = ("Too few sound outlines to train a model, so the b cells are empty. Give a --model.",)
        run = self._describe(table)
        if self._own_model and self._model and run.model:
            run = run.refitted(run.model, write_fitted([self.table], self._model, new))
        else:
            shutil.copyfile(self.table, new)
        return replace(run, finished=True, warnings=run.warnings + (notes if run.counts.with_flock else ()))

    def _keep(self, model: ShapeModel, path: Path) -> None:
        model.save(path)
        self._model, self._model_file = model, self._own_model

    def _outdated_model(self) -> list[Path]:
        """The model of a run that this one replaces, unless it is the one that was given."""
        path = model_file_of(self.out)
        with suppress(FlocktrackError):
            if self._model and ShapeModel.load(path).id == self._model.id:
                return []
        return [path] if self._overwrite and self._train else []

    def _remove(self, paths: Iterable[Path | None]) -> None:
        for path in filter(None, paths):
            with writing(path):
                path.unlink(missing_ok=True)

    def _open_overlay(self, path: Path) -> Overlay:
        assert isinstance(self.tracker, Tracker) and isinstance(self.source, Source)
        return Overlay(path, self.tracker.ground, self.source.fps, self.source.live)

    def _draw_overlay(self, path: Path, table: Path) -> None:
        """A second pass, since a recording's own model exists only once it has all been tracked."""
        assert isinstance(self.source, Source)
        with self._open_overlay(path) as overlay:
            for frame, row in zip(self.source, stored_rows(table), strict=False):
                overlay.write(frame, row)

    def _describe(self, table: TableWriter) -> RunFile:
        tracker, source, model = self.tracker, self.source, self._model
        camera = source if isinstance(source, LiveSource) else None
        model_file = str(self._model_file.absolute()) if self._model_file else None
        if isinstance(tracker, TableTracker):
            size, tracks, height = None, tracker.describe(), tracker.config.body_height
            warnings = tuple(table_notes.warnings(tracker, table.counts, table.split))
        else:
            size, tracks, height = tracker.ground.size, None, tracker.ground.body_height
            warnings = tuple(advice.warnings(tracker, table.counts, table.split).values())
            warnings += tracker.tags.warnings() if tracker.tags else ()
        return RunFile(
            source=source.name,
            start=source.start,
            end=source.end if source.end != inf else None,
            live=source.live,
            recording=str(self._recording) if self._recording else None,
            footage=self._footage,
            started=((camera and camera.started) or self._started).isoformat(timespec="milliseconds"),
            image_size=size,
            tracks=tracks,
            unit=tracker.convention.unit,
            handedness=tracker.convention.handedness,
            settings=replace(tracker.config, flock=replace(tracker.config.flock, gap=tracker.gap), body_height=height),
            measured=tracker.measured(),
            calibration=tracker.calibration,
            model=ModelIdentity(id=model.id, file=model_file) if model else None,
            counts=replace(table.counts, dropped=camera.dropped if camera else 0),
            loss=source.loss,
            warnings=warnings,
        )


def _without_shape(result: Result) -> Result:
    """The viewer learns a passing model to plot by. It is not saved, so no row may rest on it."""
    flags = tuple(flag for flag in result.flags if flag != Flag.IMPLAUSIBLE)
    return dataclasses.replace(result, shape=None, flags=flags)


def track_to_csv(
    source: SourceLike,
    out: StrPath,
    config: ConfigLike = None,
    model: ModelLike = None,
    *,
    overwrite: bool = False,
    start: float | None = None,
    end: float | None = None,
    overlay: StrPath | None = None,
    bodies: StrPath | None = None,
    threads: int | None = None,
) -> RunFile:
    """What `flocktrack track` does. `threads` limits the cores used for decoding."""
    with open_input(source, config, start=start, end=end, threads=threads) as frames:
        return Run(frames, out, config, model, overwrite=overwrite, overlay=overlay, bodies=bodies).execute()
