"""MODEL.json. docs/shape-model.md describes the format."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from flocktrack.errors import FlocktrackError
from flocktrack.settings.config import Point
from flocktrack.shape.convention import Convention
from flocktrack.shape.extension import Extension
from flocktrack.shape.forecast import DOUBTS, SHAPE_TERMS, TERMS, Forecaster
from flocktrack.shape.procrustes import MAX_POINTS
from flocktrack.shape.symmetry import Meaning
from flocktrack.storage.files import StrPath, read_text, write_text

FORMAT = 1
MAX_CHARACTERS = 100_000_000

Variance = Annotated[float, Meta(gt=0)]


class _Version(msgspec.Struct):
    format: int


class _Stored(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    alignment: Literal["procrustes-tangent"] = "procrustes-tangent"
    convention: Convention | None = None
    trained_on: tuple[str, ...] = ()
    shapes: int = 0
    usual_angle: float = 0.0
    total_variance: Variance
    variances: Annotated[list[Variance], Meta(min_length=1)]
    meanings: tuple[Meaning, ...] = ()
    mean: Annotated[list[Point], Meta(min_length=3, max_length=MAX_POINTS)]
    modes: list[list[Point]]
    extension: Extension | None = None
    forecast: Forecaster | None = None


_FIELDS = _Stored.__struct_fields__[2:]  # those that a ShapeModel has too


def write(path: StrPath, model: Any) -> None:
    stored = _Stored(**{name: getattr(model, name) for name in _FIELDS})
    entries = (
        f'  "{name}": {msgspec.json.encode(value, enc_hook=lambda array: array.tolist()).decode()}'
        for name, value in msgspec.structs.asdict(stored).items()
    )
    write_text(path, "{\n" + ",\n".join(entries) + "\n}\n")


def read(path: StrPath) -> dict[str, Any]:
    """The fields of a ShapeModel."""
    text = read_text(path, MAX_CHARACTERS)
    try:
        if (version := msgspec.json.decode(text, type=_Version).format) != FORMAT:
            raise FlocktrackError(f"{path}: model format {version} is unknown to this version. Upgrade flocktrack.")
        stored = msgspec.json.decode(text, type=_Stored, dec_hook=lambda _, value: np.array(value, float))
        if stored.extension:
            _check_extension(stored.extension, len(stored.mean))
        if stored.forecast:
            _check_forecast(stored.forecast, len(stored.modes))
        fields = {name: getattr(stored, name) for name in _FIELDS}
        return fields | _arrays(stored)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise FlocktrackError(
            f"{path}: not a shape model, or a corrupt one ({error}). Make it again with `flocktrack train`."
        ) from None


def _arrays(stored: _Stored) -> dict[str, Any]:
    if len(stored.modes) != len(stored.variances) or any(len(mode) != len(stored.mean) for mode in stored.modes):
        raise ValueError("`mean`, `modes` and `variances` differ in length")
    if len(stored.meanings) not in (0, len(stored.modes)):
        raise ValueError("`meanings` and `modes` differ in length")
    mean, modes, variances = np.array(stored.mean), np.array(stored.modes), np.array(stored.variances)
    _check_orthonormal(np.concatenate([mean[None], modes]).reshape(len(modes) + 1, -1))
    if variances.sum() > stored.total_variance * 1.001:
        raise ValueError("`variances` add up to more than `total_variance`")
    return {"mean": mean, "modes": modes, "variances": variances}


def _check_extension(extension: Extension, landmarks: int) -> None:
    names, variances = [quantity.name for quantity in extension.quantities], extension.variances
    sizes = (extension.modes.shape, variances.ndim, extension.origins.shape)
    if not names or len(set(names)) < len(names) or sizes != ((variances.size, 2 * landmarks + len(names)), 1, (2,)):
        raise ValueError("the parts of `extension` differ in length")
    positive = np.r_[variances, extension.size, extension.total_variance, [q.scale for q in extension.quantities]]
    if not ((positive > 0).all() and np.isfinite(extension.origins).all() and np.isfinite(extension.modes).all()):
        raise ValueError("`extension` holds impossible numbers")
    if (centre := extension.centre) is not None and not (
        centre.shape == (2 * landmarks,) and np.isfinite(centre).all()
    ):
        raise ValueError("the `centre` of `extension` is no shape")
    _check_orthonormal(extension.modes)


def _check_forecast(forecast: Forecaster, modes: int) -> None:
    weights = forecast.motion, forecast.radius, forecast.shape
    if [each.shape for each in weights] != [(2, TERMS), (2, DOUBTS), (modes, SHAPE_TERMS)]:
        raise ValueError("the parts of `forecast` have the wrong lengths")
    if not (forecast.seconds > 0 and all(np.isfinite(each).all() for each in weights) and forecast.radius.min() >= 0):
        raise ValueError("`forecast` holds impossible numbers")


def _check_orthonormal(rows: Any) -> None:
    if len(rows) > rows.shape[1] or abs(rows).max() > 1.001 or abs(rows @ rows.T - np.eye(len(rows))).max() > 1e-3:
        raise ValueError("its modes are not orthonormal")
