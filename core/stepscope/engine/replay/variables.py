"""The variables of a workflow of our own engine."""

from collections.abc import Iterator
from typing import Any

from stepscope.engine.executor_set import ExecutorSet
from stepscope.graph.edges import DirectEdge, FanOutEdge, SwitchEdge
from stepscope.graph.executors import Executor, FunctionExecutor
from stepscope.graph.object_fingerprints import fields_of
from stepscope.graph.program import Program
from stepscope.runtime.audit.variables import Variables


def objects_of(program: Program) -> dict[str, Executor]:
    return {path: node for path, node in program.executors.items() if not isinstance(node, FunctionExecutor)}


def _code_of(program: Program) -> Iterator[Any]:
    for node in program.executors.values():
        yield node.function if isinstance(node, FunctionExecutor) else type(node)
    for graph in program.graphs.values():
        yield from (each.reducer for each in graph.shared.values())
        for edge in graph.edges:
            tests: list[Any] = []
            if isinstance(edge, DirectEdge):
                tests = [edge.condition]
            elif isinstance(edge, FanOutEdge):
                tests = [edge.select]
            elif isinstance(edge, SwitchEdge):
                tests = [test for test, _ in edge.cases]
            yield from (test.function for test in tests if test)


class NativeVariables(Variables):
    """The Variables of our own engine, which include the shared keys that are not checkpointed."""

    def __init__(self, executor_set: ExecutorSet) -> None:
        program = executor_set.program
        super().__init__(program.codec, objects_of(program), _code_of(program))
        self._executor_set = executor_set
        for group in program.graphs:
            self._add("shared", group, self._unsaved, group, self._set_unsaved)

    def _unsaved(self, group: str) -> dict[str, Any]:
        return self._executor_set.unsaved[group]

    def _set_unsaved(self, group: str, key: str, value: Any) -> None:
        self._unsaved(group)[key] = value

    def attributes_of(self, executor: Executor) -> dict[str, Any]:
        ours = ("_stepscope", *executor.checkpointed)
        return {name: value for name, value in fields_of(executor).items() if name not in ours}
