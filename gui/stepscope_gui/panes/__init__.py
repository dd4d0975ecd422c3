"""The panes of Debug mode, one folder each."""
