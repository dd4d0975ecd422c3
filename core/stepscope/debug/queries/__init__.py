"""Questions about history: search, differences, provenance, traces and recorded calls."""
