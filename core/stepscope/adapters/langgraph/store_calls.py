"""Notes what nodes read and write in a long-term store of the user's own, and tools in any.

Importing this wraps the methods of LangGraph's base classes, so the user's store keeps its type and its behaviour.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from langgraph.store.base import BaseStore
from langgraph.store.base.batch import AsyncBatchedBaseStore

from stepscope.adapters.common.execution import current_call
from stepscope.adapters.langgraph.calls.running import running_tools
from stepscope.adapters.langgraph.logged_store import LoggedStore
from stepscope.adapters.langgraph.project_store import ProjectStore
from stepscope.adapters.langgraph.store_logs import has_gone_back
from stepscope.history.items import SECTION, STORE_CALL, own_store_warning

_VERBS = ("get", "put", "delete", "search")


def _described(verb: str, given: dict[str, Any], result: Any) -> dict[str, Any]:
    if verb == "search":
        found = [{"key": item.key, "value": item.value} for item in result]
        return {"namespace": list(given["namespace_prefix"]), "key": given.get("query") or "", "value": found}
    value = given.get("value")
    if verb == "get" and result is not None:
        value = result.value
    return {"namespace": list(given["namespace"]), "key": str(given["key"]), "value": value}


def _note(verb: str, call: inspect.BoundArguments, result: Any) -> None:
    inside = current_call.get()
    store = call.arguments["self"]
    for tool in running_tools():
        tool.store_use.note(verb, call.arguments)
    if inside is None or isinstance(store, (LoggedStore, ProjectStore)):
        return
    execution, _ = inside
    with execution.storing():
        data = execution.codec.encode(_described(verb, call.arguments, result), is_restored=False)
        execution.report_output("event", STORE_CALL + verb, data)
        # The graph need not have been compiled with it: a node may use any store.
        about = execution.snapshot.about
        execution.snapshot.about = about | {SECTION: {"own": type(store).__name__} | about.get(SECTION, {})}
        if has_gone_back(execution.run):
            execution.warn(own_store_warning(type(store).__name__))


def _observed(verb: str, method: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        _note(verb, signature.bind(*args, **kwargs), result)
        return result

    @functools.wraps(method)
    async def await_call(*args: Any, **kwargs: Any) -> Any:
        result = await method(*args, **kwargs)
        _note(verb, signature.bind(*args, **kwargs), result)
        return result

    return await_call if inspect.iscoroutinefunction(method) else call


def _install() -> None:
    for verb in _VERBS:
        # The synchronous methods of AsyncBatchedBaseStore call its asynchronous ones.
        for cls, name in ((BaseStore, verb), (BaseStore, f"a{verb}"), (AsyncBatchedBaseStore, f"a{verb}")):
            setattr(cls, name, _observed(verb, vars(cls)[name]))


_install()
