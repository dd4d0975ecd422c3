"""The node where a workflow waits for a person."""

import inspect
from collections.abc import Callable
from typing import Any

from stepscope.errors import StepscopeError
from stepscope.graph.executors import Node
from stepscope.values.conversion import DeclaredType


class RequestPort(Node):
    """A node that turns each message of type `request` into an open request, and sends on the `response` to it.

    `prefill` gets the message, and returns what the form offers: a response, or a dict with some of its fields.
    """

    def __init__(
        self, id: str, *, request: Any = Any, response: Any = Any, prefill: Callable[[Any], Any] | None = None
    ) -> None:
        super().__init__(id)
        if prefill is not None and (not callable(prefill) or inspect.iscoroutinefunction(prefill)):
            raise StepscopeError(f"The prefill of {id} must be a plain function that takes the request.")
        self.request = request
        self.response = response
        self._prefill = prefill
        self._answers = DeclaredType(response)


def answer_type(port: RequestPort) -> DeclaredType:
    return port._answers


def prefill_function(port: RequestPort) -> Callable[[Any], Any] | None:
    return port._prefill
