"""The source code, and the way to the user's editor."""
