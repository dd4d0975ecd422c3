"""What a handler can do, through its `ctx`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, MutableMapping
from datetime import datetime
from functools import partial
from typing import Any, Generic
from uuid import UUID

from typing_extensions import TypeVar

Sent = TypeVar("Sent", default=Any)
Output = TypeVar("Output", default=Any)
F = TypeVar("F", bound=Callable[..., Any])

_REVISABLE = "__stepscope_revisable__"


def revisable(fn: F) -> F:
    """Mark an effect's function as harmless to call with other arguments on another branch, so nobody is asked."""
    setattr(fn, _REVISABLE, True)
    return fn


def is_revisable(fn: Any) -> bool:
    return getattr(fn, _REVISABLE, False) is True or (isinstance(fn, partial) and is_revisable(fn.func))


class State(MutableMapping[str, Any]):
    """The declared state of an executor, by key. Changing a stored value in place counts as a write."""

    @abstractmethod
    def append(self, key: str, item: Any) -> None:
        """Add a copy of `item` to the list under `key`, made if need be, at a cost that does not grow with the list."""


class SharedState(State):
    """The state that all executors of one workflow see: its writer at once, the others from the next step."""

    @abstractmethod
    def merge(self, key: str, value: Any) -> None:
        """Combine `value` into `key` with its reducer. Many executors may do so in one step.

        The key then has a new value. Changing one that was read before the merge fails the step.
        """


class Context(ABC, Generic[Sent, Output]):
    """The `ctx` of a handler: its way to state, to other executors and to the outside world.

    `Context[int]` declares what a handler sends, and `Context[int, str]` also what it outputs.
    """

    def __class_getitem__(cls, arguments: Any) -> Any:
        """A project's older typing_extensions does not fill in the default of `Output`."""
        if cls is Context and not isinstance(arguments, tuple):
            arguments = (arguments, Any)
        return super().__class_getitem__(arguments)  # type: ignore[misc]

    @property
    @abstractmethod
    def state(self) -> State:
        """This executor's own state."""

    @property
    @abstractmethod
    def shared(self) -> SharedState:
        """The state shared within this executor's workflow. A sub-workflow has its own."""

    @property
    @abstractmethod
    def step(self) -> int:
        """The number of the running superstep."""

    @property
    @abstractmethod
    def request(self) -> Any:
        """For a message that is a person's answer, what they were asked; otherwise None."""

    @abstractmethod
    def send(self, message: Sent) -> None:
        """Send a copy of `message` along this executor's edges when the step commits."""

    @abstractmethod
    def output(self, data: Output) -> None:
        """Add to the workflow's outputs when the step commits."""

    @abstractmethod
    def emit(self, name: str, data: Any = None) -> None:
        """Put a CustomEvent on the event stream now, and keep it with the step."""

    @abstractmethod
    def stream(self, text: str) -> None:
        """Put a piece of text on the event stream now, and keep it with the step."""

    @abstractmethod
    def effect(self, name: str, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, Any]:
        """Call `fn` once, however often the step runs. A parameter `idempotency_key` of it gets a stable key."""

    @abstractmethod
    def read(
        self, name: str, fn: Callable[..., Any], /, *args: Any, max_age: float | None = None, **kwargs: Any
    ) -> Coroutine[Any, Any, Any]:
        """Call `fn`, which is safe to repeat, unless this history has a result younger than `max_age` seconds."""

    @abstractmethod
    def cached(
        self, name: str, fn: Callable[..., Any], /, *args: Any, max_age: float | None = None, **kwargs: Any
    ) -> Coroutine[Any, Any, Any]:
        """A read whose result all the runs in the store share."""

    @abstractmethod
    def now(self) -> datetime:
        """The time in UTC, the same whenever this step runs again."""

    @abstractmethod
    def random(self) -> float:
        """A random number from 0 up to 1, the same whenever this step runs again."""

    @abstractmethod
    def uuid(self) -> UUID:
        """A random id, the same whenever this step runs again."""

    @property
    @abstractmethod
    def history(self) -> str:
        """The id of this run's history tree, which the runs that are rehydrated from it share."""

    @abstractmethod
    def effect_keys(self, name: str) -> list[str]:
        """The idempotency keys of this branch's effects called `name`. Other executors' count from the next step."""

    @abstractmethod
    def put_content(self, data: bytes | str) -> str:
        """Store a large text or a file once, outside the checkpoints. Returns its id."""

    @abstractmethod
    def get_content(self, id: str) -> bytes | str:
        """What `put_content` stored in this history."""
