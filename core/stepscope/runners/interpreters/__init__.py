"""Finds the interpreter of a project, and prepares it to run a child process. Nothing is written into it."""
