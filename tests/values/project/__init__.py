"""A project whose values have every kind of class. The tests copy it, and run it from there."""
