"""Breakpoints as people type them, checked against the workflow."""

import os
import re
from collections.abc import Collection
from typing import Any

from stepscope.debug.breakpoints.model import Breakpoint, placed
from stepscope.debug.lines.file_names import file_named
from stepscope.debug.queries.conditions import CheckpointCondition, pending_deliveries
from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology, parent_of
from stepscope.history.document import CheckpointData, empty_document
from stepscope.history.value_paths import find_value_path
from stepscope.runtime.calls.breakpoints import MODEL_NAMES
from stepscope.runtime.calls.journal import RECORDING_VARIABLE, is_recording_on
from stepscope.values.expressions import ExpressionError, ParsedExpression
from stepscope.values.paths import parse_path
from stepscope.values.schemas import did_you_mean
from stepscope.values.tree import MISSING

KINDS = {
    "condition": ("When true", "judge.tries > 3 and message == 40"),
    "change": ("When it changes", "judge.tries"),
    "executor": ("Before executor", "judge, or review/critic"),
    "edge": ("On edge", "guess -> judge"),
    "line": ("Before line", "flow.py:71, or flow.py:71 if row.total == 0"),
    "model": ("Before model call", 'Any model, or gpt-4.1, or gpt-* if "refund" in text'),
    "tool": ("Before tool", "Any tool, or refund, or refund if amount > 100"),
    "failure": ("On failure", "Any failure, even one that is retried"),
}
"""For each kind, its name and an example."""
KINDS_WITHOUT_TEXT = ("failure", "model", "tool")
"""Those that need none."""


def parse_breakpoint(kind: Any, text: str, topology: Topology | None, files: Collection[str] = ()) -> Breakpoint:
    """Raises StepscopeError for one that could never hold. `files` are those that the workflow was loaded from."""
    if kind == "line":
        return _parse_line_breakpoint(text, files)
    if kind == "failure":
        return Breakpoint(kind)
    if kind in ("model", "tool"):
        return _parse_call_breakpoint(kind, text)
    if kind == "condition":
        CheckpointCondition(text, topology)
    elif topology is None:
        raise StepscopeError("No workflow is open.")
    elif kind == "change":
        outline = empty_document("")
        outline["state"] = {node.path: {} for node in topology.nodes if node.kind == "executor"}
        outline["shared"] = {parent_of(node.path): {} for node in topology.nodes}
        find_value_path(parse_path(text), outline)
    elif kind == "executor" and topology.node(text) is None:
        raise StepscopeError(
            f"There is no executor {text}.{did_you_mean(text, (node.path for node in topology.nodes))}"
        )
    elif kind == "edge":
        ends = tuple(re.split(r"\s*(?:->|→)\s*", text))
        edges = {(edge.source, edge.target) for edge in topology.edges}
        if ends not in edges:
            raise StepscopeError(f"There is no such edge.{did_you_mean(text, map(' -> '.join, edges))}")
        return Breakpoint(kind, *ends)
    return Breakpoint(kind, text)


def _parse_line_breakpoint(text: str, files: Collection[str]) -> Breakpoint:
    match = re.fullmatch(r"(.+?):(\d{1,9})(\s+if\b\s*(.*))?", text.strip())
    if match is None:
        raise StepscopeError("Write a file and a line, as in flow.py:71, and then any condition after the word if.")
    name, line, has_condition, condition = match.groups("")
    if has_condition and not condition:
        raise StepscopeError("Write a condition after the word if.")
    file = name if os.path.isabs(name) else os.path.realpath(file_named(name, files, "a breakpoint"))
    return placed(Breakpoint("line", file, condition=condition, line=int(line)))


def _parse_call_breakpoint(kind: Any, text: str) -> Breakpoint:
    name, *conditions = re.split(r"(?:^|\s+)if(?:\s+|$)", text.strip(), maxsplit=1)
    if re.search(r"[<>=(]", name):
        raise StepscopeError(f"Write the {kind}'s name, and then any condition after the word if.")
    if conditions == [""]:
        raise StepscopeError("Write a condition after the word if.")
    for condition in conditions:
        ParsedExpression(condition, MODEL_NAMES if kind == "model" else None)
    return Breakpoint(kind, name, condition="".join(conditions))


def warning_about(breakpoint: Breakpoint, checkpoint: CheckpointData | None) -> str:
    """A warning about a possible mistake. It is no error, as the breakpoint may work at another checkpoint."""
    if breakpoint.on_call is not None and not is_recording_on():
        return f"{RECORDING_VARIABLE} has turned recording off, so it stops only calls that are made through ctx."
    if checkpoint is not None and breakpoint.kind == "condition":
        try:
            CheckpointCondition(breakpoint.subject, None).holds(
                checkpoint, pending_deliveries(checkpoint.record.messages)
            )
        except ExpressionError as error:
            return f"At step {checkpoint.step} it has no value: {error}"
    if checkpoint is not None and breakpoint.kind == "change":
        value_path = find_value_path(parse_path(breakpoint.subject), checkpoint.document)
        if value_path.value_in(checkpoint) is MISSING:
            return f"At step {checkpoint.step} there is no {value_path}."
    return ""
