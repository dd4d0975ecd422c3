"""A design and the disk: saving, exporting, and watching the files that it uses."""
