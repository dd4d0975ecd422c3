"""Breakpoints: how they are written, saved and evaluated."""
