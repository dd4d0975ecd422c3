"""Frames and their variables, as commands print them."""

from collections.abc import Mapping, Sequence
from typing import Any

from stepscope.cli.output import CommandOutput
from stepscope.history.records import Failure, FailureFrame
from stepscope.values.display import preview
from stepscope.values.tree import Tree

_CHARACTERS = 200


def frame_entry(file: str, line: int, function: str, variables: Mapping[str, Tree]) -> dict[str, Any]:
    """An item of `frames` or `lines`, for --json."""
    texts = {name: preview(tree, _CHARACTERS) for name, tree in variables.items()}
    return {"file": file, "line": line, "function": function, "locals": texts}


def frame_entries(frames: Sequence[FailureFrame]) -> list[dict[str, Any]]:
    """The user's frames, innermost last."""
    users = [each for each in frames if each.is_users]
    return [frame_entry(each.file, each.line, each.function, each.locals or {}) for each in users]


def note_innermost_frame(output: CommandOutput, failure: Failure) -> None:
    for entry in frame_entries(failure.frames)[-1:]:
        if entry["locals"]:
            output.note(f"Locals of {entry['function']} ({entry['file']}, line {entry['line']}):")
        for name, text in entry["locals"].items():
            output.note(f"  {name} = {text}")
