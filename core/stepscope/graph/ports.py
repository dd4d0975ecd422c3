"""The node where a workflow waits for a person."""

from typing import Any

from stepscope.graph.executors import Node
from stepscope.values.conversion import DeclaredType


class RequestPort(Node):
    """A node that turns each message of type `request` into an open request, and sends on the `response` to it."""

    def __init__(self, id: str, *, request: Any = Any, response: Any = Any) -> None:
        super().__init__(id)
        self.request = request
        self.response = response
        self._answers = DeclaredType(response)


def answer_type(port: RequestPort) -> DeclaredType:
    return port._answers
