"""The adapter for Microsoft Agent Framework. `framework` and `store_reader` work without that being installed."""
