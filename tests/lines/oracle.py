"""What really happened in a program, by the plainest means: a copy of every variable on the stack at each line."""

import ast
import collections
import dataclasses
import math
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from stepscope.values.tree import PAYLOAD, tag_of

OTHER = "something else"
_INNER_CODE = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>", "__annotate__")
_REPORTED_AGAIN = (ast.ListComp, ast.SetComp, ast.DictComp, ast.Await, ast.BoolOp)


class Event(NamedTuple):
    line: int
    stack: list
    """For each frame, its function and its variables. Innermost first."""


def copy_of(value, enclosing=()):
    if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value
    if id(value) in enclosing:
        return OTHER
    enclosing = (*enclosing, id(value))
    if dataclasses.is_dataclass(type(value)):
        return [[each.name, copy_of(getattr(value, each.name), enclosing)] for each in dataclasses.fields(value)]
    if isinstance(value, dict):
        return [[copy_of(key, enclosing), copy_of(item, enclosing)] for key, item in value.items()]
    if isinstance(value, (list, tuple, set, collections.deque)):
        return [copy_of(item, enclosing) for item in value]
    return OTHER


def copy_of_tree(tree, like):
    """In the form of `copy_of`. Where the oracle's copy `like` says nothing, nor does this."""
    if like == OTHER:
        return OTHER
    tag = tag_of(tree)
    if tag == "deque":
        return copy_of_tree(tree[PAYLOAD]["items"], like)
    if tag:
        return copy_of_tree(tree[PAYLOAD], like)
    if type(tree) is dict and not tag:
        tree = [list(pair) for pair in tree.items()]
    if type(tree) is list and type(like) is list and len(tree) == len(like):
        return [copy_of_tree(*pair) for pair in zip(tree, like, strict=True)]
    return tree


def observe(run, folder):
    """By the name of their thread, the events of the code in a folder."""
    events = collections.defaultdict(list)

    def is_followed(frame):
        return frame.f_code.co_filename.startswith(str(folder)) and frame.f_code.co_name not in _INNER_CODE

    def trace(frame, event, argument):
        if not is_followed(frame):
            return None
        if event == "line":
            stack = []
            each = frame
            while each is not None and each.f_globals["__name__"] != "asyncio.events":
                if is_followed(each):
                    names = [name for name in each.f_locals if not name.startswith(("__", "ballast"))]
                    stack.append((each.f_code.co_name, {name: copy_of(each.f_locals[name]) for name in names}))
                each = each.f_back
            events[threading.current_thread().name].append(Event(frame.f_lineno, stack))
        return trace

    old = sys.gettrace()
    threading.settrace(trace)
    sys.settrace(trace)
    try:
        run()
    finally:
        sys.settrace(old)
        threading.settrace(None)
    return events


def lines_reported_again(file):
    """Those that Python comes back to within one run of their statement."""
    lines = set()
    for node in ast.walk(ast.parse(Path(file).read_text())):
        if isinstance(node, (ast.With, ast.AsyncWith)):
            lines.update(range(node.lineno, node.body[0].lineno))
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)) and node.decorator_list:
            lines.update(range(node.decorator_list[0].lineno, node.lineno + 1))
        elif isinstance(node, ast.expr) and (node.lineno < node.end_lineno or isinstance(node, _REPORTED_AGAIN)):
            lines.update(range(node.lineno, node.end_lineno + 1))
    return lines


def assert_same(events, cursor, file):
    """Each moment is one of the oracle's events, in order, and only the repeats are left out."""
    recording = cursor.recording
    repeated = lines_reported_again(file)
    pending = {thread: collections.deque(each) for thread, each in events.items()}
    for moment, line in enumerate(recording.lines):
        stack = [each for each in cursor.stack(moment) if each.frame.function not in _INNER_CODE]
        if line.is_pass or recording.frame_at(moment).function in _INNER_CODE:
            continue
        shown = [(each.frame.function, cursor.values.variables(each.frame.variables, moment)) for each in stack]
        queue = pending[recording.entries[line.entry].thread]
        skipped = None
        while True:
            assert queue, f"line {line.line} did not run so: {skipped}"
            event = queue.popleft()
            difference = _difference(event, line.line, shown)
            if not difference:
                break
            skipped = skipped or difference
            assert event.line in repeated, f"moment {moment}: {skipped}"
    assert all(event.line in repeated for queue in pending.values() for event in queue)


def _difference(event, line, shown):
    functions = [[function for function, _ in stack] for stack in (event.stack, shown)]
    if (event.line, functions[0]) != (line, functions[1]):
        return f"line {event.line} of {functions[0]} ran, and not line {line} of {functions[1]}"
    for (function, real), (_, trees) in zip(event.stack, shown, strict=True):
        for name in real.keys() | {name for name in trees if not name.startswith("ballast")}:
            value = real.get(name, "nothing")
            if (copy := copy_of_tree(trees.get(name, "nothing"), value)) != value:
                return f"at line {line}, {name} of {function} is {value}, and not {copy}"
    return ""
