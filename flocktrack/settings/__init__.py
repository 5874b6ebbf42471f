"""What users set: the config and the calibration, and their checking."""
