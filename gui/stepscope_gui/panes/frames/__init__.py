"""The stack at the selected line, and the variables of its selected frame."""
