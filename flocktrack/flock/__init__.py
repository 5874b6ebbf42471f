"""From bodies on the ground to the flock's outline and measures. Points are complex numbers, x + iy."""
