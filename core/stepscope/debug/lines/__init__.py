"""Reading a line recording: moving through it, and the values at each of its lines."""
