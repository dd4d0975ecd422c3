"""The patches by which Agent Framework's calls are recorded. Outside a CallScope they change nothing.

Each module is patched while the framework is still being imported. So this one imports none of it, and the modules
that do are only imported when a call is recorded.
"""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from stepscope.adapters.agent_framework.calls import surroundings
from stepscope.adapters.agent_framework.calls.surroundings import holding, unwatched
from stepscope.adapters.agent_framework.framework import AGENT_FRAMEWORK
from stepscope.runtime.calls.intercepted import note_agent_run
from stepscope.runtime.calls.making_lines import making_line, note_making
from stepscope.runtime.calls.scope import agents_line, current_scope

_IS_PATCHED = "_is_patched_by_stepscope"


def install(module: ModuleType) -> None:
    """A version that is too old to be debugged may still serve a handler of another engine, unpatched."""
    if not AGENT_FRAMEWORK.is_too_old:
        _INSTALLERS[module.__name__.rpartition(".")[2]](module)


def _patch(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Within a scope, `hook` is called in place of the function, and gets that first. Some versions lack a name."""
    original = getattr(owner, name, None)
    if not inspect.isfunction(original) or getattr(original, _IS_PATCHED, None) is original:
        return

    def call(*args: Any, **kwargs: Any) -> Any:
        if current_scope() is None:
            return original(*args, **kwargs)
        return hook(original, *args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    patched = functools.wraps(original)(call_async if inspect.iscoroutinefunction(original) else call)
    setattr(patched, _IS_PATCHED, patched)  # not just True, which a user's decorator would copy
    setattr(owner, name, patched)


def _after_creation(cls: Any, note: Callable[[Any], None]) -> None:
    create = cls.__init__

    @functools.wraps(create)
    def create_and_note(instance: Any, /, *args: Any, **keywords: Any) -> None:
        create(instance, *args, **keywords)
        note(instance)

    cls.__init__ = create_and_note


def _patch_subclasses(base: Any, name: str, hook: Callable[..., Any]) -> None:
    """For an abstract method, in the subclasses that there are and in those to come."""

    def patch_with_descendants(cls: Any) -> None:
        method = inspect.getattr_static(cls, name, None)
        if inspect.isfunction(method) and not getattr(method, "__isabstractmethod__", False):
            _patch(cls, name, hook)
        for subclass in cls.__subclasses__():
            patch_with_descendants(subclass)

    def init_subclass(cls: type, /, **keywords: Any) -> None:
        super(base, cls).__init_subclass__(**keywords)
        patch_with_descendants(cls)

    base.__init_subclass__ = classmethod(init_subclass)
    patch_with_descendants(base)


# Models


def _install_clients(module: Any) -> None:
    _patch_subclasses(module.BaseChatClient, "_inner_get_response", _get_response)
    _patch_subclasses(module.BaseEmbeddingClient, "get_embeddings", _get_embeddings)


def _get_response(original: Any, client: Any, /, *args: Any, **keywords: Any) -> Any:
    from stepscope.adapters.agent_framework.calls.chat_clients import recorded_response

    return recorded_response(client, functools.partial(original, client, *args, **keywords))


async def _get_embeddings(original: Any, client: Any, /, *args: Any, **keywords: Any) -> Any:
    from stepscope.adapters.agent_framework.calls.embeddings import recorded_embeddings

    if len(args) + ("values" in keywords) != 1:  # a subclass with a signature of its own
        return await original(client, *args, **keywords)
    values = args[0] if args else keywords.pop("values")
    return await recorded_embeddings(client, functools.partial(original, client, **keywords), values)


# Tools


def _install_tools(module: Any) -> None:
    _patch(module, "_auto_invoke_function", _invoke_for_agent)
    _patch(module.FunctionTool, "invoke", _invoke)
    _patch(module.FunctionTool, "_invoke_function", _call_function)


async def _invoke_for_agent(original: Any, /, *args: Any, **keywords: Any) -> Any:
    with holding(surroundings.session, keywords.get("invocation_session")):
        return await original(*args, **keywords)


async def _invoke(original: Any, /, *args: Any, **keywords: Any) -> Any:
    with holding(surroundings.skips_parsing, bool(keywords.get("skip_parsing"))):
        return await original(*args, **keywords)


async def _call_function(original: Any, tool: Any, keywords: Any) -> Any:
    """This comes after the checks of the arguments and of their approval, and before the result is parsed."""
    from stepscope.adapters.agent_framework.calls.tools import ToolCall

    return await ToolCall(tool, keywords, tool._context_parameter_name).run(lambda: original(tool, keywords))


def _install_middleware(module: Any) -> None:
    _patch(module.FunctionInvocationContext, "add_tools", _steer)
    _patch(module.FunctionInvocationContext, "remove_tools", _steer)


def _install_handoffs(module: Any) -> None:
    _patch(getattr(module, "_AutoHandoffMiddleware", None), "process", _hand_off)
    _keep_lines_of_clones(getattr(module, "HandoffAgentExecutor", None))


def _keep_lines_of_clones(executor_class: Any) -> None:
    """A handoff runs a copy of each agent."""
    clone = getattr(executor_class, "_clone_chat_agent", None)
    if clone is None:
        return

    @functools.wraps(clone)
    def clone_and_note(executor: Any, agent: Any, /, *args: Any, **keywords: Any) -> Any:
        copy = clone(executor, agent, *args, **keywords)
        note_making(copy, making_line(agent))
        return copy

    executor_class._clone_chat_agent = clone_and_note


async def _hand_off(original: Any, middleware: Any, context: Any, call_next: Any) -> None:
    from stepscope.adapters.agent_framework.calls.tools import record_handoff

    if context.function.name in getattr(middleware, "_handoff_functions", ()):
        await record_handoff(context, lambda: original(middleware, context, call_next))
    else:
        await original(middleware, context, call_next)


# What a tool does to the agent or workflow around it


def _steer(original: Any, /, *args: Any, **keywords: Any) -> Any:
    note_agent_run()
    return original(*args, **keywords)


def _install_agents(module: Any) -> None:
    _after_creation(module.RawAgent, note_making)
    _patch(module.RawAgent, "run", _run_agent)


def _install_executors(module: Any) -> None:
    _after_creation(module.Executor, note_making)


def _run_agent(original: Any, agent: Any, /, messages: Any = None, **keywords: Any) -> Any:
    from stepscope.adapters.agent_framework.calls.decisions import run_with_decisions

    agents_line.set(making_line(agent))  # an agent that is a node is run by no line of the user's
    return run_with_decisions(functools.partial(_steer, original, agent), agent, messages, keywords)


def _install_workflows(module: Any) -> None:
    _patch(module.Workflow, "run", _steer)


def _install_contexts(module: Any) -> None:
    _after_creation(module.WorkflowContext, _note_context)
    for name in ("send_message", "yield_output", "add_event", "request_info"):
        _patch(module.WorkflowContext, name, _act)


def _note_context(context: Any) -> None:
    if (scope := current_scope()) is not None:
        surroundings.handler_context.set((scope, context))


def _install_state(module: Any) -> None:
    _patch(module.State, "get", _read_state)
    _patch(module.State, "set", _write_state)
    _patch(module.State, "delete", _write_state)


def _install_functions(module: Any) -> None:
    _patch(module.FunctionalWorkflow, "run", _steer)
    _patch(module.RunContext, "request_info", _steer)  # the tool goes on with the answer
    _patch(module.RunContext, "add_event", _act)
    _patch(module.RunContext, "get_state", _read_state)
    _patch(module.RunContext, "set_state", _write_state)


async def _act(original: Any, context: Any, /, *args: Any, **keywords: Any) -> Any:
    with unwatched() as watchers:
        result = await original(context, *args, **keywords)
    for watcher in watchers:
        watcher.note_action(context, original.__name__, args, keywords)
    return result


def _read_state(original: Any, state: Any, /, key: str, *args: Any, **keywords: Any) -> Any:
    value = original(state, key, *args, **keywords)
    with unwatched() as watchers:
        for watcher in watchers:
            watcher.note_read(state, key, value)
    return value


def _write_state(original: Any, state: Any, /, key: str, *args: Any, **keywords: Any) -> Any:
    with unwatched() as watchers:
        for watcher in watchers:
            watcher.note_write(state, key)
    return original(state, key, *args, **keywords)


_INSTALLERS: dict[str, Callable[[Any], None]] = {
    "_clients": _install_clients,
    "_tools": _install_tools,
    "_middleware": _install_middleware,
    "_handoff": _install_handoffs,
    "_agents": _install_agents,
    "_executor": _install_executors,
    "_workflow": _install_workflows,
    "_workflow_context": _install_contexts,
    "_state": _install_state,
    "_functional": _install_functions,
}
"""By the last part of the module's name. `call_hooks` in framework.py lists the modules."""
