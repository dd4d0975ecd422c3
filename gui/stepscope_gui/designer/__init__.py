"""Design mode: drawing a workflow."""
