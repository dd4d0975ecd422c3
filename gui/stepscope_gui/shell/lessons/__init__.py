"""The Learn menu, the strip that shows a lesson's text, and presentation mode."""
