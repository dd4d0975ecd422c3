"""The places within a run where a tool can keep a value. All else that it changes counts as the outside world."""

import contextlib
import dataclasses
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

from stepscope.adapters.agent_framework.calls import surroundings
from stepscope.adapters.agent_framework.functional.internals import active_context
from stepscope.adapters.common.execution import current_call
from stepscope.runtime.calls.scope import CallScope
from stepscope.runtime.calls.tool_code import closure_of
from stepscope.values.tree import MISSING
from stepscope.values.user_types import is_model

_BOOKKEEPING = ("_function_invocation_budget", "_function_result_payload_budget", "tool_approval")
"""What the keys begin with under which the framework keeps track of the calls of all tools."""
_DATA = (type(None), bool, int, float, str, bytes, list, tuple, dict, set)


class Place(ABC):
    """Some values by key. One that is absent is MISSING."""

    name: str
    """As it is stored, and as it reads after "a"."""

    @abstractmethod
    def watched_keys(self) -> list[str]:
        """Those to compare before and after a call."""

    @abstractmethod
    def get(self, key: str) -> Any: ...

    @abstractmethod
    def set(self, key: str, value: Any) -> None: ...

    def describe(self, key: str) -> str:
        return f"{key!r} in the {self.name}"


class WorkflowState(Place):
    """The shared state of a workflow. Other executors write to it meanwhile, so hooks report the tool's own keys."""

    name = "workflow's state"

    def __init__(self, context: Any) -> None:
        self._context = context

    def is_held_by(self, holder: Any) -> bool:
        return holder is getattr(self._context, "state", self._context)

    def watched_keys(self) -> list[str]:
        return []

    def get(self, key: str) -> Any:
        return self._context.get_state(key, MISSING)

    def set(self, key: str, value: Any) -> None:
        if value is not MISSING:
            self._context.set_state(key, value)
        elif self.get(key) is not MISSING:
            self._context.state.delete(key)


class _Dictionary(Place):
    """A place that is a dictionary."""

    def __init__(self, name: str, values: MutableMapping[str, Any], watches: Callable[[str, Any], bool]) -> None:
        self.name = name
        self._values = values
        self._watches = watches

    def watched_keys(self) -> list[str]:
        return [key for key, value in list(self._values.items()) if type(key) is str and self._watches(key, value)]

    def get(self, key: str) -> Any:
        return self._values.get(key, MISSING)

    def set(self, key: str, value: Any) -> None:
        if value is MISSING:
            self._values.pop(key, None)
        else:
            self._values[key] = _updated(self.get(key), value)


class _Variables(Place):
    """The variables of a handler that a tool uses which is defined within it."""

    name = "handler's variables"

    def __init__(self, function: Any) -> None:
        self._cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))

    def watched_keys(self) -> list[str]:
        return [key for key in self._cells if _is_data(self.get(key))]

    def get(self, key: str) -> Any:
        with contextlib.suppress(KeyError, ValueError):  # it has no value yet
            return self._cells[key].cell_contents
        return MISSING

    def set(self, key: str, value: Any) -> None:
        if value is not MISSING and key in self._cells:
            self._cells[key].cell_contents = _updated(self.get(key), value)


def workflow_context(scope: CallScope) -> Any:
    """The WorkflowContext or RunContext of the code that runs in a scope, or None."""
    its_scope, context = surroundings.handler_context.get()
    return context if its_scope is scope else active_context()


def places_around(function: Any, invocation: Any, context: Any, state: WorkflowState) -> Iterator[Place]:
    session = getattr(invocation, "session", None) or surroundings.session.get()
    if session is not None:
        yield _Dictionary("session's state", session.state, _is_not_bookkeeping)
    if invocation is not None:
        yield _Dictionary("call's metadata", invocation.metadata, _is_not_bookkeeping)
    if context is not None:
        yield state
    executor = getattr(context, "_executor", None)
    if executor is not None and _refers_to(function, executor):
        yield _Dictionary("executor's attributes", vars(executor), _is_own)
    if _is_defined_in_handler(function):
        yield _Variables(function)


def _refers_to(function: Any, executor: Any) -> bool:
    if inspect.isfunction(function):
        return any(value is executor for _, value in closure_of(function))
    return getattr(function, "__self__", None) is executor


def _is_defined_in_handler(function: Any) -> bool:
    inside = current_call.get()
    if inside is None or not inspect.isfunction(function):
        return False
    return f".{inside[1].handler}.<locals>." in f".{function.__qualname__}"


def _is_not_bookkeeping(key: str, value: Any) -> bool:
    return not key.startswith(_BOOKKEEPING)


def _is_own(attribute: str, value: Any) -> bool:
    return not attribute.endswith(("_handlers", "_handler_specs")) and _is_data(value)


def _is_data(value: Any) -> bool:
    """As opposed to a client or an agent."""
    return isinstance(value, _DATA) or is_model(type(value)) or dataclasses.is_dataclass(type(value))


def _updated(old: Any, new: Any) -> Any:
    """The old object with the new one's contents, where that can be, since other code may hold it."""
    if type(old) is not type(new):
        return new
    if type(old) is list:
        old[:] = new
    elif type(old) is dict:
        contents = {key: _updated(old.get(key), item) for key, item in new.items()}
        old.clear()
        old.update(contents)
    else:
        return new
    return old
