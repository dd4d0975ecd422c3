"""Executors: the nodes that run users' code."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, overload

from stepscope.errors import StepscopeError
from stepscope.graph.context import Context
from stepscope.graph.handlers import Handler, handler, marked_methods, read_handler
from stepscope.graph.names import id_fault
from stepscope.values.tree import TAG, Tree


def check_id(id: object) -> None:
    if not isinstance(id, str) or id == TAG:
        raise StepscopeError(f"{id!r} cannot be an id: it must be printable text without a slash, and not $.")
    if fault := id_fault(id):
        raise StepscopeError(f"{id!r} cannot be an id: {fault}. It must be printable text without a slash.")


class Node:
    """A node of a workflow: anything that edges connect."""

    id: str

    def __init__(self, id: str) -> None:
        check_id(id)
        self.id = str.__str__(id)  # a member of a StrEnum becomes its text

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {getattr(self, 'id', '?')}>"


@dataclass(frozen=True)
class Retry:
    """A retry policy for an executor's handlers.

    A handler is tried up to `attempts` times in all. The first wait is `delay`, and each later one is `backoff` times
    longer.
    """

    attempts: int = 3
    delay: float = 0.5
    backoff: float = 2.0
    max_delay: float = 60.0
    on: type[Exception] | tuple[type[Exception], ...] = Exception

    def __post_init__(self) -> None:
        minimums = ((self.attempts, 1), (self.delay, 0), (self.backoff, 1), (self.max_delay, 0))
        if not all(isinstance(number, (int, float)) and number >= bound for number, bound in minimums):
            raise StepscopeError(f"{self} needs attempts >= 1, delays >= 0 and backoff >= 1.")
        kinds = self.on if isinstance(self.on, tuple) else (self.on,)
        if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds):
            raise StepscopeError(f"Retry's on must be an exception class or a tuple of them, not {self.on!r}.")


@dataclass
class ExecutorMetadata:
    """The engine's data about one executor object, kept apart from the user's attributes."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    retry: Retry | None = None
    timeout: float | None = None
    first_attributes: set[str] = field(default_factory=set)
    initial_state: dict[str, Tree] | None = None
    """None until the object first joins a run."""
    closed: bool = False
    used_by: Any = None
    """The ExecutorSet of the run that uses this object, if there is one."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "ExecutorMetadata":
        """A copied executor belongs to no run."""
        return ExecutorMetadata(*copy.deepcopy((self.args, self.kwargs), memo), self.retry, self.timeout)


class Executor(Node):
    """A node with `@handler` methods.

    State is declared in `ctx.state`, in `checkpointed`, or with the two hooks. `timeout` is in seconds
    and applies to each attempt.
    """

    checkpointed: ClassVar[tuple[str, ...]] = ()
    state_version: ClassVar[int] = 1

    _stepscope: ExecutorMetadata

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        instance = super().__new__(cls)
        object.__setattr__(instance, "_stepscope", ExecutorMetadata(args, kwargs))
        return instance

    def __init__(self, id: str, *, retry: Retry | None = None, timeout: float | None = None) -> None:
        super().__init__(id)
        if retry is not None and not isinstance(retry, Retry):
            raise StepscopeError(f"The retry of {id} must be a Retry, such as Retry(attempts=3).")
        if timeout is not None and not (isinstance(timeout, (int, float)) and timeout > 0):
            raise StepscopeError(f"The timeout of {id} must be a positive number of seconds.")
        self._stepscope.retry = retry
        self._stepscope.timeout = timeout

    def __copy__(self) -> Self:
        metadata = self._stepscope
        duplicate = object.__new__(type(self))
        vars(duplicate).update(
            vars(self), _stepscope=ExecutorMetadata(metadata.args, metadata.kwargs, metadata.retry, metadata.timeout)
        )
        return duplicate

    async def on_checkpointing(self, ctx: Context) -> None:
        """Write into `ctx.state` what must survive. Called at step 0 and after each handler."""

    async def on_checkpoint_restored(self, ctx: Context) -> None:
        """Read back from `ctx.state`. Called on restore, rehydrate and resume, and before a retry."""

    async def on_close(self) -> None:
        """Release clients and files. Called once when the run closes."""

    def migrate_state(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Return `state`, stored under an older `state_version`, in the current shape."""
        raise StepscopeError(f"{type(self).__name__} has no migrate_state method")

    def reset(self) -> None:
        """Start again as constructed. Called on executors with neither `checkpointed` nor hooks."""
        metadata = self._stepscope
        for name in vars(self).keys() - metadata.first_attributes:
            delattr(self, name)
        type(self).__init__(self, *metadata.args, **metadata.kwargs)


class FunctionExecutor(Executor):
    """A function as an executor. It keeps nothing itself, so many workflows may share it."""

    def __init__(self, function: Callable[..., Any], id: str, retry: Retry | None, timeout: float | None) -> None:
        super().__init__(id, retry=retry, timeout=timeout)
        self.function = function
        self.__doc__ = function.__doc__


@overload
def executor(function: Callable[..., Any], /) -> Executor: ...
@overload
def executor(
    *, id: str | None = None, retry: Retry | None = None, timeout: float | None = None
) -> Callable[[Callable[..., Any]], Executor]: ...
def executor(
    function: Callable[..., Any] | None = None,
    /,
    *,
    id: str | None = None,
    retry: Retry | None = None,
    timeout: float | None = None,
) -> Any:
    """Make an executor of a function `(message, ctx)`. Its id is the function's name unless given."""

    def make(function: Callable[..., Any]) -> Executor:
        if not callable(function) or not hasattr(function, "__code__"):
            raise StepscopeError('@executor goes on a function; to name it, write @executor(id="name").')
        if not hasattr(function, "__self__"):  # a bound method takes no attributes, so it cannot be marked
            handler(function)
        executor_id = function.__name__ if id is None else id
        return FunctionExecutor(function, executor_id, retry, timeout)

    if function is None:
        return make
    return make(function)


def handlers_of(node: Executor) -> list[Handler]:
    if isinstance(node, FunctionExecutor):
        return [read_handler(node.function, node.id)]
    return [read_handler(getattr(node, name), node.id) for name in marked_methods(type(node))]


def overrides(node: Executor, method: str) -> bool:
    return getattr(type(node), method) is not getattr(Executor, method)


def declares_attributes(node: Executor) -> bool:
    """Whether some of the object's own attributes reach its checkpoints."""
    return bool(node.checkpointed) or overrides(node, "on_checkpointing") or overrides(node, "on_checkpoint_restored")
