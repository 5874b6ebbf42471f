# Settings for recordings/sample.mp4:
#
#     flocktrack track recordings/sample.mp4 -c config/example.yaml
#
# Every key is optional, and paths are relative to this file. docs/settings.md lists them all.

# How the picture lies on the ground. Without it, lengths are pixels: x right, y down.
calibration: ../calibration/example.yaml

# Bodies outside are ignored. For another shape: polygon: [[x, y], [x, y], [x, y]]
arena: {centre: [0, 0], radius: 4.5}

# The height at which the animals are widest. Left out, it is estimated from the footage.
body_height: 0.15

# Animals at most this far apart are one group. It defines the shape, so keep it the same across a study.
# Left out, it is measured from the animals' length and usual spacing.
flock: {gap: 1.5}

# auto, true or false. If the robot looks just like an animal, add start: [x, y] to point it out.
# If it carries a tag from `flocktrack marker`, add marker: ID to get its heading.
robot: {present: auto}

# Landmark 1 lies on the flock's long axis, at its leading end. `reference: heading` puts it straight ahead.
outline: {landmarks: 20, reference: principal-axis}

# A picture or clip of the empty arena. Left out, the ground is learnt with the animals in view.
# background: {image: empty.png}

# Frames a second: needed for a folder of images; for a video it overrides the file's own times.
# fps: 25
