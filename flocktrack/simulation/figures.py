"""Animals, herders and things, built of solids. Each stands at the origin and faces along x."""

import numpy as np

from flocktrack.records.arrays import Array
from flocktrack.simulation.scene import Scene
from flocktrack.simulation.solids import Solids, bgr, cylinder, ellipsoid, flat_ellipse, limb
from flocktrack.simulation.species import BLACK, SPECIES, Species

# A flat herder's ellipses, in its own lengths: how far ahead of its centre of area, half length and half width.
FLAT_HERDERS = {
    "round": [(0, 0.5, 0.42)],
    "dog": [(-0.03, 0.34, 0.15), (0.36, 0.14, 0.09), (-0.4, 0.12, 0.035)],
    "person": [(0, 0.2, 0.36)],
}
CLOTHES = ("#a8322d", "#35608f", "#c9a23a", "#3f4a3c")


def animal(scene: Scene, kind: Species, coat: Array, patches: Array, face: Array, pattern: float) -> Solids:
    """The trunk comes first, and is the ellipse of the truth when seen from above."""
    middle, side = scene.body_height / scene.body_length, 0.22 * scene.body_width
    x, z, horn = kind.head[0], middle + kind.head[1], bgr(kind.horn) if kind.horn else 0.8 * face
    long, _, tall = kind.head_half_axes
    parts = [
        ellipsoid((0, 0, middle), (0.5, scene.body_width / 2, kind.depth / 2), coat, patches, pattern),
        limb((0.33, 0, middle + 0.06), (x - 0.04, 0, z - 0.03), kind.neck_radius, coat),
        ellipsoid((x, 0, z), kind.head_half_axes, face),
        ellipsoid((x + long, 0, z - 0.3 * tall), (0.6 * long, 0.55 * tall, 0.45 * tall), horn),
    ]
    parts += [
        limb((hip, y, middle - 0.1), (hip, y, kind.leg_radius), kind.leg_radius, horn, 0.13 * np.sign(hip * y))
        for hip in kind.hips
        for y in (-side, side)
    ]
    return Solids.joined(parts).scaled(scene.body_length)


def animals(scene: Scene, rng: np.random.Generator) -> list[Solids]:
    kind, black = SPECIES[str(scene.species)], bgr(BLACK)
    usual, figures = bgr(scene.coat_colour or kind.coats[0]), []
    dark = bgr(str(rng.choice([BLACK, kind.coats[2]])))
    for number, is_black in enumerate(rng.permutation(scene.animals) < scene.black_animals):
        coat = bgr(kind.coats[number % len(kind.coats)]) if scene.coat == "mixed" else usual
        coat = black if is_black else coat * (1 + scene.coat_spread / 200 * rng.uniform(-1.7, 1.7))
        patches = dark if scene.coat == "patched" and not is_black else 0.95 * coat
        face = black if scene.coat == "dark-faced" else (coat, patches)[rng.integers(2)]
        figures.append(animal(scene, kind, coat, patches, face, rng.uniform(0, 100)))
    return figures


def herder(scene: Scene, shape: str, rng: np.random.Generator) -> Solids:
    if shape == "round":
        return robot(scene.robot_size * scene.body_length / 2, *map(bgr, scene.robot_colours))
    return collie(rng.uniform(0, 100)) if shape == "dog" else person(bgr(rng.choice(CLOTHES)))


def robot(radius: float, hull: Array, lid: Array) -> Solids:
    top = robot_height(radius)
    rim = top - 0.12 * radius
    return Solids.joined([cylinder(radius, 0.02, rim, hull), cylinder(0.72 * radius, rim, top, lid)])


def robot_height(radius: float) -> float:
    return min(1.1 * radius, 0.7) + 0.12 * radius


def collie(pattern: float) -> Solids:
    black, white = bgr("#1b191b"), bgr("#eeeae2")
    parts = [
        ellipsoid((0, 0, 0.4), (0.37, 0.135, 0.15), black),
        limb((0.27, 0, 0.42), (0.36, 0, 0.49), 0.1, white),
        ellipsoid((0.46, 0, 0.53), (0.13, 0.075, 0.08), black, white, pattern),
        limb((-0.35, 0, 0.42), (-0.53, 0, 0.28), 0.045, black),
        ellipsoid((-0.57, 0, 0.26), (0.06, 0.04, 0.04), white),
    ]
    parts += [
        limb((x, y, 0.34), (x, y, 0.03), 0.032, colour, 0.14 * np.sign(x * y))
        for x, colour in ((0.21, white), (-0.24, black))
        for y in (-0.07, 0.07)
    ]
    return Solids.joined(parts)


def person(top: Array) -> Solids:
    parts = [
        ellipsoid((0, 0, 1.17), (0.14, 0.21, 0.37), top),
        ellipsoid((0.02, 0, 1.63), (0.095, 0.085, 0.115), bgr("#cf9f80")),
        ellipsoid((-0.01, 0, 1.68), (0.1, 0.092, 0.085), bgr("#54402e")),
    ]
    for side in (-1, 1):
        parts.append(limb((0, 0.09 * side, 0.92), (0, 0.1 * side, 0.075), 0.075, bgr("#39404f"), 0.28 * side))
        parts.append(limb((0, 0.21 * side, 1.4), (0, 0.27 * side, 0.88), 0.05, top, -0.2 * side))
    return Solids.joined(parts)


def bucket() -> Solids:
    return Solids.joined([cylinder(0.17, 0, 0.33, bgr("#e9e9e4")), cylinder(0.145, 0.315, 0.335, bgr("#b4b6b4"))])


def post(body_length: float) -> Solids:
    return cylinder(0.02 + 0.035 * body_length, 0, 0.35 + 0.55 * body_length, bgr("#8b7358"))


def flat_animals(scene: Scene, rng: np.random.Generator) -> list[Solids]:
    tones = scene.coat_tone + scene.coat_spread * rng.standard_normal(scene.animals).clip(-2, 2)
    odd = rng.permutation(scene.animals)[: round(scene.odd_share * scene.animals)]
    tones[odd] = 2 * scene.ground_tone - tones[odd]
    half = scene.body_length / 2
    return [flat_ellipse(0, scene.body_height, half, scene.body_width * half, tone) for tone in tones.clip(15, 245)]


def flat_herder(scene: Scene, shape: str) -> Solids:
    parts = np.array(FLAT_HERDERS[shape]) * scene.robot_size * scene.body_length
    return Solids.joined([flat_ellipse(x, scene.body_height, long, wide, scene.robot_tone) for x, long, wide in parts])
