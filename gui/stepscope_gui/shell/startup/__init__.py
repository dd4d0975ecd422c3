"""Starts the process that shows the window: the display check, the event loop and the error handlers."""
