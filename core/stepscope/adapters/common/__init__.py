"""What the adapters of other frameworks share. The framework runs for real, while hooks record it and hold it."""
