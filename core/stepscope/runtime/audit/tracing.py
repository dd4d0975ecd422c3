"""Sees the user's code read the clock, draw random numbers or read outside input, while a step is replayed."""

import contextlib
import os
import random
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from types import FrameType
from typing import Any, Literal, NamedTuple

from stepscope.graph.object_fingerprints import is_users_module
from stepscope.runtime.notes import current_collector
from stepscope.runtime.thread_hooks import Job, wrap_thread_jobs

InputKind = Literal["clock", "chance", "world", "set"]

_CLOCK = ("time.time", "time.monotonic", "time.perf_counter", "time.localtime", "time.gmtime", "time.strftime")
_CLOCK += ("time.ctime", "datetime.now", "datetime.utcnow", "datetime.today", "date.today")  # type: ignore[assignment]
_BY_NAME: dict[str, InputKind] = {
    **dict.fromkeys(_CLOCK, "clock"),
    **dict.fromkeys(("os.urandom", "os.getpid", "uuid.uuid1", "uuid.uuid4", "builtins.hash"), "chance"),
    **dict.fromkeys(("io.open", "os.getenv", "os.listdir", "os.scandir", "os.stat", "glob.glob"), "world"),
    **dict.fromkeys(("genericpath.exists", "genericpath.isfile", "builtins.input", "stepscope.secret"), "world"),
    **{f"pathlib.{name}": "world" for name in ("read_text", "read_bytes", "open", "exists", "iterdir", "glob")},
}
_BY_PACKAGE: dict[str, InputKind] = {
    **dict.fromkeys(("random", "secrets"), "chance"),
    **dict.fromkeys(("subprocess", "socket", "httpx", "requests", "aiohttp", "openai", "psycopg"), "world"),
}
_MODEL_CLIENT = "openai."
_PUBLIC_MODULES = {"posix": "os", "nt": "os", "_io": "io", "_sqlite3": "sqlite3"}


class UnrecordedInput(NamedTuple):
    """A place where the user's code reads something that is not recorded, such as the clock."""

    kind: InputKind
    what: str
    file: str
    line: int


_Profile = Callable[[FrameType, str, Any], None]
_profile: ContextVar[_Profile | None] = ContextVar("profile", default=None)


def _input_of_builtin(function: Any) -> tuple[InputKind | None, str]:
    owner = getattr(function, "__self__", None)
    if issubclass(type(owner), random.Random):
        return "chance", f"random.{function.__name__}()"
    module = _PUBLIC_MODULES.get(function.__module__, function.__module__)
    name = f"{module}.{function.__name__}" if module else function.__qualname__
    kind: InputKind | None
    if name == "sqlite3.connect":
        kind = "world"
    else:
        kind = _BY_NAME.get(name.removesuffix("_ns"))
    return kind, f"{name.removeprefix('builtins.').removeprefix('io.')}()"


def _input_of_call(frame: FrameType) -> tuple[InputKind | None, str]:
    if frame.f_locals.get("self") is os.environ:
        return "world", "os.environ"
    module = frame.f_globals.get("__name__", "")
    package = module.partition(".")[0]
    name = f"{package}.{frame.f_code.co_name}"
    kind: InputKind | None
    if module == "urllib.request":
        kind = "world"
    else:
        kind = _BY_NAME.get(name) or _BY_PACKAGE.get(package)
    return kind, f"{name.replace('genericpath', 'os.path')}()"


def _input_of_return(frame: FrameType) -> tuple[InputKind | None, str]:
    has_set = any(type(each) in (set, frozenset) for each in frame.f_locals.values())
    makes_set = frame.f_code.co_name == "<setcomp>" or not {"set", "frozenset"}.isdisjoint(frame.f_code.co_names)
    if has_set or makes_set:
        return "set", "a set"
    return None, "a set"


@contextlib.contextmanager
def tracing_inputs(executor: str, *, are_models_recorded: bool) -> Iterator[dict[InputKind, UnrecordedInput]]:
    """Collects the first input of each kind in one executor's calls, or in an edge's condition.

    A replay calls no effect, so all that is seen lies outside one.
    """
    seen: dict[InputKind, UnrecordedInput] = {}

    def profile(frame: FrameType, event: str, argument: Any) -> None:
        caller = frame.f_back if event == "call" else frame
        if caller is None or _profile.get() is not profile or event not in ("call", "c_call", "return"):
            return
        collector = current_collector.get()
        if (collector and collector.executor != executor) or not is_users_module(caller.f_globals.get("__name__", "")):
            return
        if event == "c_call":
            kind, what = _input_of_builtin(argument)
        elif event == "call":
            kind, what = _input_of_call(frame)
        else:
            kind, what = _input_of_return(frame)
        if kind is not None and not (are_models_recorded and what.startswith(_MODEL_CLIENT)):
            seen.setdefault(kind, UnrecordedInput(kind, what, caller.f_code.co_filename, caller.f_lineno))

    token = _profile.set(profile)
    old_profile = sys.getprofile()
    old_thread_profile = threading.getprofile()
    sys.setprofile(profile)
    # Plain `def` handlers run in new threads. `_profile` tells their calls from those of other work.
    threading.setprofile(profile)
    wrap_thread_jobs(_profiled_job)
    try:
        yield seen
    finally:
        sys.setprofile(old_profile if callable(old_profile) else None)
        threading.setprofile(old_thread_profile)
        _profile.reset(token)


def _profiled_job(job: Job, starter: Hashable) -> Job:
    """A pool's threads may have been started earlier."""
    profile = _profile.get()
    if profile is None:
        return job

    def profiled(*args: Any, **kwargs: Any) -> Any:
        with _profiling(profile):
            return job(*args, **kwargs)

    return profiled


def tracing_this_thread() -> contextlib.AbstractContextManager[None]:
    """Around a node's code, for a thread that was started before `tracing_inputs` began."""
    return _profiling(_profile.get())


@contextlib.contextmanager
def _profiling(profile: _Profile | None) -> Iterator[None]:
    old = sys.getprofile()
    if profile is None or profile is old:
        yield
        return
    sys.setprofile(profile)
    try:
        yield
    finally:
        sys.setprofile(old if callable(old) else None)
