"""The build and colours of each kind of animal."""

from dataclasses import dataclass

from flocktrack.simulation.solids import Triple

BLACK = "#211e1f"


@dataclass(frozen=True, kw_only=True)
class Species:
    """Lengths are in trunk lengths, apart from `length` itself."""

    length: float  # metres
    width: float
    depth: float  # from back to belly
    height: float  # of the trunk's middle
    hips: tuple[float, ...]  # how far ahead of the middle each pair of legs is
    leg_radius: float
    neck_radius: float
    head: tuple[float, float]  # ahead of and above the trunk's middle
    head_half_axes: Triple
    horn: str | None = None  # the colour of legs and bill or muzzle, if not the face's
    coats: tuple[str, ...]  # the palest first
    robot_size: float  # of a robot that would herd them


SPECIES = {
    "duck": Species(
        length=0.44, width=0.56, depth=0.5, height=0.42, hips=(-0.04,), leg_radius=0.025, neck_radius=0.07,
        head=(0.41, 0.5), head_half_axes=(0.12, 0.095, 0.095), horn="#e8962c",
        coats=("#f1ede0", "#b99a6b", "#6e4f36", "#8d9199"), robot_size=1.5,
    ),
    "sheep": Species(
        length=1.05, width=0.54, depth=0.52, height=0.55, hips=(-0.27, 0.26), leg_radius=0.036, neck_radius=0.11,
        head=(0.58, 0.2), head_half_axes=(0.14, 0.085, 0.095),
        coats=("#e4dbc4", "#bfb29a", "#7b5f48", "#989590"), robot_size=1.2,
    ),
    "goat": Species(
        length=0.9, width=0.42, depth=0.46, height=0.64, hips=(-0.3, 0.28), leg_radius=0.034, neck_radius=0.075,
        head=(0.58, 0.38), head_half_axes=(0.14, 0.07, 0.08),
        coats=("#ece8e0", "#c08d52", "#5f3d2a", "#7f7f86"), robot_size=1.3,
    ),
    "cattle": Species(
        length=1.9, width=0.44, depth=0.46, height=0.53, hips=(-0.3, 0.27), leg_radius=0.042, neck_radius=0.105,
        head=(0.6, 0.12), head_half_axes=(0.14, 0.08, 0.09),
        coats=("#ebe5d8", "#c79c66", "#8a4226", "#4a3830"), robot_size=0.9,
    ),
}  # fmt: skip
