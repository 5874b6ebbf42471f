"""What a robot needs to know of itself: its tag, and the way it faces."""
