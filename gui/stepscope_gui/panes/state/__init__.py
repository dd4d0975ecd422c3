"""The state inspector."""
