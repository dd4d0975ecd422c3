"""Requests to people: Review mode and the dialog."""
