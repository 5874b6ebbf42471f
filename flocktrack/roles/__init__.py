"""Telling animals, herders and clutter apart on the ground, from their looks and their history."""
