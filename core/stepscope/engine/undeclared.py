"""Notices an attribute that a handler changes although no checkpoint holds it."""

from collections.abc import Collection, Mapping
from contextvars import ContextVar
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from stepscope.engine.executor_set import ExecutorSet
from stepscope.graph.executors import Executor, FunctionExecutor
from stepscope.graph.object_fingerprints import (
    ObjectFingerprint,
    fields_of,
    is_named_a_cache,
    is_users_module,
    is_variable,
)
from stepscope.history.findings import UNDECLARED
from stepscope.runtime.notes import NoteCollector
from stepscope.runtime.reached_names import names_reached
from stepscope.values.tree import Tree

SAVE = "on_checkpointing"
RESTORE = "on_checkpoint_restored"

_DYNAMIC_ACCESS = frozenset(("vars", "__dict__", "getattr", "setattr", "asdict"))
_BOOKKEEPING = "_stepscope", "id", "checkpointed", "state_version"

watching: ContextVar[bool] = ContextVar("watching", default=False)
"""Set by a runner that debugs for a person. Other runs pay nothing."""

_reported: WeakKeyDictionary[ExecutorSet, tuple[object, dict[str, list[str]]]] = WeakKeyDictionary()


def attributes_of(node: Executor) -> dict[str, Any]:
    """Its own, and those that it has from the user's classes, less those named in `checkpointed`."""
    found = fields_of(node)
    for base in _users_bases(type(node).__mro__):
        members = vars(base)
        for name in _variables_of(base, tuple(members)):
            found.setdefault(name, members[name])
    for name in (*node.checkpointed, *_BOOKKEEPING):
        found.pop(name, None)
    return found


@lru_cache(maxsize=256)
def _users_bases(bases: tuple[type, ...]) -> list[type]:
    return [base for base in bases if is_users_module(base.__module__)]


@lru_cache(maxsize=1024)
def _variables_of(cls: type, names: tuple[str, ...]) -> list[str]:
    """It is asked twice for each call of a handler, and again only if the class has gained or lost a name."""
    return [name for name in names if is_variable(name, vars(cls)[name])]


def hook_handles(node: Executor, hook: str, name: str, state: Mapping[str, Tree]) -> bool:
    """Whether a hook names an attribute or, if it goes through attributes by name, has stored this one."""
    names = names_reached(node, hook)
    if name in names:
        return True
    tables = (state, *(each for each in state.values() if type(each) is dict))
    return not names.isdisjoint(_DYNAMIC_ACCESS) and any(name in keys or name.lstrip("_") in keys for keys in tables)


def _declaration(node: Executor, names: Collection[str]) -> str:
    listed = [f'"{name}"' for name in (*node.checkpointed, *names)]
    trailing_comma = "," if len(listed) == 1 else ""
    return f"checkpointed = ({', '.join(listed)}{trailing_comma})"


def fix_for(node: Executor, names: Collection[str], *, is_data: bool) -> str:
    if not is_data:
        return (
            "A checkpoint cannot hold it as it is: keep its data in an attribute that checkpointed names, "
            f"or save and rebuild it in {SAVE} and {RESTORE}."
        )
    late = [name for name in names if name not in node._stepscope.first_attributes and not hasattr(type(node), name)]
    also = f"give {', '.join(late)} a value in __init__, and " if late else ""
    return f"In {type(node).__name__}, {also}write: {_declaration(node, names)}"


class AttributeWatch:
    """A check for changes to an executor's unsaved attributes during a call. It is made before the call."""

    def __init__(self, executor_set: ExecutorSet, path: str) -> None:
        # Each restore brings new states, and a branch that must be told again.
        if executor_set not in _reported or _reported[executor_set][0] is not executor_set.states:
            _reported[executor_set] = executor_set.states, {}
        self._reported = _reported[executor_set][1].setdefault(path, [])
        self._path = path
        self._node = executor_set.program.executors[path]
        self._state = executor_set.states[path]
        self._before = {name: ObjectFingerprint(value).summary for name, value in self._unsaved().items()}

    def _unsaved(self) -> dict[str, Any]:
        attributes = attributes_of(self._node)
        if not attributes:
            return attributes
        behind_properties = names_reached(self._node, *self._node.checkpointed)
        return {
            name: value
            for name, value in attributes.items()
            if name not in self._reported
            and name not in behind_properties
            and not is_named_a_cache(name)
            and not any(hook_handles(self._node, hook, name, self._state) for hook in (SAVE, RESTORE))
        }

    def report(self, collector: NoteCollector, *, made_calls: bool) -> None:
        """Called once the call's writes are applied. An object that changed during an effect is a client."""
        unsaved = self._unsaved()
        if not unsaved:
            return
        after = {name: ObjectFingerprint(value) for name, value in unsaved.items()}
        changed = {
            name: fingerprint
            for name, fingerprint in after.items()
            if fingerprint.summary != self._before.get(name)
            and (fingerprint.is_data or not (fingerprint.has_resources or made_calls))
        }
        self._reported += changed
        attributes = attributes_of(self._node) if changed else {}
        storable = [
            name for name in self._reported if name in attributes and ObjectFingerprint(attributes[name]).is_data
        ]
        for name, fingerprint in changed.items():
            fix = fix_for(self._node, storable, is_data=fingerprint.is_data)
            data = {"attribute": name, "line": _declaration(self._node, storable) if fingerprint.is_data else ""}
            collector.add(UNDECLARED, f"{self._path}.{name} changes, but is in no checkpoint. {fix}", data)


def watch(executor_set: ExecutorSet, path: str) -> AttributeWatch | None:
    is_wanted = watching.get() and not isinstance(executor_set.program.executors[path], FunctionExecutor)
    return AttributeWatch(executor_set, path) if is_wanted else None
