"""What a design shows on its nodes and edges: their settings, and their problems."""

import json
from collections.abc import Iterator
from typing import Any

from stepscope.design.editing.document import DesignDocument
from stepscope.design.model.design import ExecutorSpec
from stepscope.values.display import counted, shorten
from stepscope_gui.canvas.appearance import EdgeAppearance, NodeAppearance, StateRow
from stepscope_gui.canvas.layout import GraphLink

_MOST_ROWS = 3


def _settings(spec: ExecutorSpec) -> Iterator[tuple[str, Any]]:
    arguments = spec.arguments
    if spec.use == "request":
        for field in arguments.get("fields") or [arguments.get("answer", {})]:
            yield field.get("name") or field.get("title") or "answer", field.get("type", "text")
    elif spec.use == "set_state":
        yield from (pair for table in arguments.values() for pair in table.items())
    else:
        yield from arguments.items()


def setting_rows(spec: ExecutorSpec | None) -> tuple[StateRow, ...]:
    if spec is None:
        return ()
    rows = []
    for name, value in _settings(spec):
        if isinstance(value, str):
            text = value
        else:
            text = json.dumps(value, ensure_ascii=False)
        rows.append(StateRow(name, shorten(text, 80)))
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS - 1 :] = [StateRow(f"{len(rows) - _MOST_ROWS + 1:,} more", "")]
    return tuple(rows)


def node_problems(document: DesignDocument) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for problem in document.problems:
        if problem.executor is not None:
            found.setdefault(problem.executor, []).append(problem.message)
    return found


def link_problems(document: DesignDocument) -> dict[GraphLink, list[str]]:
    by_edge: dict[int | None, list[str]] = {}
    for problem in document.problems:
        by_edge.setdefault(problem.edge, []).append(problem.message)
    found: dict[GraphLink, list[str]] = {}
    for connection in document.connections:
        if connection.edge in by_edge:
            found.setdefault(connection[:2], []).extend(by_edge[connection.edge])
    return found


def node_appearance(spec: ExecutorSpec, problems: list[str]) -> NodeAppearance:
    if problems:
        return NodeAppearance(counted(len(problems), "problem"), "failed", setting_rows(spec))
    return NodeAppearance(rows=setting_rows(spec))


def edge_appearance(problems: list[str]) -> EdgeAppearance:
    return EdgeAppearance(role="failed", is_refused=True, hint="\n".join(problems))
