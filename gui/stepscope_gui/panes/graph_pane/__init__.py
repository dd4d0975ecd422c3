"""The centre of Debug mode: the graph at the selected checkpoint, and what can be done there."""
