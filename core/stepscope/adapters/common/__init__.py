"""What the backends for other frameworks share. The framework runs for real; hooks record it and hold it."""
