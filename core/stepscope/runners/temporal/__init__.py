"""Runs on a fleet: Temporal schedules the steps, and a PostgreSQL store holds all that they read and write."""
