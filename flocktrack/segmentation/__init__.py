"""From pictures to bodies in pixels. docs/tracking.md tells the story."""
