"""What can be amiss with a row."""

from enum import StrEnum


class Flag(StrEnum):
    """The words in the `flags` column, which separates them with spaces."""

    NO_FLOCK = "no_flock"
    ROBOT_TOUCHING = "robot_touching"
    AT_IMAGE_EDGE = "at_image_edge"
    REFERENCE_SWITCHED = "reference_switched"
    IMPLAUSIBLE = "implausible"
    DAMAGED = "damaged"
    AFTER_GAP = "after_gap"
    CAMERA_MOVED = "camera_moved"
    OBSCURED = "obscured"
    REGROUPED = "regrouped"
    LEARNING_BACKGROUND = "learning_background"
    LEARNING_MODEL = "learning_model"


# Outlines that no model should learn from.
UNSOUND = frozenset({Flag.DAMAGED, Flag.AT_IMAGE_EDGE, Flag.CAMERA_MOVED, Flag.OBSCURED, Flag.LEARNING_BACKGROUND})
