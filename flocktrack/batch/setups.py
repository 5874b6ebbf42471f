"""Each recording's settings, and whether the recordings can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from flocktrack.batch.ledger import settings_digest
from flocktrack.errors import FlocktrackError
from flocktrack.ground.plane import Ground
from flocktrack.settings.calibration import load_calibration
from flocktrack.settings.config import Config, ConfigLike, load_config
from flocktrack.settings.yamlfile import read_yaml
from flocktrack.shape.convention import Convention, check_landmarks
from flocktrack.shape.model import ShapeModel
from flocktrack.sources.tracks import axes_of, layouts_of, table_paths
from flocktrack.sources.tracks.layouts import DEGREES, PIXELS


@dataclass(frozen=True)
class Setup:
    """The settings of one camera."""

    file: Path | None  # its own config, if it has one
    config: Config
    convention: Convention | None  # None for a table that cannot be read, which its job will report
    digest: str


def choose_setups(
    recordings: Sequence[Path], named: Sequence[Path], common: ConfigLike, overrides: Sequence[str]
) -> dict[Path, Setup]:
    """The settings for each recording.

    A recording's own config counts over the `common` one, and `overrides` over both.

    Own configs are looked for up to the folders that were `named`. One that serves every recording is itself a common
    config, and gives way to the one that was asked for.
    """
    tops = {path.resolve() for path in named if path.is_dir()}
    files = {path: _own_config(path, tops) for path in recordings}
    if common is not None and len(set(files.values())) == 1:
        files = dict.fromkeys(files)
    base = load_config(common)
    setups = {file: _setup(file, base, overrides) for file in dict.fromkeys(files.values())}
    return {path: _of_table(path, setups[file]) if table_paths(path) else setups[file] for path, file in files.items()}


def _of_table(path: Path, setup: Setup) -> Setup:
    """A table has axes of its own, unless it is in pixels."""
    try:
        unit, handedness = axes_of(layouts_of(path, setup.config), setup.config)
    except FlocktrackError:
        return replace(setup, convention=None)
    if unit == PIXELS:
        return setup
    rules = setup.config.outline.reference, setup.config.flock.gap
    return replace(setup, convention=Convention(*rules, "m" if unit == DEGREES else unit, handedness))


def _own_config(recording: Path, tops: set[Path]) -> Path | None:
    folders = [recording] * recording.is_dir() + [recording.parent]
    folders += [folder for folder in recording.parent.parents if any(map(folder.is_relative_to, tops))]
    places = [recording.with_name(f"{recording.stem}.config.yaml"), *(folder / "config.yaml" for folder in folders)]
    return next((place for place in places if place.is_file()), None)


def _setup(file: Path | None, base: Config, overrides: Sequence[str]) -> Setup:
    settings = msgspec.to_builtins(base)
    if file:
        _overlay(settings, msgspec.to_builtins(load_config(file)), read_yaml(file) or {})
    config = load_config(settings, overrides)
    calibration = load_calibration(config.calibration) if config.calibration else None
    size = calibration.image_size if calibration else (640, 480)  # without a calibration, any size has the same axes
    ground = Ground(calibration, size, config.body_height, config.calibration or "")
    convention = Convention(config.outline.reference, config.flock.gap, ground.unit, ground.handedness)
    return Setup(file, config, convention, settings_digest(config))


def _overlay(settings: dict[str, Any], own: dict[str, Any], typed: dict[str, Any]) -> None:
    """Take from `own` the keys that were `typed`, and not its defaults. An arena is taken whole."""
    for key, value in typed.items():
        if isinstance(value, dict) and key != "arena":
            _overlay(settings[key], own[key], value)
        else:
            settings[key] = own[key]


def common_gap(setups: Mapping[Path, Setup], model_file: Path | None) -> float | None:
    """The gap that the settings or the model lay down. What cannot be compared is refused now, not after a night."""
    named = [
        (f"{path} ({setup.file or 'no config of its own'})", setup.config.outline.landmarks, setup.convention)
        for path, setup in setups.items()
        if setup.convention
    ]
    if not named:
        return None
    first_name, landmarks, first = named[0]
    gaps = {setup.config.flock.gap: setup.file for setup in setups.values() if setup.config.flock.gap}
    for name, count, convention in named:
        check_landmarks(count, name, landmarks, first_name)
        msgspec.structs.replace(first, gap=None).check(convention, name, first_name)
    if len(gaps) > 1:
        both = " and ".join(f"{gap:g} in {file or 'the common settings'}" for gap, file in list(gaps.items())[:2])
        raise FlocktrackError(f"`flock.gap` is {both}, but it defines the shape. Choose one with --set flock.gap=GAP.")
    gap = next(iter(gaps), None)
    if model_file is None:
        return gap
    model = ShapeModel.load(model_file)
    model.check(landmarks, msgspec.structs.replace(first, gap=gap), "this batch")
    return gap or (model.convention.gap if model.convention else None)


def check_sizes(sizes: Mapping[Path, tuple[int, int]]) -> None:
    """Refuse recordings that are measured in pixels, given each one's (width, height), unless all are one size."""
    examples = {size: path for path, size in sizes.items()}
    if len(examples) > 1:
        both = " and ".join(f"{path} is {width} x {height}" for (width, height), path in list(examples.items())[:2])
        raise FlocktrackError(
            f"{both}, so their lengths in pixels cannot be compared. Calibrate each camera with "
            "`flocktrack calibrate ground`, or run a batch for each size."
        )
