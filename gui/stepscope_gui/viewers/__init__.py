"""The viewers that show one value in full: as a text, a picture, a table or a tree."""
