"""Finds an agent's plans, artifacts and model calls in history."""
