"""Queries on history: search, differences, provenance, traces and recorded calls."""
