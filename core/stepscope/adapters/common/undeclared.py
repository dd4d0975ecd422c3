"""Notices the variables that a node changes, but that its framework will not restore."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from stepscope.adapters.common.snapshot import NodeCall
from stepscope.graph.object_fingerprints import LibraryTypes, ObjectFingerprint, is_named_a_cache
from stepscope.graph.reached_variables import ReachedVariable, variables_reached
from stepscope.history.findings import UNDECLARED
from stepscope.runtime.notes import NoteCollector


class VariableWatch:
    """The check of one FrameworkExecution for state that is in no checkpoint. Each variable is reported once."""

    def __init__(self, framework: str, warn: Callable[[str], None], types: LibraryTypes, fix: str) -> None:
        """`fix` says where the framework wants state, as in "keep it in the graph's state"."""
        self._framework = framework
        self._warn = warn
        self._types = types
        self._fix = fix
        self._reached: dict[str, tuple[Any, list[ReachedVariable]]] = {}
        """By node: its code, and what that reaches."""
        self._reported: set[tuple[int, str]] = set()
        self._reporting = threading.Lock()

    def is_restored(self, path: str, variable: ReachedVariable) -> bool:
        return False

    def fix_for(self, variable: ReachedVariable) -> tuple[str, str]:
        """A few words for the node, and a sentence."""
        return self._fix, f"{self._fix[0].upper()}{self._fix[1:]}."

    def fingerprint(self, value: Any) -> ObjectFingerprint:
        return ObjectFingerprint(value, self._types)

    def _variables_of(self, node_call: NodeCall) -> list[ReachedVariable]:
        path = node_call.executor
        if path not in self._reached or self._reached[path][0] is not node_call.code:
            found = [each for each in variables_reached(node_call.code) if not is_named_a_cache(each.name)]
            self._reached[path] = node_call.code, found
        return [each for each in self._reached[path][1] if each.key not in self._reported]

    @contextlib.contextmanager
    def watching(self, node_call: NodeCall, collector: NoteCollector) -> Iterator[None]:
        """Around a node's code."""
        before = [(each, self.fingerprint(each.read()).summary) for each in self._variables_of(node_call)]
        try:
            yield
        finally:
            for variable, summary in before:
                after = self.fingerprint(variable.read())
                if after.summary != summary and (after.is_data or not after.has_resources):
                    self._note_change(node_call.executor, variable, collector)

    def _note_change(self, path: str, variable: ReachedVariable, collector: NoteCollector) -> None:
        with self._reporting:
            if variable.key in self._reported:
                return
            self._reported.add(variable.key)
            if not self.is_restored(path, variable):
                self.report(path, variable, collector)

    def report(self, path: str, variable: ReachedVariable, collector: NoteCollector) -> None:
        change = f"{path} changes the {variable.kind} {variable.name}"
        if variable.kind == "attribute":
            change = f"{path}.{variable.name} changes"
        hint, advice = self.fix_for(variable)
        text = f"{change}, but {self._framework} will not restore it. {advice}"
        collector.add(UNDECLARED, text, {"attribute": variable.name, "hint": hint})
        self._warn(text)
