"""Runs what a person types in a frame that is stopped, on that frame's thread."""

import ast
import builtins
import contextvars
import inspect
import keyword
import re
import sys
import traceback
from collections.abc import Mapping
from types import FrameType
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from stepscope.runtime.calls.scope import active_scope
from stepscope.runtime.lines.recording import LineRecording
from stepscope.runtime.lines.variables.masking import masked_value
from stepscope.runtime.lines.variables.scopes import locals_of
from stepscope.runtime.lines.variables.snapshots import Limits, snapshot
from stepscope.runtime.notes import NoteCollector, capturing, current_collector, output_listener
from stepscope.values.secrets import masked_message
from stepscope.values.tree import Tree, storable_text

_LIMITS = Limits(items=5_000, characters=100_000, parts=100_000)
_READING_FUNCTIONS = frozenset({"dir", "isinstance", "len", "print", "repr", "str", "type", "vars"})
_FILE = "<console>"
_DOTTED_NAME = re.compile(r"(?<![\w.)\]'\"])((?:[^\W\d]\w*\.)*)(\w*)$")


class Evaluation(msgspec.Struct):
    """What came of some Python in a frame. Its secrets are masked."""

    value: Tree | UnsetType = UNSET
    """Of its last statement, if that is an expression."""
    printed: str = ""
    error: str = ""
    recording: LineRecording | None = None
    """The stop's, with the values as they are afterwards."""


class Interrupted(BaseException):
    """The exception that ends an evaluation from outside."""


def error_text(error: BaseException) -> str:
    lines = traceback.format_exception_only(error)
    if isinstance(error, SyntaxError):
        del lines[:-1]
    return storable_text(masked_message("".join(lines).strip()))


def may_change_values(text: str) -> bool:
    """Whether it does more than read: it has a statement, an assignment, or a call that may not only read."""
    try:
        nodes = list(ast.walk(ast.parse(text.strip())))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # it will not run
        return False
    if any(isinstance(node, ast.stmt | ast.NamedExpr) and not isinstance(node, ast.Expr) for node in nodes):
        return True
    called = (node.func for node in nodes if isinstance(node, ast.Call))
    return not all(isinstance(each, ast.Name) and each.id in _READING_FUNCTIONS for each in called)


def evaluate(frame: FrameType, text: str) -> Evaluation:
    """What it prints and calls is no part of the handler's record."""
    collector = NoteCollector("")
    context = contextvars.copy_context()
    context.run(current_collector.set, collector)
    context.run(output_listener.set, None)
    context.run(active_scope.set, None)
    evaluation = Evaluation()
    try:
        with capturing():
            evaluation.value = context.run(_run, frame, text.strip())
    except Interrupted:
        raise
    except BaseException as error:  # exit() too, which must not end the handler
        evaluation.error = error_text(error)
    evaluation.printed = "".join(note.text + "\n" * (note.kind == "log") for note in collector.notes())
    if evaluation.error or evaluation.printed:
        evaluation.error, evaluation.printed = masked_value([evaluation.error, evaluation.printed], frame=frame)
    return evaluation


def _run(frame: FrameType, text: str) -> Tree | UnsetType:
    module = ast.parse(text, _FILE)
    last = module.body[-1] if module.body else None
    if isinstance(last, ast.Expr):
        module.body.pop()
    before = {**frame.f_globals, **locals_of(frame)}  # one namespace, so that a comprehension sees the locals
    namespace = dict(before)
    try:
        exec(compile(module, _FILE, "exec", dont_inherit=True), namespace)
        if not isinstance(last, ast.Expr):
            return UNSET
        value = eval(compile(ast.Expression(last.value), _FILE, "eval", dont_inherit=True), namespace)
    finally:
        _write_back(frame, before, namespace)
    return masked_value(snapshot(value, _LIMITS), ast.unparse(last), frame)


def _write_back(frame: FrameType, before: Mapping[str, Any], after: Mapping[str, Any]) -> None:
    code = frame.f_code
    own = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
    variables = frame.f_locals
    for name, value in after.items():
        if name not in before or before[name] is not value:
            is_global = name in frame.f_globals and name not in own
            (frame.f_globals if is_global else variables)[name] = value
    if sys.version_info < (3, 13):  # until then, `f_locals` is a copy
        import ctypes

        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
    if deleted := before.keys() - after.keys():
        raise NameError(f"{min(deleted)} cannot be deleted from here. Assign to it instead.")


def completions(frame: FrameType, text: str) -> list[str]:
    """The names that the last word of `text` may become. It runs no property or other code of the user's."""
    match = _DOTTED_NAME.search(text)
    if match is None:
        return []
    path, begun = match.groups()
    namespace = {**vars(builtins), **frame.f_globals, **locals_of(frame)}
    names = _attributes_at(namespace, path.split(".")[:-1]) if path else [*namespace, *keyword.kwlist]
    found = {name for name in names if type(name) is str and name.isidentifier() and name.startswith(begun)}
    own = locals_of(frame).keys() if not path else ()
    return sorted((name for name in found if begun or name[0] != "_"), key=lambda name: (name not in own, name))


def _attributes_at(namespace: Mapping[str, Any], path: list[str]) -> list[str]:
    try:
        value = namespace[path[0]]
        for name in path[1:]:
            found = inspect.getattr_static(value, name)
            if inspect.isdatadescriptor(found) and not inspect.ismemberdescriptor(found):
                return []
            value = found.__get__(value) if inspect.ismemberdescriptor(found) else found
    except (KeyError, AttributeError, TypeError):
        return []
    return list(type.__dir__(value) if issubclass(type(value), type) else object.__dir__(value))
