"""Every private name that Stepscope uses of Agent Framework's `@workflow` functions, and every patch.

The patches do nothing unless the observer knows the run. To get between the framework and the user's function, they
give the framework a copy of the workflow or step. The original stays as it is, since the framework hashes its code.
"""

import copy
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, Protocol

from agent_framework import FunctionalWorkflow, FunctionalWorkflowAgent, RunContext, StepWrapper
from agent_framework._workflows import _functional
from agent_framework._workflows._functional import WorkflowInterrupted, _active_run_ctx

from stepscope.adapters.agent_framework.framework import AGENT_FRAMEWORK
from stepscope.runtime.lines.variables.inspecting import show_parts

__all__ = ["WorkflowInterrupted"]

AGENT_FRAMEWORK.require(FunctionalWorkflow, "_execute", "_run_core")

Around = Callable[[Callable[..., Awaitable[Any]], tuple[Any, ...], dict[str, Any]], Awaitable[Any]]
"""Is called in place of a function, with that function and its arguments."""

Execute = Callable[[Around | None], Awaitable[Any]]
"""The framework's part in calling a function or a step, which it does through what it is given."""

# Up to 1.13, `@workflow` gives a workflow. Since then it gives a definition, from which workflows are built.
_WORKFLOW_TYPES = (FunctionalWorkflow, getattr(_functional, "FunctionalWorkflowDefinition", FunctionalWorkflow))


def active_context() -> RunContext | None:
    """As `get_run_context`, which would warn the user that it is experimental."""
    return _active_run_ctx.get()


def is_workflow(item: Any) -> bool:
    return isinstance(item, _WORKFLOW_TYPES)


def is_definition_of(item: Any, workflow: Any) -> bool:
    is_definition = is_workflow(item) and not isinstance(item, FunctionalWorkflow)
    return is_definition and isinstance(workflow, FunctionalWorkflow) and item._func is workflow._func


def workflow_of(item: Any) -> Any:
    """What can be run, from a workflow, its definition or its agent. Otherwise None."""
    if isinstance(item, FunctionalWorkflowAgent):
        return item._workflow
    if isinstance(item, FunctionalWorkflow):
        return item
    return item.build() if is_workflow(item) else None


def function_of(workflow_or_step: Any) -> Any:
    return workflow_or_step._func


def input_name(workflow: Any) -> str | None:
    return next(iter(workflow._non_ctx_param_names), None)


def storage_of(workflow: Any) -> Any:
    return workflow._checkpoint_storage


def unused_copy(workflow: Any) -> Any:
    """It has no run in progress and no open request, even if a script is held in the middle of one."""
    unused = copy.copy(workflow)
    unused._is_running = False
    unused._last_pending_request_ids = set()
    return unused


def context_name(step: Any) -> str | None:
    """The parameter that the framework fills."""
    name: str | None = step._ctx_param_name
    return name


