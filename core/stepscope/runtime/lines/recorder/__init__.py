"""The recorder of the user's lines, and of how each changes the objects that it reaches."""
