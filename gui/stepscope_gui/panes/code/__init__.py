"""The Code tab: the source of the selected step, and that step line by line."""
