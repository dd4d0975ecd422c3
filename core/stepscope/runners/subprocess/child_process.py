"""The parent's end of a child process that runs users' code."""

import asyncio
import contextlib
import itertools
import os
import queue
import signal
import subprocess
import sys
import threading
from typing import Any

import msgspec

from stepscope.adapters.project_environment import without_project_variables
from stepscope.diagnostics import log
from stepscope.errors import StepscopeError
from stepscope.runners.editor.debuggee import Debuggee
from stepscope.runners.interpreters.launch import Launch
from stepscope.runners.protocol import RunnerLost
from stepscope.runners.subprocess.exiting import exiting_scripts
from stepscope.runners.subprocess.wire import (
    EDITOR_STOP,
    CallMessage,
    ChildSettings,
    ErrorMessage,
    ExitingMessage,
    OutputMessage,
    ResultMessage,
    StartFailure,
    line_of,
    typed,
)
from stepscope.runtime.live_output import PROMPT, Listener

_CLOSE_SECONDS = 3
_LAST_LINE_SECONDS = 1
_PROGRAM = "stepscope.runners.subprocess.child"

_Reply = ResultMessage | ErrorMessage | OutputMessage | ExitingMessage | StartFailure


def _descriptor_for_prints(*, for_script: bool, as_if_embedded: bool) -> int:
    """What a script prints goes where it would without us."""
    if for_script or as_if_embedded:
        with contextlib.suppress(AttributeError, OSError):  # there is no stream, or it is no file
            return sys.stdout.fileno()
    return 1 if for_script else 2


class ChildProcess:
    """A process that serves an InProcessRunner. Threads read and write, so a child that hangs blocks nobody."""

    def __init__(
        self,
        store: str,
        listener: Listener,
        *,
        for_script: bool,
        watch_attributes: bool,
        launch: Launch | None = None,
        is_quiet: bool = False,
        debuggee: Debuggee | None = None,
    ) -> None:
        """With `is_quiet`, what the user's code prints on standard output is dropped."""
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._ended = asyncio.Event()
        self.is_for_script = for_script
        self.debuggee = debuggee
        if debuggee is not None:
            debuggee.on_stop = self._tell_of_editor_stop
        self.exit_reason = ""
        self.waits_for_a_line = False
        self._is_exiting = False
        parent_pipe, self._parent_pipe = os.pipe()
        if is_quiet:
            stdout = os.open(os.devnull, os.O_WRONLY)
        else:
            as_if_embedded = launch is not None or debuggee is not None  # neither asks for prints to go elsewhere
            stdout = os.dup(_descriptor_for_prints(for_script=for_script, as_if_embedded=as_if_embedded))
        debugpy_port = debuggee.port if debuggee else 0
        settings = ChildSettings(store, for_script, watch_attributes, parent_pipe, stdout, debugpy_port)
        command = launch.command(_PROGRAM) if launch else [sys.executable, "-P", "-u", "-m", _PROGRAM]
        try:
            self._process = subprocess.Popen(
                [*command, *settings.as_arguments()],
                env=without_project_variables(launch.variables() if launch else os.environ),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
                pass_fds=[parent_pipe, stdout] if os.name == "posix" else [],
            )
        except OSError as error:
            os.close(self._parent_pipe)
            raise StepscopeError(f"A process for the workflow cannot be started: {error}.") from error
        finally:
            os.close(parent_pipe)
            os.close(stdout)
        log.info("child process %d is started", self._process.pid)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        for work in (self._write, self._wait):
            threading.Thread(target=work, daemon=True).start()

    def _tell_of_editor_stop(self, is_stopped: bool) -> None:
        self._lines.put(line_of(CallMessage(next(self._ids), EDITOR_STOP, {"is_stopped": is_stopped})))

    def _write(self) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError), self._process.stdin as pipe:  # _wait reports why it broke
            while (line := self._lines.get()) is not None:
                pipe.write(line)
                pipe.flush()

    def _post(self, *call: Any) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(*call)

    def _read(self) -> None:
        assert self._process.stdout is not None
        decode = msgspec.json.Decoder(_Reply).decode
        with self._process.stdout as pipe:
            for line in pipe:
                try:
                    self._post(self._receive, decode(line))
                except (msgspec.DecodeError, UnicodeError):
                    if line.strip() and line.endswith(b"\n"):  # printed while Python started, as by sitecustomize
                        print(line.decode(errors="replace"), end="", file=sys.stderr)

    def _wait(self) -> None:
        code = self._process.wait()
        os.close(self._parent_pipe)  # so that after a crash, too, what handlers started is ended
        if code > 0:
            self._reader.join(_LAST_LINE_SECONDS)  # it may have said why it could not start
        self._post(self._end, code)

    def _receive(self, message: _Reply) -> None:
        if isinstance(message, StartFailure):
            self.exit_reason = message.message
        elif isinstance(message, ExitingMessage):
            self._is_exiting = True
            exiting_scripts.add(self)
        elif isinstance(message, OutputMessage):
            self.waits_for_a_line |= message.chunk.note.kind == PROMPT
            self._listener(message.chunk)
        elif (future := self._waiting.pop(message.id, None)) is not None and not future.done():
            if isinstance(message, ResultMessage):
                future.set_result(message.result)
            else:
                future.set_exception(message.as_error())

    def _end(self, code: int) -> None:
        cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
        if self.is_for_script and not self.exit_reason:  # as by os._exit
            exiting_scripts.add(self)
        self.exit_reason = self.exit_reason or f"The workflow's process ended with {cause}."
        log.info("child process %d ended with %s", self._process.pid, cause)
        if self.debuggee is not None:
            self.debuggee.end()
        self._lines.put(None)
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(RunnerLost(self.exit_reason))
        self._waiting.clear()
        self._ended.set()

    async def call(self, method: str, **arguments: Any) -> Any:
        if self.exit_reason:
            raise RunnerLost(self.exit_reason)
        call = CallMessage(next(self._ids), method, arguments)
        log.info("child process %d is asked to %s (call %d)", self._process.pid, method, call.id)
        self._lines.put(line_of(call))
        future = self._loop.create_future()
        self._waiting[call.id] = future
        return typed(method, "return", await future)

    async def wait(self) -> int:
        await self._ended.wait()
        return self._process.returncode

    async def kill(self) -> None:
        if not self.exit_reason:
            self.exit_reason = "The workflow's process was killed."
            with contextlib.suppress(ProcessLookupError):
                if os.name == "posix":
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.kill()
        await self._ended.wait()

    async def close(self) -> None:
        if self.debuggee is not None:
            self.debuggee.leave()
        try:
            with contextlib.suppress(RunnerLost):
                async with asyncio.timeout(_CLOSE_SECONDS):
                    await self.call("close")
        except TimeoutError:
            raise StepscopeError(
                f"The workflow's process did not close within {_CLOSE_SECONDS} s, and was killed."
            ) from None
        finally:
            await (exiting_scripts.wait() if self._is_exiting else self.kill())
