"""Finds the file that a person names for a line breakpoint or a print."""

import os
from collections.abc import Collection

from stepscope.errors import NotFoundError, StepscopeError


def file_named(name: str, files: Collection[str], purpose: str) -> str:
    """`files` are those that were loaded. A handler may import more, from beside them."""
    sources = sorted(file for file in files if file.lower().endswith(".py"))
    path = os.path.realpath(name)
    found = [file for file in sources if os.path.realpath(file) == path]
    found = found or [file for file in sources if file.endswith(os.sep + os.path.normpath(name))]
    if not found:
        beside = {os.path.realpath(os.path.join(os.path.dirname(file), name)) for file in files}
        found = sorted(filter(os.path.isfile, beside)) or list(filter(os.path.isfile, [path]))
    if len(set(map(os.path.realpath, found))) > 1:
        raise StepscopeError(f"{name} could be any of {', '.join(found)}. Give more of its path.")
    if not found:
        known = ", ".join(dict.fromkeys(map(os.path.basename, sources))) or "none"
        raise NotFoundError(f"The workflow has no file {name} for {purpose}. Its Python files are: {known}.")
    return found[0]
