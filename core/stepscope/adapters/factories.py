"""Finds and calls the functions that make another framework's workflows. This runs the user's code."""

import asyncio
import contextlib
import contextvars
import copy
import inspect
from collections.abc import Mapping
from typing import Any

from stepscope.adapters.loading_thread import LoadingThread
from stepscope.adapters.registry import FRAMEWORKS, framework_of
from stepscope.errors import StepscopeError
from stepscope.graph.signatures import is_required, signature_of, words_in

_WORKFLOW_TYPES = {name for framework in FRAMEWORKS for name in framework.workflow_types}
_BUILDER_SUFFIXES = tuple(name for framework in FRAMEWORKS for name in framework.builder_suffixes)
_CONFIG_TYPES = {name for framework in FRAMEWORKS for name in framework.config_types}


def factories_in(namespace: Mapping[str, Any]) -> list[str]:
    """The names of a module's factories, without those that only serve another."""
    found = {}
    for name, item in namespace.items():
        if inspect.isfunction(item) or hasattr(type(item), "cache_info"):
            function = inspect.unwrap(item)
            if name != "main" and getattr(function, "__globals__", None) is namespace and _makes_a_workflow(function):
                found[name] = function
    used = {name for own, each in found.items() for name in each.__code__.co_names if name != own} - {"build"}
    return [name for name in found if name not in used]


def _makes_a_workflow(function: Any) -> bool:
    signature = signature_of(function)
    if _unknown_parameters(signature):
        return False
    is_declared = not _WORKFLOW_TYPES.isdisjoint(words_in(signature.return_annotation))
    return is_declared or any(name.endswith(_BUILDER_SUFFIXES) for name in function.__code__.co_names)


def _gets_config(parameter: inspect.Parameter) -> bool:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return False
    if not _CONFIG_TYPES.isdisjoint(words_in(parameter.annotation)):
        return True
    return parameter.name == "config" and is_required(parameter)


def _unknown_parameters(signature: inspect.Signature) -> list[str]:
    return [each.name for each in signature.parameters.values() if is_required(each) and not _gets_config(each)]


def is_factory(found: Any) -> bool:
    return framework_of(found) is None and callable(found) and not isinstance(found, type)


def takes_config(factory: Any) -> bool:
    return any(map(_gets_config, signature_of(factory).parameters.values()))


async def call_factory(
    found: Any, name: str, config: dict[str, Any], thread: LoadingThread, resources: contextlib.AsyncExitStack
) -> Any:
    """A factory may be async or a context manager, and may take the run's config."""
    signature = signature_of(found)
    if unknown := _unknown_parameters(signature):
        raise StepscopeError(f"{name} needs the arguments {', '.join(unknown)}. Name a function that needs none.")
    arguments = signature.bind_partial()
    for parameter in filter(_gets_config, signature.parameters.values()):
        arguments.arguments[parameter.name] = copy.deepcopy(config)
    result = thread.call(lambda: found(*arguments.args, **arguments.kwargs))
    if inspect.isawaitable(result):
        result = await result
    if isinstance(result, contextlib.AbstractContextManager) and thread.for_running:
        stack = contextlib.ExitStack()
        entered = thread.call(lambda: stack.enter_context(result))
        resources.push_async_callback(thread.call_later, stack.close)
        return entered
    if isinstance(result, (contextlib.AbstractAsyncContextManager, contextlib.AbstractContextManager)):
        held = _HeldContextManager(result)
        resources.push_async_callback(held.exit)
        return await held.enter()
    return result


class _HeldContextManager:
    """A context manager that a task of its own enters, holds and exits.

    A workflow is loaded and closed by different tasks. But a task group, such as an MCP client has, must be exited by
    the task that entered it, and a context variable can be reset only where it was set.
    """

    def __init__(self, manager: Any) -> None:
        self._entered: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._released = asyncio.Event()
        self._context = contextvars.copy_context()
        self._task = asyncio.create_task(self._hold(manager), context=self._context)

    async def _hold(self, manager: Any) -> BaseException | None:
        """Returns what was raised, since a SystemExit that left a task would stop the event loop."""
        try:
            async with contextlib.AsyncExitStack() as stack:
                if isinstance(manager, contextlib.AbstractAsyncContextManager):
                    self._entered.set_result(await stack.enter_async_context(manager))
                else:
                    self._entered.set_result(stack.enter_context(manager))
                await self._released.wait()
        except (Exception, SystemExit) as error:
            return error
        return None

    async def enter(self) -> Any:
        """The context variables that entering set are set for the caller too, as in a `with` statement."""
        await asyncio.wait([self._entered, self._task], return_when=asyncio.FIRST_COMPLETED)
        if not self._entered.done():
            raise self._task.result() or StepscopeError("its factory gave nothing.")
        for variable, value in self._context.items():
            variable.set(value)
        return self._entered.result()

    async def exit(self) -> None:
        if not self._entered.done():  # entering failed, or the load was cancelled
            self._task.cancel()
            await asyncio.wait([self._task])
            return
        self._released.set()
        if error := await self._task:
            raise error
