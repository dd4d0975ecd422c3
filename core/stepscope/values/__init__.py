"""Exact encoding of values, and what can be done with encoded values without their code."""
