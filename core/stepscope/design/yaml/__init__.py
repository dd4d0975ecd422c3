"""A design as YAML text: reading it, and writing changes back into it."""
