"""Writes a user's project."""

import json


def write_files(folder, files):
    """`files` maps relative paths to text, or to data that is saved as JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
