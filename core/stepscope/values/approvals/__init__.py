"""Requests to approve something, known by their shape, and the answers that they take."""
