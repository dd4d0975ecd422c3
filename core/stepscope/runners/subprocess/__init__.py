"""Runs a workflow in a child process."""
