"""What an agent recalled and remembered."""
