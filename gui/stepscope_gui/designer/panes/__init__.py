"""The panes around the canvas: the palette, the properties, the problems and the YAML."""
