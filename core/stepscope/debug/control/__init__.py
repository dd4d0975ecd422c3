"""Loads a workflow, and starts, steps and stops its runs through a runner."""
