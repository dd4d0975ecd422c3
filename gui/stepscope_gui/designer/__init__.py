"""Design mode: drawing a workflow.

`design_mode.py` assembles the page. `state/` holds the open design and its edit commands, `canvas/` draws it, `panes/`
shows its details, and `files/` saves and exports it.
"""
