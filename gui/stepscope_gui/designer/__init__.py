"""Design mode: drawing a workflow.

`mode.py` assembles the page, and `modes.py` switches between it and Debug mode. `state/` holds the open design and its
edit commands, `canvas/` draws it, `panes/` shows its details, and `files/` saves and exports it.
"""
