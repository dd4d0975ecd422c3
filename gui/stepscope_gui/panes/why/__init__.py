"""Who changed a value, and what caused a message."""
