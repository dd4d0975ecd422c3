"""Lets an editor debug the child processes, through debugpy."""
