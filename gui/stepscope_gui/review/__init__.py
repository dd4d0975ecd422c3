"""Requests to people: the inbox and the dialog."""
