"""Replays one past step with its lines recorded, and says whether it did as in the run."""
