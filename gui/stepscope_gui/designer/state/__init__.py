"""The open design as the panes share it: the selection, the edit commands, and text that is still being typed."""
