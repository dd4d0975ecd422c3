"""Records the calls of LangChain's chat models that use no HTTP client which is followed.

The methods that a model's own class defines are wrapped. Callbacks, caches and ids are the work of BaseChatModel around
these, and so are the same for a reused call.
"""

import contextlib
import functools
import inspect
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from types import ModuleType
from typing import Any

from langchain_core.outputs import ChatGenerationChunk, ChatResult

from stepscope.adapters.langgraph.calls import chat_answers
from stepscope.adapters.langgraph.calls.chat_edits import with_edit
from stepscope.adapters.langgraph.calls.chat_requests import credentials_of, name_of, request_of, without_ids
from stepscope.adapters.langgraph.calls.comparing import Comparable
from stepscope.adapters.langgraph.calls.shown import shown_tree
from stepscope.errors import ValueRefused
from stepscope.runtime.calls.hooks.response_recorder import ModelCallFailed, storable_error
from stepscope.runtime.calls.intercepted import (
    CallDescription,
    InterceptedCall,
    Objection,
    RecordedResult,
    running_call,
)
from stepscope.runtime.calls.scope import CallScope, current_scope
from stepscope.runtime.calls.tool_code import source_of, tool_fingerprint
from stepscope.runtime.options import is_under_secret_key
from stepscope.values.tree import Tree

_HTTP_PACKAGES = ("langchain_openai.", "langchain_anthropic.")
"""Their models are known to be recorded by their requests, so they are not wrapped."""
_PLUMBING = (
    *("url", "host", "client", "client_kwargs", "headers", "key_id"),
    *("callbacks", "cache", "timeout", "retries", "rate_limiter"),
)
"""How the names of settings end that have no bearing on an answer."""

_wrappers: weakref.WeakSet[Callable[..., Any]] = weakref.WeakSet()
_over_http: set[tuple[type, str]] = set()
"""Other libraries' models that turned out to be recorded by their requests, each with its model's name."""
_settings: dict[int, str] = {}
"""By a model's id, a digest of what its constructor was given. Its fields may change with each call."""
_models: weakref.WeakKeyDictionary[InterceptedCall, Any] = weakref.WeakKeyDictionary()
_code_of: Callable[[type], str] = functools.lru_cache(maxsize=32)(tool_fingerprint)


class _ModelRun:
    """One call of a chat model."""

    call: InterceptedCall
    """Once it has begun."""

    def __init__(self, scope: CallScope, method: Any, model: Any, args: Any, kwargs: dict[str, Any]) -> None:
        given = dict(zip(("messages", "stop", "run_manager"), args, strict=False)) | kwargs
        self._manager = {name: given.pop(name) for name in given.keys() & {"run_manager"}}
        self._arguments = args, kwargs
        self._given = given
        self.scope = scope
        self._codec = scope.codec
        self._method = method
        self._model = model
        self._credentials = credentials_of(model)
        self._request = self._credentials.body_without(request_of(model, given))
        self._chunks: list[ChatGenerationChunk] = []
        self._stored_chunks: list[Tree] = []
        self._refusal: ValueRefused | None = None

    def description(self) -> CallDescription:
        model = self._model
        identity = [without_ids(self._request), _settings.get(id(model), ""), _code_of(type(model))]
        return CallDescription(
            "model",
            name_of(model),
            {"request": shown_tree(self._codec, self._request), "url": ""},
            identity=shown_tree(self._codec, identity),
            api=chat_answers.API.name,
            object_to=self._object_to,
            is_provisional=True,
        )

    def _object_to(self, recorded: RecordedResult) -> Objection | None:
        try:
            if recorded.typed is None:
                self._codec.decode(self._details_of(recorded))
        except ValueRefused as error:
            return Objection(str(error))
        return None

    def _details_of(self, recorded: RecordedResult) -> Tree:
        if recorded.error is not None:
            raise recorded.error
        if "lost" in recorded.details:
            raise ValueRefused(f"The answer of {name_of(self._model)} was not kept: {recorded.details['lost']}.")
        return recorded.details

    def recorded_answer(self, recorded: RecordedResult) -> ChatResult:
        if recorded.typed is not None:
            return chat_answers.typed_answer(recorded.typed, self._request)
        return chat_answers.restored_answer(self._codec, self._details_of(recorded))

    def recorded_chunks(self, recorded: RecordedResult) -> list[ChatGenerationChunk]:
        if recorded.typed is not None:
            return chat_answers.as_chunks(self.recorded_answer(recorded))
        return chat_answers.restored_chunks(self._codec, self._details_of(recorded))

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        _models[self.call] = self._model
        with self.call.running():
            try:
                yield
            except Exception as error:
                self.call.fail(storable_error(error, self._credentials))
                raise

    def make(self) -> Any:
        """Call the model's own method."""
        if self.call.edit is None:
            args, kwargs = self._arguments
            return self._method(self._model, *args, **kwargs)
        edited = self.call.edit.request_for(self._request)
        self._model, given = with_edit(self._model, self._given, self._request, edited)
        _models[self.call] = self._model
        return self._method(self._model, given.pop("messages"), **self._manager, **given)

    def finish(self, result: ChatResult) -> ChatResult:
        if not self._is_replaced():
            try:
                details = chat_answers.stored_answer(self._codec, result)
            except ValueRefused as refusal:
                details = _lost(refusal)
            self._store(result, details)
        return result

    def add_chunk(self, chunk: ChatGenerationChunk) -> ChatGenerationChunk:
        """It is stored now, as LangChain changes it later."""
        if not self.call.is_forgotten:
            self.call.note_first_token()
            self._chunks.append(chunk)
            try:
                self._stored_chunks.append(chat_answers.stored_generation(self._codec, chunk))
            except ValueRefused as refusal:
                self._refusal = refusal
        return chunk

    def finish_stream(self) -> None:
        if self._is_replaced():
            return
        if not self._chunks:
            self.call.fail(ModelCallFailed("The stream was empty."))
            return
        details = {"chunks": self._stored_chunks} if self._refusal is None else _lost(self._refusal)
        self._store(chat_answers.joined(self._chunks), details)

    def _is_replaced(self) -> bool:
        """Whether a call within it was recorded instead."""
        is_library = not source_of(self._method).file
        if self.call.is_forgotten and is_library:
            _over_http.add((type(self._model), name_of(self._model)))
        return self.call.is_forgotten

    def _store(self, result: ChatResult, details: Tree) -> None:
        response = chat_answers.response_of(result, name_of(self._model))
        self.call.finish(shown_tree(self._codec, response), details, chat_answers.usage_of(result), response["model"])


