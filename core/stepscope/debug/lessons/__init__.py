"""Guided lessons: their files, and following a learner through one. Nothing here draws."""
