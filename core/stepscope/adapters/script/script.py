"""Runs a user's script as `__main__`, on this process's main thread, and captures the runs that it starts."""

import atexit
import contextlib
import gc
import io
import os
import queue
import re
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, TextIO

from stepscope.adapters.common.context import Stage
from stepscope.adapters.common.execution import Take
from stepscope.adapters.common.tracking import authors, muted
from stepscope.adapters.common.workflow import Subject
from stepscope.adapters.targets import Target
from stepscope.graph.importing import search_in
from stepscope.history.records import Note
from stepscope.runtime.failures import failure_of, located
from stepscope.runtime.live_output import PROMPT, OutputChunk
from stepscope.runtime.notes import capturing
from stepscope.values.tree import storable_text

main_thread_jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

_LONGEST_PROMPT = 4000
_POOL_WORKER = re.compile(r"_\d+$")  # it waits for work until Python exits


class _Remembering:
    """A stream that keeps what was last written to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.recent = ""

    def write(self, text: str) -> int:
        self.recent = (self.recent + text)[-_LONGEST_PROMPT:]
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Screen(_Remembering):
    """Standard output. What was printed since the last line was read is the question."""

    def write(self, text: str) -> int:
        return len(text) if muted.get() else super().write(text)


class _Keyboard(io.RawIOBase):
    """Standard input. Each line is asked for from whoever drives the backend."""

    def __init__(self, ask: Callable[[], str | None]) -> None:
        self._ask = ask
        self._left = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._left and (line := self._ask()) is not None:
            self._left = f"{line}\n".encode()
        size = min(len(buffer), len(self._left))
        buffer[:size] = self._left[:size]
        self._left = self._left[size:]
        return size


class Script:
    """With `until`, it is a replay: it stops for good where it starts the run of that number."""

    def __init__(self, target: Target, stage: Stage, until: int = 0) -> None:
        self.stage = stage
        self.name = os.path.splitext(os.path.basename(target.location))[0]
        self.is_replay = bool(until)
        self.has_ended = self.is_stopped = False
        self.problem = ""
        """Why it did not end well."""
        self.reached: Subject | None = None
        self.lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._target = target
        self._until = until
        self._captured = 0
        self._module = ModuleType("__main__")
        self._screen = _Screen(sys.stdout)
        self._displaced = sys.modules["__main__"]  # kept, as the backend's own code lives there
        self._capturing = contextlib.ExitStack()

    @property
    def takes(self) -> list[Take]:
        return self.stage.takes

    @property
    def is_going(self) -> bool:
        is_held_for_good = self.is_stopped or self.reached or any(take.is_abandoned for take in self.takes)
        return not (self.has_ended or is_held_for_good)

    def capture(self, subject: Subject) -> Take:
        with self.stage.gate.lock:
            take = subject.new_take(self.stage)
            self._captured += 1
            take.is_scripted = take.was_scripted = True
            take.scene.about["script"] = self._captured
            if self._captured == self._until:
                self.reached = subject
            if not self.is_going:
                take.abandon()
            # A chat that starts a run for each turn would otherwise keep them all.
            self.takes[:] = [each for each in self.takes if each.is_abandoned or not each.run.ending]
            self.takes.append(take)
            return take

    def begin(self) -> None:
        authors[:] = [self]
        main_thread_jobs.put(self._run)

    def _read_line(self) -> str | None:
        question = self._screen.recent
        self._screen.recent = ""
        self.stage.tell(OutputChunk(0, "", Note(PROMPT, storable_text(question))))
        return self.lines.get()

    def _run(self) -> None:
        file = self._target.file
        assert file is not None
        search_in(file.parent)
        vars(self._module).update(__file__=str(file), __cached__=None)
        sys.modules["__main__"] = self._module
        sys.argv = [str(file), *self._target.arguments]
        sys.stdout = self._screen
        sys.stderr = complaints = _Remembering(sys.stderr)
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_Keyboard(self._read_line)), encoding="utf-8")
        self._capturing.enter_context(capturing())  # for good, as the script may hold on to sys.stdout
        try:
            exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(self._module))
        except SystemExit as exit:
            if exit.code is not None and not isinstance(exit.code, int):
                print(exit.code, file=sys.stderr)
            status = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
            last_words = storable_text(complaints.recent.strip().rpartition("\n")[2])  # a window has no terminal
            self.problem = f"The script ended with exit status {status}. {last_words}".strip() if status else ""
        except BaseException as error:
            failure = failure_of("", error)
            print(failure.traceback, end="", file=sys.stderr)
            self.problem = f"The script failed: {located(failure)}"
        for thread in threading.enumerate():
            if not (thread.daemon or thread is threading.current_thread() or _POOL_WORKER.search(thread.name)):
                thread.join()  # as Python would
        self._end()

    def _end(self) -> None:
        """The requests that it left open are now a person's to answer."""
        with self.stage.gate.lock:
            for take in [each for each in self.takes if each.is_scripted]:
                take.is_scripted = take.is_original = False
                with take.storing():
                    if take.run.writer is not None:
                        take.ask()
                        take.run.note(take.run.resting_status)
            self.has_ended = True
        self.stage.wake()

    def tidy_up(self) -> None:
        """What Python does at its exit, since this process will be killed: files that were left open are written."""
        if self.has_ended:
            atexit._run_exitfuncs()
            vars(self._module).clear()
            gc.collect()