def replay_identity(step: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """By which the framework tells a call from others. Empty if it only counts them, as it always did before 1.20."""
    if not hasattr(step, "_get_replay_identity"):
        return ""
    identity = step._get_replay_identity(args, kwargs)
    return str(identity[1]) if identity else ""


class ContextHandle:
    """The framework's RunContext of one pass through a function."""

    def __init__(self, context: Any) -> None:
        AGENT_FRAMEWORK.require(context, "_state", "_responses", "_pending_requests", "_auto_request_info_index")
        AGENT_FRAMEWORK.require(context, "_step_cache", "_step_cache_auto_request_info_counts")
        self.context = context

    @property
    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = self.context._state
        return state

    @property
    def answers(self) -> dict[str, Any]:
        answers: dict[str, Any] = self.context._responses
        return answers

    @property
    def requests(self) -> dict[str, Any]:
        return dict(self.context._pending_requests)

    @property
    def automatic_requests(self) -> int:
        """How many requests were made without an id. The next such one is named after that."""
        return int(self.context._auto_request_info_index)

    def skip_requests(self, count: int) -> None:
        self.context._auto_request_info_index += count

    def cached_calls(self) -> list[tuple[Any, Any, int]]:
        """The key and the result of each call that the framework will not make again, and its automatic requests."""
        counts = self.context._step_cache_auto_request_info_counts
        return [(key, result, counts.get(key, 0)) for key, result in self.context._step_cache.items()]


class PassHooks(Protocol):
    """The calls that the patches make, on the workflow's event loop, during one pass through its function."""

    async def call_step(self, step: Any, args: tuple[Any, ...], kwargs: dict[str, Any], call: Execute) -> Any:
        """`call` does not call the step if the framework has the result in its own cache."""

    async def before_request(self) -> None: ...

    def answered(self, id: str) -> None: ...

    def emitted(self, event: Any) -> None: ...

    def used_state(self, key: str, *, is_write: bool) -> None: ...


class FunctionHooks(Protocol):
    """The calls by which the patches find out whether a pass is observed."""

    def called(self, workflow: Any, keywords: dict[str, Any]) -> dict[str, Any]:
        """A run begins with these keywords of `run`. Returns those to use."""

    async def execute(self, workflow: Any, context: Any, message: Any, execute: Execute) -> Any: ...

    def pass_of(self, context: Any) -> PassHooks | None: ...


def _copy_with(holder: Any, around: Around | None) -> Any:
    if around is None:
        return holder
    function = holder._func

    @wraps(function)
    async def observed(*args: Any, **kwargs: Any) -> Any:
        return await around(function, args, kwargs)

    for name in ("__defaults__", "__kwdefaults__"):  # the framework checks that they have not changed
        setattr(observed, name, getattr(function, name, None))
    changed = copy.copy(holder)
    changed._func = observed
    return changed


def install(observer: FunctionHooks) -> None:
    show_parts(RunContext, lambda context: {"shared": context._state})

    def patch(owner: Any, name: str) -> Callable[[Any], None]:
        def apply(make: Any) -> None:
            old = getattr(owner, name)
            setattr(owner, name, wraps(old)(make(old)))

        return apply

    @patch(FunctionalWorkflow, "_run_core")
    def _run_core(old: Any) -> Any:
        return lambda self, **keywords: old(self, **observer.called(self, keywords))

    @patch(FunctionalWorkflow, "_execute")
    def _execute(old: Any) -> Any:
        async def execute(self: Any, context: Any, message: Any) -> Any:
            return await observer.execute(
                self, context, message, lambda around: old(_copy_with(self, around), context, message)
            )

        return execute

    @patch(StepWrapper, "__call__")
    def _call(old: Any) -> Any:
        async def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            hooks = observer.pass_of(_active_run_ctx.get())
            if hooks is None:
                return await old(self, *args, **kwargs)
            return await hooks.call_step(
                self, args, kwargs, lambda around: old(_copy_with(self, around), *args, **kwargs)
            )

        return call

    @patch(RunContext, "request_info")
    def _request_info(old: Any) -> Any:
        async def request_info(self: Any, *args: Any, **kwargs: Any) -> Any:
            hooks = observer.pass_of(self)
            if hooks is None:
                return await old(self, *args, **kwargs)
            await hooks.before_request()
            automatic_id = f"auto::{self._auto_request_info_index}"
            answer = await old(self, *args, **kwargs)
            hooks.answered(kwargs.get("request_id") or automatic_id)
            return answer

        return request_info

    @patch(RunContext, "add_event")
    def _add_event(old: Any) -> Any:
        async def add_event(self: Any, event: Any) -> None:
            await old(self, event)
            if (hooks := observer.pass_of(self)) is not None:
                hooks.emitted(event)

        return add_event

    def watch_state(old: Any, *, is_write: bool) -> Any:
        def use(self: Any, key: str, *args: Any, **kwargs: Any) -> Any:
            if (hooks := observer.pass_of(self)) is not None:
                hooks.used_state(key, is_write=is_write)
            return old(self, key, *args, **kwargs)

        return use

    patch(RunContext, "get_state")(lambda old: watch_state(old, is_write=False))
    patch(RunContext, "set_state")(lambda old: watch_state(old, is_write=True))
