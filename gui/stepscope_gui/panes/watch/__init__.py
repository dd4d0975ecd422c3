"""The Watch list."""
