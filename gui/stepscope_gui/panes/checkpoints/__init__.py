"""The list of checkpoints, with branches as lanes."""
