"""The adapter for LangGraph. `framework`, `manifest` and `store_reader` work without that being installed."""
