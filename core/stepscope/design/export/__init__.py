"""A design as Python or as a Mermaid flowchart."""
