"""Finds an agent's conversations, plans, artifacts and model calls in history."""
