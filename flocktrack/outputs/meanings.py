"""What each flag means, in the words of the report and the viewer."""

from flocktrack.records.flags import Flag
from flocktrack.storage.exclusions import EXCLUDED

MEANINGS: dict[str, str] = {
    Flag.NO_FLOCK: "No flock was found.",
    Flag.ROBOT_TOUCHING: "The robot touches an animal.",
    Flag.AT_IMAGE_EDGE: "The edge of the picture, or a caption, cuts the flock. Left out of training.",
    Flag.REFERENCE_SWITCHED: "Landmark 1 changed ends or slipped, so b jumps with no change of shape.",
    Flag.IMPLAUSIBLE: "Some b is beyond 3 standard deviations: a rare shape, and no sign of a fault.",
    Flag.DAMAGED: "The footage is damaged. Left out of training.",
    Flag.AFTER_GAP: "The first frame after a gap in the footage.",
    Flag.CAMERA_MOVED: "The camera was too far from its first view to follow. Nothing was measured.",
    Flag.OBSCURED: "The view is dark, frozen or covered, or has too few or too many animals. Left out of training.",
    Flag.REGROUPED: "Animals joined or left the flock, so its centre and shape jump.",
    Flag.LEARNING_BACKGROUND: "The scene was still being learnt. Left out of training.",
    Flag.LEARNING_MODEL: "The shape model was still being learnt.",
    EXCLUDED: "You excluded it in replay. Left out of training, comparisons, charts and exports.",
}
