"""Stopping a live run before a line, and what a person can do there."""
