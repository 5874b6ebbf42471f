format: 1
version: 0.1.0
source: /study/video.mp4
live: false
recording: null
started: '2027-01-02T08:33:34.595+00:00'
finished: true
image_size: [320, 240]
unit: m
handedness: right
settings:
  calibration: /study/calibration.yaml
  arena:
    centre: [0.0, 0.0]
    radius: 4.0
    polygon: null
  body_height: 0.0
  fps: null
  camera: {size: null, fps: null}
  background: {image: null}
  threshold: {weak: null, strong: null}
  flock: {gap: 1.5}
  robot: {present: auto, start: null}
  outline: {landmarks: 10, reference: principal-axis}
measured: {noise: 1.0, contrast: 86.0, body_length: 0.4682, body_length_px: 18.95, body_area: 0.1125, light_weak: 25.8, light_strong: 38.7,
  dark_weak: 19.2, dark_strong: 28.8, robot_area: 0.463}
calibration:
  image_size: [320, 240]
  points:
  - image: [300.04, 96.97]
    world: [4.0, 0.0]
  - image: [214.94, 54.27]
    world: [1.7, 1.7]
  - image: [159.5, 6.69]
    world: [0.0, 4.0]
  - image: [104.06, 54.27]
    world: [-1.7, 1.7]
  - image: [18.96, 96.97]
    world: [-4.0, 0.0]
  - image: [93.65, 147.29]
    world: [-1.7, -1.7]
  - image: [159.5, 232.31]
    world: [0.0, -4.0]
  - image: [225.35, 147.29]
    world: [1.7, -1.7]
  lens:
    camera_matrix:
    - [425.817, 0.0, 159.5]
    - [0.0, 425.817, 119.5]
    - [0.0, 0.0, 1.0]
    distortion: [-0.1, 0.010000000000000002, 0.0, 0.0, 0.0]
model: {id: 19531400c8d6, file: /study/run.model.json}
counts:
  frames: 30
  with_flock: 30
  with_robot: 30
  dropped: 0
  flags: {}
loss: null
warnings: []
