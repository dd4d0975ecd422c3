"""The answers that our own request ports take."""

from typing import Any

from stepscope.engine.prefill import prefill_of
from stepscope.errors import ValueRefused
from stepscope.graph.ports import RequestPort, answer_type
from stepscope.graph.program import Program
from stepscope.runtime.answers import Prefill
from stepscope.values.annotations import label, matches
from stepscope.values.schemas import Schema
from stepscope.values.tree import Tree


class PortAnswerTypes:
    """The AnswerTypes of our own engine: each RequestPort declares its `response`."""

    def __init__(self, program: Program) -> None:
        self.codec = program.codec
        self._program = program

    def _port(self, path: str) -> RequestPort:
        port = self._program.nodes[path]
        assert isinstance(port, RequestPort)
        return port

    def answer_schema(self, port: str, slot: str) -> Schema:
        return answer_type(self._port(port)).schema

    def prefill(self, port: str, request: Tree) -> Prefill:
        return prefill_of(self._port(port), request, self.codec)

    def convert_answer(self, port: str, slot: str, given: Any) -> Any:
        return answer_type(self._port(port)).convert(given)

    def check_answer(self, port: str, slot: str, value: Any) -> None:
        response = self._port(port).response
        if not matches(value, response):
            raise ValueRefused(f"{port} now takes {label(response)} as its answer.")
