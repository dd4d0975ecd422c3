"""The adapter for a whole script, whose runs are captured as it starts them."""
