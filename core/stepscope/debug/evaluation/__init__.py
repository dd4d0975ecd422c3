"""Expressions at the selected checkpoint and line: for the console, watches and `stepscope eval`."""
