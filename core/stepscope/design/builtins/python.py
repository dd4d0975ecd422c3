"""An executor from one of the user's Python files, under the id that a design gives it."""

import inspect
import os
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stepscope.design.yaml.textfile import missing_file
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.graph.executors import Executor, FunctionExecutor, Node, Retry
from stepscope.graph.importing import import_file
from stepscope.values.conversion import DeclaredType
from stepscope.values.schemas import did_you_mean


def from_file(
    id: str,
    file: Path,
    name: str,
    arguments: Mapping[str, Any] | None = None,
    *,
    retry: Retry | None = None,
    timeout: float | None = None,
) -> Node:
    """Make the executor class or `@executor` function `name`. Arguments are converted to their declared types."""
    if not os.path.isfile(file):
        raise StepscopeError(missing_file(file, str(file)))
    names = vars(import_file(file))
    found = names.get(name)
    node: Node
    if isinstance(found, FunctionExecutor):
        if arguments:
            raise StepscopeError(f"{name} is a function, and takes no arguments.")
        node = FunctionExecutor(found.function, id, found._stepscope.retry, found._stepscope.timeout)
    elif isinstance(found, type) and issubclass(found, Node):
        node = _construct(found, id, _converted(found, arguments or {}))
        node.id = id
    elif name in names:
        raise StepscopeError(f"{name} is neither a subclass of Executor nor a function marked with @executor.")
    else:
        raise StepscopeError(f"{file.name} has no {name}.{did_you_mean(name, names)}")
    if isinstance(node, Executor):
        options = node._stepscope
        options.retry = retry or options.retry
        options.timeout = timeout or options.timeout
    elif retry or timeout:
        raise StepscopeError(f"{name} runs no handler, so it takes no retry or timeout.")
    return node


def _converted(cls: type[Node], arguments: Mapping[str, Any]) -> dict[str, Any]:
    try:
        hints = typing.get_type_hints(cls.__init__, include_extras=True)
    except (NameError, TypeError):
        hints = {}  # such as a name that is imported only for type checkers
    converted = {}
    for name, value in arguments.items():
        try:
            converted[name] = DeclaredType(hints.get(name, Any)).convert(value)
        except ValueRefused as error:
            raise StepscopeError(f"The argument {name} does not fit. {error}") from None
    return converted


def _construct(cls: type[Node], id: str, arguments: dict[str, Any]) -> Node:
    signature = inspect.signature(cls.__init__)
    if "id" in signature.parameters:
        arguments["id"] = id
    try:
        signature.bind(None, **arguments)
    except TypeError as error:
        raise StepscopeError(f"{cls.__name__} cannot be made: {error}.") from None
    try:
        return cls(**arguments)
    except TypeError as error:
        # Only trying tells whether a constructor expects the id among the **options that it passes on.
        if "id" in arguments or "required positional argument: 'id'" not in str(error):
            raise
    return cls(id=id, **arguments)
