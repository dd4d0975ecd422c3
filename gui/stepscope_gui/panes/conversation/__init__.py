"""Conversations, as chat."""
