"""The designer's document: its YAML, its built-in executors, and its exports."""
