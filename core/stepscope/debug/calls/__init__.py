"""Recorded calls as people see them: what was sent and answered, what it cost, and where it came from."""
