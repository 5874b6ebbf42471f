"""Accuracy on simulated farms, fed as files and as cameras, and the share of rows that are wrong without a flag."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.accuracy import overlap
from flocktrack import Result, Tracker, open_source
from flocktrack.records.flags import UNSOUND
from flocktrack.simulation import Scene, simulate, with_conditions

SEED, REPEATS = 20_000, 5  # clips of each combination
WRONG_OVERLAP, WRONG_PLACE = 0.75, 0.75  # an outline that overlaps less, or a herder that is more body lengths off
GROUPS = {
    "Coats and ground": ("overcast", "no-robot black-sheep", "patched shadows", "mixed yard", "no-robot split", "rest"),
    "Herders and visitors": ("dog", "dog shepherd", "second-robot", "contact", "late", "visitor"),
    "Weather and light": ("weeds rain", "snow glints", "clouds", "creep", "late-sun", "dusk infrared"),
    "Camera": ("bands padded", "monochrome", "sway", "drone", "frozen leaf", "lights-out"),
}


class Rows(NamedTuple):
    """One entry a row."""

    overlap: np.ndarray  # with the true outline; NaN where the row is empty or flagged, or there is no one true outline
    wrong_flock: np.ndarray  # and not flagged
    wrong_herder: np.ndarray  # likewise


def judge(results: Sequence[Result], truth: Any) -> Rows:
    rows, reach = [], WRONG_PLACE * float(truth["body_length"])
    for result in results:
        k, flock = result.index, result.flock
        if not UNSOUND.isdisjoint(result.flags):
            rows.append((np.nan, False, False))
            continue
        share = overlap(flock.landmarks, truth["outline"][k]) if flock and truth["whole"][k] else np.nan
        invented = bool(flock) and truth["clear"][k] and truth["groups"][k] == 0
        places = np.array([truth["robot"][k], truth["robot2"][k]])
        astray = any(
            not (np.hypot(*(places - (each.x, each.y)).T) < reach).any() for each in result.herders[:2] if each
        )
        rows.append((share, share < WRONG_OVERLAP or invented, astray))
    return Rows(*np.array(rows, float).T)


def track_folder(folder: Path, live: bool) -> list[Result]:
    tracker = Tracker(folder / "config.yaml", learn_model=False)
    with open_source(folder / "video.mp4") as source:
        return [tracker.update(replace(frame, sample=None) if live else frame) for frame in source]


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    seed, everything = SEED, {False: [], True: []}
    for group, combinations in GROUPS.items():
        judged = {False: [], True: []}
        for names in combinations * REPEATS:
            scene = Scene.farm(seed := seed + 1, duration=14, fps=15, size=(768, 432))
            simulate(with_conditions(scene, *names.split()), folder, overwrite=True)
            truth = dict(np.load(folder / "truth.npz"))
            for live in judged:
                judged[live].append(judge(track_folder(folder, live), truth))
        for live, rows in judged.items():
            everything[live] += rows
            yield _line(group, live, rows)
    yield from (_line("All", live, rows) for live, rows in everything.items())


def _line(group: str, live: bool, clips: list[Rows]) -> tuple[str, str]:
    share, flock, herder = np.concatenate(clips, axis=1)
    return f"{group}, {'live' if live else 'file'}", (
        f"overlap {np.nanmean(share):.3f}; wrong and unflagged: outline {flock.mean():.1%}, "
        f"herder {herder.mean():.1%}, either {np.maximum(flock, herder).mean():.1%}"
    )
