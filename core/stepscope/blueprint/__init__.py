"""The public home of the built-ins, which exported designs import."""
