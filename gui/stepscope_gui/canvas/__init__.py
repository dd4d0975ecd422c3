"""The graph: its layout, its items, and the view that zooms and pans."""
