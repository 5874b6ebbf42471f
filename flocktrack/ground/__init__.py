"""From pixels to the ground."""
