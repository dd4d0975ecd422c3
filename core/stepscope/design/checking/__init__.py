"""Finds what is wrong with a design by reading alone. None of the user's Python runs."""
