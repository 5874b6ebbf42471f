"""The point distribution model: training, fitting and validation, for flock outlines or any other landmarks."""
