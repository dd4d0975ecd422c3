"""The Stepscope window."""
