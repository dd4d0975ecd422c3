"""Runs a user's script as `__main__`, on this process's main thread, and captures the runs that it starts."""

import contextlib
import io
import os
import queue
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn, TextIO

from stepscope.adapters.common.adapter import RunnableWorkflow
from stepscope.adapters.common.context import ExecutionContext
from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.common.scripts import muted, running_scripts
from stepscope.adapters.script.calls import ScriptCalls
from stepscope.adapters.script.main_thread import main_thread
from stepscope.adapters.script.threads import ScriptThreads
from stepscope.adapters.targets import Target
from stepscope.graph.importing import search_in
from stepscope.graph.loaded_sources import read_for_loading
from stepscope.history.records import Note, Status
from stepscope.runtime.failures import failure_of, located
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.live_output import PROMPT, OutputChunk
from stepscope.runtime.notes import capturing
from stepscope.values.tree import storable_text

_MAX_PROMPT_CHARACTERS = 4000
_INTERRUPTED = 130


class _RecentOutput:
    """A stream that keeps what was last written to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.recent = ""

    def write(self, text: str) -> int:
        self.recent = (self.recent + text)[-_MAX_PROMPT_CHARACTERS:]
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _StandardOutput(_RecentOutput):
    """Standard output. What was printed since the last line was read is the prompt."""

    def write(self, text: str) -> int:
        if muted.get():
            return len(text)
        return super().write(text)


class _StandardInput(io.RawIOBase):
    """Standard input. Each line is asked for from whoever drives the runner."""

    def __init__(self, ask: Callable[[], str | None]) -> None:
        self._ask = ask
        self._unread = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread and (line := self._ask()) is not None:
            self._unread = f"{line}\n".encode()
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size


class Script:
    """A user's script that runs as `__main__`. With `until` it is a replay, which never gets past starting that run."""

    def __init__(
        self,
        target: Target,
        context: ExecutionContext[FrameworkExecution],
        new_run: Callable[[], RunLifecycle],
        calls: ScriptCalls,
        until: int = 0,
    ) -> None:
        self.context = context
        self.name = os.path.splitext(os.path.basename(target.location))[0]
        self.is_replay = bool(until)
        self.has_ended = False
        self.is_stopped = False
        self.problem = ""
        """Why it failed, if it did."""
        self.reached: RunnableWorkflow | None = None
        self.lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._target = target
        self._new_run = new_run
        self._calls = calls
        context.script_began = calls.began
        if not until:
            context.on_checkpoint = calls.store_with
        self._until = until
        self._captured = 0
        self._status = 0
        self._module = ModuleType("__main__")
        self._stdout = _StandardOutput(sys.stdout)
        self._our_main = sys.modules["__main__"]  # kept, as the runner's own code lives there
        self._capturing = contextlib.ExitStack()

    @property
    def executions(self) -> list[FrameworkExecution]:
        return self.context.executions

    @property
    def is_running(self) -> bool:
        """False once it has ended, or is held and will never continue."""
        if self.has_ended or self.is_stopped or self.reached:
            return False
        return not any(execution.is_abandoned for execution in self.executions)

    def capture(self, runnable: RunnableWorkflow) -> FrameworkExecution:
        """Called by a framework's hooks, on the script's thread, when the script starts a run."""
        lends_its_thread = (
            runnable.workflow.script_loop is None and threading.current_thread() is threading.main_thread()
        )
        with self.context.gate.lock:
            # A chat that starts a run for each turn would otherwise keep them all.
            self.executions[:] = [each for each in self.executions if each.is_abandoned or not each.run.ending]
            execution = runnable.add_execution(self.context, self._new_run())
            self._captured += 1
            execution.is_scripted = True
            execution.was_scripted = True
            execution.snapshot.about["script"] = self._captured
            execution.snapshot.about["script_began"] = self._calls.began if self._calls.is_recording else 0
            execution.calls.source = self._calls.earlier
            if self._captured == self._until:
                self._calls.scope.is_open = False
                self.reached = runnable._replace(thread=main_thread if lends_its_thread else None)
            if not self.is_running:
                execution.abandon()
        if self.reached is not None and lends_its_thread:
            main_thread.serve()  # the fork runs here, where the script made its objects
        return execution

    def begin(self) -> None:
        """Called on the runner's event loop."""
        running_scripts[:] = [self]
        main_thread.call_soon(self._run)

    def _read_line(self) -> str | None:
        """Blocks the script's thread until the runner puts a line, or None for the end of input, into `lines`."""
        prompt = self._stdout.recent
        self._stdout.recent = ""
        return self._calls.read_line(prompt, lambda: self._ask_for_line(prompt))

    def _ask_for_line(self, prompt: str) -> str | None:
        self.context.send_output(OutputChunk(0, "", Note(PROMPT, storable_text(prompt))))
        return self.lines.get()

    def _run(self) -> None:
        file = self._target.file
        assert file is not None
        search_in(file.parent)
        vars(self._module).update(__file__=str(file), __cached__=None)
        sys.modules["__main__"] = self._module
        sys.argv = [str(file), *self._target.arguments]
        sys.stdout = self._stdout
        stderr = _RecentOutput(sys.stderr)
        sys.stderr = stderr
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_StandardInput(self._read_line)), encoding="utf-8")
        self._capturing.enter_context(capturing())  # never left, as the script may hold on to sys.stdout
        threads = ScriptThreads()
        process = os.getpid()
        if hasattr(os, "register_at_fork"):  # a forked process has neither the store nor the runner's thread
            os.register_at_fork(after_in_child=self._stop_following)
        with self._calls.scope if self._calls.is_recording else contextlib.nullcontext():
            self._execute(file, stderr)
            if os.getpid() != process:
                sys.exit(self._status)
            threads.join()
        self._end()

    def _stop_following(self) -> None:
        running_scripts.clear()
        self._calls.scope.is_open = False

    def _execute(self, file: Path, stderr: _RecentOutput) -> None:
        try:
            exec(compile(read_for_loading(file), str(file), "exec", dont_inherit=True), vars(self._module))
        except SystemExit as exit:
            if exit.code is None or isinstance(exit.code, int):
                self._status = int(exit.code or 0)
            else:
                print(exit.code, file=sys.stderr)
                self._status = 1
            last_line = storable_text(stderr.recent.strip().rpartition("\n")[2])  # a window has no terminal
            if self._status:
                self.problem = f"The script ended with exit status {self._status}. {last_line}".strip()
        except BaseException as error:
            failure = failure_of("", error)
            if sys.excepthook is sys.__excepthook__:
                print(failure.traceback, end="", file=sys.stderr)
            else:
                sys.excepthook(type(error), error, error.__traceback__)
            self.problem = f"The script failed: {located(failure)}"
            self._status = _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1

    def _end(self) -> None:
        """The requests that it left open are now a person's to answer. A run that it left half done stays so."""
        with self.context.gate.lock:
            if (last := self.context.current) is not None and not self.is_replay:
                with last.storing():
                    self._calls.store_with(last, is_after_run=True)
            for execution in [each for each in self.executions if each.is_scripted]:
                execution.is_scripted = False
                execution.is_original = False
                execution.thread = main_thread
                with execution.storing():
                    if execution.run.has_lease and not execution.snapshot.is_idle:
                        execution.run.end(Status.CANCELLED, "The script ended before this run did.")
                    elif execution.run.has_lease:
                        execution.requests.open()
                        execution.run.rest()
            self.has_ended = True
            main_thread.exit = self._exit
        self.context.wake()

    def _exit(self) -> NoReturn:
        """Python does the rest: it runs the exit handlers, and writes the files that were left open."""
        running_scripts.clear()
        self.executions.clear()  # they keep the script's objects alive
        self.context.current = None
        # Python clears the newest modules first, and the script's objects may need the others as they are deleted.
        sys.modules["__main__"] = sys.modules.pop("__main__")
        sys.stdin = io.StringIO()  # nobody is left to ask for a line
        sys.exit(self._status)
