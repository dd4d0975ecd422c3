"""Calls to the outside world: the pane that lists them, and the questions that they raise."""
