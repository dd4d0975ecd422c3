"""Changing a design: edits, undo, the clipboard, and its file."""
