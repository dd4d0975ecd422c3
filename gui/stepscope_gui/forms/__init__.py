"""Forms made from JSON schemas, and the dialogs that ask for a value."""
