"""Shows a workflow that was built from declarative YAML in the terms of that file."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from stepscope.adapters.projects import text_of
from stepscope.graph.topology import NodeInfo
from stepscope.values.tree import storable_text

_PACKAGE = "agent_framework_declarative"
_NESTED = ("actions", "then", "else", "elseActions")
"""The keys of an action that hold other actions."""
_ELSE = -1

source_files: WeakKeyDictionary[Any, Path] = WeakKeyDictionary()
"""The file of each workflow that was loaded from one by name."""


def is_own_class(cls: Any) -> bool:
    return str(getattr(cls, "__module__", "")).startswith(_PACKAGE)


def action_of(executor: Any) -> dict[str, Any]:
    """The mapping in the YAML that an executor carries out. Empty if it is an ordinary executor."""
    return getattr(executor, "action_def", {}) if is_own_class(type(executor)) else {}


def label_of(source: Any, condition: Any) -> str:
    """The condition of an edge as the YAML has it. Empty unless the edge's source is an action that branches.

    The framework's own condition only checks which result the action sent, so it is tried on each that there can be.
    """
    action = action_of(source)
    if not action or condition is None:
        return ""
    return storable_text(" or ".join(text for text, result in _results_of(source, action) if condition(result)))


def _results_of(executor: Any, action: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    result = executor.output_types[0]
    if action.get("kind") == "Foreach":
        yield f"each of {action.get('source', action.get('items'))}", result(has_next=True)
        yield "no more items", result(has_next=False)
    elif action.get("kind") in ("If", "ConditionGroup", "Switch"):
        for index, branch in enumerate(action.get("conditions") or action.get("cases") or [action]):
            written = branch.get("condition", branch.get("match", True))
            text = str(written).lower() if isinstance(written, bool) else str(written).strip()
            yield text, result(matched=True, branch_index=index)
        yield "otherwise", result(matched=False, branch_index=_ELSE)


class DeclaredActions:
    """The actions of one workflow, with their lines if its file is known."""

    def __init__(self, workflow: Any) -> None:
        self._file = source_files.get(workflow)
        self._written: dict[tuple[str, str], list[Any]] = {}
        if self._file is not None:
            for action in _actions_in(_parsed(self._file)):
                self._written.setdefault(_key_of(action), []).append(action)

    def describe(self, node: NodeInfo, action: dict[str, Any]) -> NodeInfo:
        """The node with what the YAML says, in place of the framework's own code."""
        settings = {
            storable_text(str(key)): hashlib.sha256(ascii(_without_nested(item)).encode()).hexdigest()[:16]
            for key, item in action.items()
            if key not in _NESTED
        }
        kind = storable_text(str(action.get("kind", node.type)))
        doc = storable_text(str(action.get("displayName") or ""))
        node = replace(node, type=kind, doc=doc, settings=settings, file="", lines={})
        candidates = self._written.get(_key_of(action), [])
        written = next((each for each in candidates if len(candidates) == 1 or each == action), None)
        if self._file is None or written is None:
            return node
        return replace(node, file=storable_text(os.path.abspath(self._file)), lines={kind: written.lc.line + 1})


def _key_of(action: Any) -> tuple[str, str]:
    return str(action.get("kind")), str(action.get("id"))


def _without_nested(data: Any) -> Any:
    if isinstance(data, list):
        return list(map(_without_nested, data))
    if isinstance(data, dict):
        return {key: item for key, item in data.items() if key not in _NESTED}
    return data


def _parsed(file: Path) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return YAML().load(text_of(file))
    except YAMLError:
        return None  # the framework's parser allows more, such as a repeated key; the nodes then have no lines


def _actions_in(data: Any) -> Iterator[Any]:
    if isinstance(data, list):
        for item in data:
            yield from _actions_in(item)
    elif isinstance(data, dict):
        if "kind" in data:
            yield data
        for key in (*_NESTED, "trigger", "conditions", "cases"):
            yield from _actions_in(data.get(key))


def takes_text(response_type: Any) -> bool:
    """Whether it is the answer to one of the framework's questions, for which a person's text is enough."""
    is_own = is_own_class(response_type) and dataclasses.is_dataclass(response_type)
    return is_own and any(field.name == "user_input" for field in dataclasses.fields(response_type))
