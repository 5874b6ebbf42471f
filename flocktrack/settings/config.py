"""The settings of a run. config/example.yaml explains each."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from flocktrack.errors import FlocktrackError
from flocktrack.settings.checking import Section, validate
from flocktrack.settings.yamlfile import key_name, parse_yaml, read_yaml
from flocktrack.storage.files import StrPath

MAX_LANDMARKS = 200
MAX_CORNERS = 500
MAX_PICTURE_SIDE = 8192

Positive = Annotated[float, Meta(gt=0, le=1e9)]
Side = Annotated[int, Meta(ge=1, le=MAX_PICTURE_SIDE)]
Point = tuple[float, float]
Reference = Literal["principal-axis", "heading"]


class Arena(Section, frozen=True):
    centre: Point | None = None
    radius: Positive | None = None
    polygon: tuple[Point, ...] | None = None

    def __post_init__(self) -> None:
        round_ = self.centre is not None and self.radius is not None and self.polygon is None
        cornered = self.centre is None and self.radius is None and 3 <= len(self.polygon or ()) <= MAX_CORNERS
        if not (round_ or cornered):
            raise ValueError(
                f"an area needs either `centre` and `radius`, or a `polygon` of 3 to {MAX_CORNERS} corners."
            )


class BackgroundSettings(Section, frozen=True):
    image: str | None = None


class CameraSettings(Section, frozen=True):
    size: tuple[Side, Side] | None = None
    fps: Positive | None = None
    fingerprint: str | None = None

    def __post_init__(self) -> None:
        if self.fingerprint and not re.fullmatch(r"([0-9a-fA-F]{2}:?){32}", self.fingerprint):
            raise ValueError("`camera.fingerprint` must be the certificate's SHA-256: 64 digits and letters a to f.")


class ThresholdSettings(Section, frozen=True):
    weak: Annotated[float, Meta(gt=0, le=255)] | None = None
    strong: Annotated[float, Meta(gt=0, le=255)] | None = None

    def __post_init__(self) -> None:
        if self.weak and self.strong and self.weak > self.strong:
            raise ValueError("`threshold.weak` must not be above `threshold.strong`.")


class FlockSettings(Section, frozen=True):
    gap: Positive | None = None
    still: tuple[Point, ...] = ()  # the places of animals that never move


class RobotSettings(Section, frozen=True):
    present: Literal["auto", "true", "false"] = "auto"
    start: tuple[float | Point, ...] | None = None  # one place, or a list of places
    marker: Annotated[int, Meta(ge=0, le=49)] | None = None
    marker_height: Annotated[float, Meta(ge=0, le=1e9)] | None = None

    @property
    def starts(self) -> tuple[Point, ...]:
        start: Any = self.start or ()
        return (start,) if start and not isinstance(start[0], tuple) else start

    def __post_init__(self) -> None:
        if not all(
            isinstance(place, tuple) and [*map(type, place)].count(tuple) == 0 and len(place) == 2
            for place in self.starts
        ):
            raise ValueError("`robot.start` must be [x, y], or a list of such places.")
        if self.present == "false" and self.start:
            raise ValueError("`robot.start` points out a robot, but `robot.present` is false. Remove one.")
        if self.present == "false" and self.marker is not None:
            raise ValueError("`robot.marker` names a robot, but `robot.present` is false. Remove one.")


class OutlineSettings(Section, frozen=True):
    landmarks: Annotated[int, Meta(ge=4, le=MAX_LANDMARKS)] = 20
    reference: Reference = "principal-axis"


class TrackColumns(Section, frozen=True):
    time: str | None = None
    frame: str | None = None
    id: str | None = None
    x: str | None = None
    y: str | None = None
    longitude: str | None = None
    latitude: str | None = None


class TracksSettings(Section, frozen=True):
    herders: tuple[str, ...] | None = None
    unit: str | None = None
    columns: TrackColumns = TrackColumns()


class Config(Section, frozen=True):
    calibration: str | None = None
    arena: Arena | None = None
    ignore: tuple[Arena, ...] = ()
    body_height: Annotated[float, Meta(ge=0)] = 0.0
    body_length: Positive | None = None
    fps: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    camera: CameraSettings = CameraSettings()
    background: BackgroundSettings = BackgroundSettings()
    threshold: ThresholdSettings = ThresholdSettings()
    flock: FlockSettings = FlockSettings()
    robot: RobotSettings = RobotSettings()
    outline: OutlineSettings = OutlineSettings()
    tracks: TracksSettings = TracksSettings()


ConfigLike = Config | StrPath | Mapping[str, Any] | None


def load_config(config: ConfigLike = None, overrides: Iterable[str] = ()) -> Config:
    """Settings from a YAML file or a dict, then from overrides such as "flock.gap=2". Paths come out absolute."""
    if isinstance(config, Config) and not overrides:
        return config
    if config is None or isinstance(config, Config | Mapping):
        origin, folder, data = "settings", Path(), _nested(config or {})
    else:
        origin, folder, data = str(config), Path(config).parent, read_yaml(config) or {}
    if isinstance(data, dict):
        _anchor_paths(data, folder)
        for override in overrides:
            _apply(override, data)
            origin = origin if origin.endswith("--set") else f"{origin} with --set"
        _anchor_paths(data, Path())
    return validate(data, Config, origin)


def _nested(value: Any) -> Any:
    if isinstance(value, Section):
        value = {name: getattr(value, name) for name in value.__struct_fields__}
    if isinstance(value, Mapping):
        return {key_name(key): _nested(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_nested(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _apply(override: str, data: dict[str, Any]) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise FlocktrackError(f"--set {override}: no value. Write KEY=VALUE, as in flock.gap=1.5.")
    *sections, name = map(key_name, key.split("."))
    for section in sections:
        if not isinstance(data.get(section), dict):
            data[section] = {}
        data = data[section]
    is_path = name in ("calibration", "image") and text not in ("", "null")
    data[name] = text if is_path else parse_yaml(text, f"--set {key}")


def _anchor_paths(data: dict[str, Any], folder: Path) -> None:
    for section, key in ((data, "calibration"), (data.get("background"), "image")):
        if isinstance(section, dict) and isinstance(section.get(key), str):
            section[key] = str((folder / Path(section[key]).expanduser()).absolute())
