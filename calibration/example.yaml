# The camera of recordings/sample.mp4. `flocktrack calibrate ground` writes such a file for yours.

# Width and height of the picture that the marks were found in. Other sizes of the same shape work too.
image_size: [640, 480]

# The name of the unit in which `world` is given. All lengths in settings and results are in it.
unit: m

# Four or more marks on the ground, spread over the arena: where each is in the picture (pixels from the top left)
# and in the world. With five or more, a wrong one is noticed. Or give `homography`: 3 x 3, picture to world.
points:
  - {image: [600.34, 194.47], world: [4.5, 0.0], name: east}
  - {image: [319.5, 13.88], world: [0.0, 4.5], name: north}
  - {image: [38.66, 194.47], world: [-4.5, 0.0], name: west}
  - {image: [319.5, 465.12], world: [0.0, -4.5], name: south}
  - {image: [430.31, 109.07], world: [1.91, 1.91]}
  - {image: [187.87, 294.99], world: [-1.91, -1.91]}

# Optional: needed for wide lenses and for `body_height`. It may instead name a file, as in `lens: lens.yaml`,
# from `flocktrack calibrate lens` or from OpenCV.
lens:
  camera_matrix: [[852.839, 0, 319.5], [0, 852.839, 239.5], [0, 0, 1]]
  distortion: [-0.12, 0.0144, 0, 0, 0]  # k1, k2, p1, p2, k3
  model: pinhole  # or fisheye, whose distortion is k1, k2, k3, k4
