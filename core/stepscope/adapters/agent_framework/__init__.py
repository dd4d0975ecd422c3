"""The backend for Microsoft Agent Framework. `folder` works without it."""
