"""Replays steps of our own engine on fresh objects, for the audit."""
