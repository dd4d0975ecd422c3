"""Executors' ids, and the text after `use:`."""

import re
from collections.abc import Collection


def split_use(use: str) -> tuple[str, str] | None:
    """The file and the name in `file.py:Name`. None for anything else."""
    file, _, name = use.rpartition(":")
    if file.endswith(".py") and name.isidentifier():
        return file, name
    return None


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def free_id(wanted: str, taken: Collection[str]) -> str:
    """`wanted`, with a number at its end if it is taken."""
    stem = re.sub(r"_\d+$", "", wanted)
    number = 1
    id = wanted
    while id in taken:
        number += 1
        id = f"{stem}_{number}"
    return id
