"""The backend for LangGraph. `manifest` and `sqlite` work without it."""