def _lost(refusal: ValueRefused) -> Tree:
    return {"lost": str(refusal).rstrip(".")}


def _run_for(method: Any, model: Any, args: Any, kwargs: dict[str, Any]) -> _ModelRun | None:
    """None for a call to leave alone. One of a model's methods may call another."""
    scope = current_scope()
    outer = running_call.get()
    if scope is None or (outer is not None and _models.get(outer) is model):
        return None
    if (type(model), name_of(model)) in _over_http:
        return None
    return _ModelRun(scope, method, model, args, kwargs)


def _recording_generate(method: Callable[..., ChatResult]) -> Callable[..., Any]:
    def generate(model: Any, /, *args: Any, **kwargs: Any) -> ChatResult:
        run = _run_for(method, model, args, kwargs)
        if run is None:
            return method(model, *args, **kwargs)
        run.call = run.scope.begin(run.description())
        if run.call.recorded is not None:
            return run.recorded_answer(run.call.recorded)
        with run.running():
            return run.finish(run.make())

    return generate


def _recording_agenerate(method: Callable[..., Any]) -> Callable[..., Any]:
    async def generate(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = _run_for(method, model, args, kwargs)
        if run is None:
            return await method(model, *args, **kwargs)
        run.call = await run.scope.begin_async(run.description())
        if run.call.recorded is not None:
            return run.recorded_answer(run.call.recorded)
        with run.running():
            return run.finish(await run.make())

    return generate


def _recording_stream(method: Callable[..., Any]) -> Callable[..., Any]:
    def stream(model: Any, /, *args: Any, **kwargs: Any) -> Iterator[Any]:
        run = _run_for(method, model, args, kwargs)
        if run is None:
            yield from method(model, *args, **kwargs)
            return
        run.call = run.scope.begin(run.description())
        if run.call.recorded is not None:
            yield from run.recorded_chunks(run.call.recorded)
            return
        with run.running():
            chunks = iter(run.make())
        try:
            while True:
                with run.running():
                    chunk = next(chunks, None)
                if chunk is None:
                    return run.finish_stream()
                yield run.add_chunk(chunk)
        except BaseException as error:  # such as that of a reader that stops early
            run.call.fail(error)
            raise

    return stream


def _recording_astream(method: Callable[..., Any]) -> Callable[..., Any]:
    async def stream(model: Any, /, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        run = _run_for(method, model, args, kwargs)
        if run is None:
            async for chunk in method(model, *args, **kwargs):
                yield chunk
            return
        run.call = await run.scope.begin_async(run.description())
        if run.call.recorded is not None:
            for chunk in run.recorded_chunks(run.call.recorded):
                yield chunk
            return
        with run.running():
            chunks = aiter(run.make())
        try:
            while True:
                with run.running():
                    chunk = await anext(chunks, None)
                if chunk is None:
                    run.finish_stream()
                    return
                yield run.add_chunk(chunk)
        except BaseException as error:
            run.call.fail(error)
            raise

    return stream


_RECORDERS = {
    "_generate": _recording_generate,
    "_agenerate": _recording_agenerate,
    "_stream": _recording_stream,
    "_astream": _recording_astream,
}


def _wrap_methods(cls: Any, base: type) -> None:
    """Those of the base class stay, since LangChain tells by them what a model can do."""
    for name, recording in _RECORDERS.items():
        method = inspect.getattr_static(cls, name)
        is_left_alone = not inspect.isfunction(method) or method is vars(base)[name] or method in _wrappers
        if not (is_left_alone or str(method.__module__).startswith(_HTTP_PACKAGES)):
            wrapper = functools.wraps(method)(recording(method))
            _wrappers.add(wrapper)
            setattr(cls, name, wrapper)
    for subclass in cls.__subclasses__():
        _wrap_methods(subclass, base)


def _note_settings(model: Any, given: dict[str, Any]) -> None:
    settings = {name: given[name] for name in given if not (is_under_secret_key((name,)) or name.endswith(_PLUMBING))}
    for name, value in settings.items():
        if type(value) is type(iter([])):  # how a fake model is given its answers
            settings[name] = value.__reduce__()[1]
    _settings[id(model)] = Comparable(settings).digest
    weakref.finalize(model, _settings.pop, id(model), None)


def install(module: ModuleType) -> None:
    base = module.BaseChatModel
    initialise = base.__init__

    @functools.wraps(initialise)
    def initialise_and_note(model: Any, /, *args: Any, **kwargs: Any) -> None:
        if not type(model).__module__.startswith(_HTTP_PACKAGES):
            _note_settings(model, kwargs)
        initialise(model, *args, **kwargs)

    def wrap_subclass(cls: type, /, **kwargs: Any) -> None:
        super(base, cls).__init_subclass__(**kwargs)
        _wrap_methods(cls, base)

    base.__init__ = initialise_and_note
    base.__init_subclass__ = classmethod(wrap_subclass)
    _wrap_methods(base, base)
