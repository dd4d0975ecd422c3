"""The console, in which expressions are evaluated at the selected checkpoint and line."""
