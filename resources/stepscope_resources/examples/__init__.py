"""Workflows to try, opened as `example:NAME`."""
