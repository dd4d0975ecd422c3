"""A design as plain data, its schema, and what its edges mean."""
