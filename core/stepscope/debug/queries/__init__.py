"""Queries on history: search, differences, provenance, traces, conversations and recorded calls."""
