"""The canvas: a design's scene, the view of it, and the mouse gestures that edit it."""
