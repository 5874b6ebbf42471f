calibration: calibration.yaml
arena:
  centre: [0, 0]
  radius: 4.0
flock: {gap: 1.5}
outline: {landmarks: 10}
