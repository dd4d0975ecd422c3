"""Files that ship with Stepscope: its examples and its icon."""
