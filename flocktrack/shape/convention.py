"""The rules by which outlines were made. Shapes made by different rules cannot be compared."""

from typing import Self

from flocktrack.errors import FlocktrackError
from flocktrack.settings.checking import Section
from flocktrack.settings.config import Positive, Reference
from flocktrack.storage.runfile import Handedness, RunFile

GAP_TOLERANCE = 1.15  # the largest ratio of two gaps that count as the same; b typically moves 0.05 sd


class Convention(Section, frozen=True):
    reference: Reference
    gap: Positive | None
    unit: str
    handedness: Handedness

    @classmethod
    def of_run(cls, run: RunFile) -> Self:
        return cls(run.settings.outline.reference, run.settings.flock.gap, run.unit, run.handedness)

    def check(self, other: Convention, name: str, against: str) -> None:
        """Refuse `other`, the convention of `name`, unless it gives the same shapes as this, that of `against`."""
        faults = []
        if other.reference != self.reference:
            faults.append(
                f"its reference rule is {other.reference}, but that of {against} is {self.reference}. "
                f"Track it with --set outline.reference={self.reference}."
            )
        if other.handedness != self.handedness:
            faults.append(
                f"its coordinates are {other.handedness}-handed, but those of {against} are {self.handedness}-handed, "
                "so its shapes are mirror images. Calibrate both, with the axes the same way round."
            )
        if other.unit != self.unit:
            faults.append(f"its unit is {other.unit}, but that of {against} is {self.unit}. Calibrate both alike.")
        elif self.gap and other.gap and max(self.gap / other.gap, other.gap / self.gap) > GAP_TOLERANCE:
            faults.append(
                f"its gap is {other.gap:g} {other.unit}, but that of {against} is {self.gap:g} {self.unit}, and the "
                f"gap defines the shape. Track it with --set flock.gap={self.gap:g}."
            )
        if faults:
            raise FlocktrackError(f"{name}: " + " Also, ".join(faults))


def check_landmarks(count: int, name: str, expected: int, against: str) -> None:
    if count != expected:
        raise FlocktrackError(
            f"{name}: it has {count} landmarks, but {against} has {expected}. "
            "Use the same number throughout (`outline.landmarks` when tracking)."
        )
