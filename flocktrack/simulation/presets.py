"""The fields of the scenes that are made from a seed."""

from typing import Any, Literal, get_args

import numpy as np

from flocktrack.simulation.species import SPECIES

Coat = Literal["plain", "mixed", "patched", "dark-faced"]
GRASSES = ("#5f8a3c", "#6f8f45", "#55803f", "#7d8c4a")
ROBOTS = (("#c2402f", "#e6e2d8"), ("#2e3238", "#e0b030"), ("#33629e", "#d5d9dc"), ("#d9d6cf", "#3a3d44"))


def flat(rng: np.random.Generator) -> dict[str, Any]:
    ground, side = rng.uniform(100, 150), rng.choice([-1, 1])
    return {
        "animals": int(rng.integers(6, 25)),
        "spacing": rng.uniform(1.4, 1.8),
        "robot_size": rng.uniform(1.5, 2.0),
        "fps": float(rng.choice([12.5, 15, 20, 25, 30])),
        "tilt": rng.uniform(10, 50),
        "azimuth": rng.uniform(0, 360),
        "distance": rng.uniform(2.5, 4),
        "distortion": float(rng.choice([0, rng.uniform(-0.2, -0.05)])),
        "noise": rng.uniform(1.5, 3.5),
        "ground_tone": ground,
        "coat_tone": float(ground + side * rng.uniform(60, 90)),
        "coat_spread": rng.uniform(2, 8),
        "robot_tone": float(ground + rng.choice([-1, 1]) * rng.uniform(55, 85)),
        "shadow_direction": rng.uniform(0, 360),
    }


def farm(rng: np.random.Generator, fixed: dict[str, Any]) -> dict[str, Any]:
    """Sizes and colours that go with any `fixed` species, length and coat."""
    species = fixed.get("species", str(rng.choice(list(SPECIES))))
    kind = SPECIES.get(species, SPECIES["duck"])  # an unknown one is refused by the scene
    coat = fixed.get("coat", str(rng.choice(get_args(Coat))))
    colour = str(rng.choice(kind.coats, p=[0.55, 0.15, 0.15, 0.15]))
    return {
        "species": species,
        "body_length": kind.length,
        "body_width": kind.width,
        "body_height": round(kind.height * fixed.get("body_length", kind.length), 3),
        "coat": coat,
        "coat_colour": colour if coat == "plain" else None,
        "animals": int(rng.integers(6, 15)),
        "spacing": rng.uniform(1.4, 1.8),
        "robot_size": kind.robot_size * rng.uniform(0.9, 1.15),
        "robot_colours": ROBOTS[rng.integers(len(ROBOTS))],
        "fps": float(rng.choice([12.5, 15, 20, 25, 30])),
        "tilt": rng.uniform(15, 62),
        "azimuth": rng.uniform(0, 360),
        "distance": rng.uniform(2.3, 3.5),
        "zoom": 0.92,  # room for what stands at the far rim
        "distortion": float(rng.choice([0, rng.uniform(-0.2, -0.05)])),
        "noise": rng.uniform(1.5, 3),
        "grass_colour": str(rng.choice(GRASSES)),
        "mud": float(rng.choice([0, 0.04])),
        "fence": bool(rng.integers(2)),
        "sun": float(rng.choice([0, 0.5, 1, 1])),
        "sun_elevation": rng.uniform(30, 65),
        "shadow_direction": rng.uniform(0, 360),
        "shadow_darkness": rng.uniform(0.5, 0.7),
    }


def pasture() -> dict[str, Any]:
    camera = {"tilt": 45.0, "azimuth": 0.0, "distance": 3.0, "distortion": -0.06, "noise": 2.0, "fps": 25.0}
    flock = {"species": "duck", "coat": "plain", "coat_colour": None, "spacing": 1.6, "robot_colours": ROBOTS[0]}
    field = {"grass_colour": GRASSES[0], "mud": 0.0, "fence": True}
    light = {"sun": 1.0, "sun_elevation": 48.0, "shadow_direction": 25.0, "shadow_darkness": 0.55}
    return {**camera, **flock, **field, **light}
