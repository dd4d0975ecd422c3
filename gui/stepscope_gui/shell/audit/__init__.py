"""The audit in the window, and saving a run as a test."""
