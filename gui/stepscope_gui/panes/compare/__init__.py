"""Two checkpoints, or two branches, side by side."""
