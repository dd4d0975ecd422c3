"""The parts of which the view of a request is made."""
