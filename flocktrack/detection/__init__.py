"""From pictures to outlines in pixels, by background subtraction. docs/tracking.md gives the reasons."""
