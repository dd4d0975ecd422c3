"""The built-in stores, one file each."""
