"""The Learn menu, the strip that a lesson speaks from, and presentation mode."""
