"""One conversation for a run: what was said, by whom and in which step, and how to add to it or change it."""
