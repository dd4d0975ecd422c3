"""The Context that one attempt of a handler, or one hook, is given."""

import random
import threading
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from msgspec import UNSET

from stepscope.engine.shared_state import SharedView
from stepscope.engine.shown_values import show_new_items, shown_state
from stepscope.engine.state import OwnState, TrackedState
from stepscope.errors import StepscopeError
from stepscope.graph.context import Context
from stepscope.graph.handlers import Handler
from stepscope.runtime.calls.caller import Caller
from stepscope.runtime.events import CustomEvent, Event, TextStreamed
from stepscope.runtime.lines.variables.inspecting import show_parts
from stepscope.runtime.notes import NoteCollector
from stepscope.values.annotations import label, matches
from stepscope.values.changes import Change
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree

_making_caller = threading.Lock()
"""A handler's threads may make their first calls at the same time."""


class CallContext(Context):
    """The Context of one attempt of a handler, or of one hook. It collects what that sends, outputs and writes."""

    _shown: dict[str, Any] | None = None

    def __init__(
        self, path: str, step: int, codec: Codec, state: Callable[[str], OwnState], shared: Callable[[], SharedView]
    ) -> None:
        self.path = path
        self._make_state = state
        self._state: OwnState | None = None
        self.sends: list[Tree] = []
        self.outputs: list[Tree] = []
        self._step = step
        self._codec = codec
        self._make_shared = shared
        self._shared: SharedView | None = None
        self._is_open = True
        self._handler: Handler | None = None
        self._request: Tree = UNSET
        self.caller: Caller | None = None
        """Made by the handler's first recorded call."""

    def begin_handling(
        self,
        handler: Handler,
        request: Tree,
        collector: NoteCollector,
        emit: Callable[[Event], None],
        make_caller: Callable[[], Caller],
    ) -> None:
        self._handler = handler
        self._request = request
        self._collector = collector
        self._emit = emit
        self._make_caller = make_caller

    @property
    def own_state(self) -> OwnState:
        if self._state is None:
            self._state = self._make_state(self.path)
        return self._state

    def shown_parts(self) -> dict[str, Any]:
        """What it shows among a handler's variables. Making a view only notes where the stored trees are."""
        if self._shown is None:
            shared = self._make_shared() if self._shared is None else self._shared
            self._shown = {"state": self.own_state, "shared": shared, "sent": [], "outputs": []}
        if self._shared is not None:
            self._shown["shared"] = self._shared
        show_new_items(self._shown["sent"], self.sends)
        show_new_items(self._shown["outputs"], self.outputs)
        return self._shown

    def take_writes(self) -> list[Change]:
        return [] if self._state is None else self._state.take_writes()

    def end_handling(self) -> None:
        self._handler = None

    def close(self) -> None:
        self._is_open = False
        for view in (self._state, self._shared):
            if view is not None:
                view.is_open = False

    def _check_open(self) -> None:
        if not self._is_open:
            raise StepscopeError(
                f"This context of {self.path} is closed: its handler ended, timed out or was cancelled."
            )

    def _require_handler(self) -> Handler:
        if self._handler is None or not self._is_open:
            self._check_open()
            raise StepscopeError(f"A checkpoint hook of {self.path} can use state, but cannot send, output or call.")
        return self._handler

    @property
    def state(self) -> OwnState:
        self._check_open()
        return self.own_state

    @property
    def shared(self) -> SharedView:
        self._check_open()
        if self._shared is None:
            self._shared = self._make_shared()
            self._shared.is_open = True  # one view serves all of an executor's calls in a step
        return self._shared

    @property
    def step(self) -> int:
        return self._step

    @property
    def request(self) -> Any:
        if self._request is UNSET:
            return None
        return self._codec.decode(self._request)

    def _encode_declared(self, value: Any, annotation: Any, verb: str) -> Tree:
        tree = self._codec.encode(value, f"What {self.path} {verb}")
        if annotation is not type(value) and not matches(value, annotation):
            raise StepscopeError(
                f"{self.path} {verb} a {type(value).__name__}, but its Context declares {label(annotation)}."
            )
        return tree

    def send(self, message: Any) -> None:
        self.sends.append(self._encode_declared(message, self._require_handler().sends, "sends"))

    def output(self, data: Any) -> None:
        self.outputs.append(self._encode_declared(data, self._require_handler().outputs, "outputs"))

    def emit(self, name: str, data: Any = None) -> None:
        self._require_handler()
        if not isinstance(name, str) or not name:
            raise StepscopeError(f'An event needs a name, as in ctx.emit("progress", data), not {name!r}.')
        tree = self._codec.encode(data, f"The event {name!r} of {self.path}", is_restored=False)
        self._collector.add("event", name, tree)
        self._emit(CustomEvent(self.path, name, self._codec.decode(tree)))

    def stream(self, text: str) -> None:
        self._require_handler()
        if not isinstance(text, str):
            raise StepscopeError(f"ctx.stream takes text, not a {type(text).__name__}.")
        self._collector.add("stream", text)
        self._emit(TextStreamed(self.path, text))

    def require_caller(self) -> Caller:
        self._require_handler()
        with _making_caller:
            if self.caller is None:
                self.caller = self._make_caller()
        return self.caller

    def effect(self, name: str, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, Any]:
        return self.require_caller().call("effect", name, fn, args, kwargs)

    def read(
        self, name: str, fn: Callable[..., Any], /, *args: Any, max_age: float | None = None, **kwargs: Any
    ) -> Coroutine[Any, Any, Any]:
        return self.require_caller().call("read", name, fn, args, kwargs, max_age)

    def cached(
        self, name: str, fn: Callable[..., Any], /, *args: Any, max_age: float | None = None, **kwargs: Any
    ) -> Coroutine[Any, Any, Any]:
        return self.require_caller().call("cached", name, fn, args, kwargs, max_age)

    def now(self) -> datetime:
        return self.require_caller().value("ctx.now", lambda: datetime.now(UTC))

    def random(self) -> float:
        return self.require_caller().value("ctx.random", random.SystemRandom().random)

    def uuid(self) -> UUID:
        return self.require_caller().value("ctx.uuid", uuid4)

    @property
    def history(self) -> str:
        return self.require_caller().history

    def effect_keys(self, name: str) -> list[str]:
        return self.require_caller().effect_keys(name)

    def put_content(self, data: bytes | str) -> str:
        return self.require_caller().put_content(data)

    def get_content(self, id: str) -> bytes | str:
        return self.require_caller().get_content(id)


show_parts(CallContext, CallContext.shown_parts, name="Context")
show_parts(TrackedState, shown_state, "dict", name="dict")
