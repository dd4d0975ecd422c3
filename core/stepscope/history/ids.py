"""The ids of checkpoints and requests, and the keys of numbered records."""

import re

from stepscope.errors import NotFoundError


def number_key(number: int) -> str:
    """Keys sort as text, so numbers are padded."""
    return str(number).zfill(9)


def checkpoint_id(run: str, number: int) -> str:
    """A run numbers its checkpoints from 0, in the order in which it stores them."""
    return f"{run}-{number}"


def split_checkpoint_id(id: str) -> tuple[str, int]:
    match = None
    if isinstance(id, str):
        match = re.fullmatch(r"([0-9a-z]+)-([0-9]{1,9})", id)
    if match is None:
        raise NotFoundError(f"{id!r} is not a checkpoint id, which looks like 3f9c2a71be-6.")
    return match[1], int(match[2])


def run_of(id: str) -> str:
    """The run that a checkpoint, a branch or a request belongs to."""
    return id.partition("-")[0]


def request_id(run: str, branch: int, slot: str) -> str:
    """`slot` names a request within a history; each branch that asks it does so under an id of its own."""
    return f"{run}-b{branch}-{slot}"
