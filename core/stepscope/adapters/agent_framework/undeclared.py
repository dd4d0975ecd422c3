"""What Agent Framework restores of an executor's variables, as far as the code of its two hooks tells."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from types import CodeType, MethodType
from typing import Any

from agent_framework import AgentResponse, AgentSession, BaseAgent, BaseChatClient, ChatResponse, Content, Executor
from agent_framework import Message as ChatMessage

from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.common.migration import NOT_RESTORED
from stepscope.adapters.common.undeclared import VariableWatch
from stepscope.graph.code import code_of
from stepscope.graph.object_fingerprints import LibraryTypes, fields_of
from stepscope.graph.reached_variables import ReachedVariable, users_members, variables_reached
from stepscope.runtime.notes import NoteCollector
from stepscope.runtime.reached_names import names_reached

TYPES = LibraryTypes(
    data=(ChatMessage, Content, ChatResponse, AgentResponse),
    resources=(BaseAgent, BaseChatClient, AgentSession, Executor),
)

_SAVE = "on_checkpoint_save"
_RESTORE = "on_checkpoint_restore"
_DYNAMIC_ACCESS = frozenset(("vars", "__dict__", "setattr"))


class ExecutorWatch(VariableWatch):
    """The VariableWatch of a graph of executors, whose hooks may save and restore a variable."""

    def __init__(self, execution: FrameworkExecution, executors: dict[str, Any]) -> None:
        super().__init__("Agent Framework", execution.warn, TYPES, "keep it with ctx.set_state")
        self._snapshot = execution.snapshot
        self._executors = executors
        self._changed: dict[str, list[str]] = {}
        """By executor, the attributes that were reported."""

    def is_restored(self, path: str, variable: ReachedVariable) -> bool:
        if variable.kind == "attribute":
            return self._restores_attribute(path, variable.name)
        hooks = (_own_hook(each, _RESTORE) for each in self._executors.values())
        return any(each.key == variable.key for hook in hooks if hook for each in variables_reached(hook))

    def _restores_attribute(self, path: str, name: str) -> bool:
        """The restore hook must name it, and if it takes it from the state, by a key that the save hook gives."""
        executor = self._executors[path]
        restored = names_reached(executor, _RESTORE)
        hook = _own_hook(executor, _RESTORE)
        if name not in restored:
            return hook is not None and not restored.isdisjoint(_DYNAMIC_ACCESS)
        keys = set(_keys_assigned_to(name, hook)) if hook else set()
        saved = {*self._snapshot.state.get(path, ()), *_texts_in(code_of(_own_hook(executor, _SAVE)))}
        return not keys or not keys.isdisjoint(saved)

    def fix_for(self, variable: ReachedVariable) -> tuple[str, str]:
        if variable.kind != "attribute":
            return super().fix_for(variable)
        return "save it in the two hooks", f"Return it from {_SAVE}, and set it in {_RESTORE}, by the same key."

    def report(self, path: str, variable: ReachedVariable, collector: NoteCollector) -> None:
        super().report(path, variable, collector)
        if variable.kind == "attribute":
            self._changed.setdefault(path, []).append(variable.name)

    def not_restored(self, path: str) -> dict[str, Any]:
        """The attributes that have changed since the run began, as they are now, if a checkpoint can show them."""
        shown = self._snapshot.state.get(path, {}).get(NOT_RESTORED, ())
        changed = self._changed.get(path, [])
        if not (shown or changed):
            return {}
        fields = fields_of(self._executors[path])
        names = [name for name in shown if name in changed or not self._restores_attribute(path, name)] + changed
        return {name: fields[name] for name in names if name in fields and self.fingerprint(fields[name]).is_data}


def _own_hook(executor: Any, name: str) -> MethodType | None:
    function = users_members(type(executor)).get(name)
    return MethodType(function, executor) if inspect.isfunction(function) else None


def _texts_in(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, (tuple, CodeType)):
        for each in constant.co_consts if isinstance(constant, CodeType) else constant:
            yield from _texts_in(each)


def _keys_assigned_to(attribute: str, hook: MethodType) -> Iterator[str]:
    """The keys in statements such as `self.attribute = state.get("key", 0)`. Without the source, none are known."""
    try:
        function = ast.parse(textwrap.dedent(inspect.getsource(hook))).body[0]
    except (OSError, SyntaxError, IndexError):
        return
    if not isinstance(function, (ast.FunctionDef, ast.AsyncFunctionDef)) or len(function.args.args) < 2:
        return
    owner, state = (each.arg for each in function.args.args[:2])
    names = (each for each in ast.walk(function) if isinstance(each, ast.Name))
    if any(each.id == state and isinstance(each.ctx, ast.Store) for each in names):
        return  # it is no longer what was saved
    for statement in ast.walk(function):
        if isinstance(statement, ast.Assign) and f"{owner}.{attribute}" in map(ast.unparse, statement.targets):
            yield from _keys_read(statement.value, state)


def _keys_read(value: ast.expr, state: str) -> Iterator[str]:
    for node in ast.walk(value):
        key = None
        if isinstance(node, ast.Subscript) and ast.unparse(node.value) == state:
            key = node.slice
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in (f"{state}.get", f"{state}.pop") and node.args:
            key = node.args[0]
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            yield key.value
