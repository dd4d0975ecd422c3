"""The adapter for Stepscope's own engine."""
