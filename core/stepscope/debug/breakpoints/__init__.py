"""Breakpoints: how they are written, kept and judged."""
