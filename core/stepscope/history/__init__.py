"""What happened: records, the stores that keep them, and the ways to read them."""
