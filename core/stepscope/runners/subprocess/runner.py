"""Runs each run in a process of its own, where a handler that blocks, spins or crashes harms nothing else."""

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

from stepscope.errors import StepscopeError
from stepscope.history.effects import REUSE, ReuseOptions
from stepscope.history.findings import AuditReport, AuditScope
from stepscope.runners.protocol import STILL_RUNNING, RunnerLost, UserInput
from stepscope.runners.subprocess.wire import Ask, Heard, Refusal, Reply, line_of, typed
from stepscope.runtime.live_output import PROMPT, Listener
from stepscope.runtime.loading import LoadResult
from stepscope.runtime.run_state import RunState

_GOODBYE_SECONDS = 3


class _Child:
    """Threads do the reading and writing, so that a child that stops listening blocks nobody."""

    def __init__(self, store: str, listener: Listener, role: str) -> None:
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._ended = asyncio.Event()
        self.fate = ""
        self.waits_for_a_line = False
        lifeline, self._lifeline = os.pipe()
        screen = os.dup(1)  # what a script prints goes where it would without us
        try:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-u",
                    "-m",
                    "stepscope.runners.subprocess.child",
                    store,
                    str(lifeline),
                    role,
                    str(screen),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
                pass_fds=[lifeline, screen] if os.name == "posix" else [],
            )
        except OSError as error:
            os.close(self._lifeline)
            raise StepscopeError(f"A process for the workflow cannot be started: {error}.") from error
        finally:
            os.close(lifeline)
            os.close(screen)
        for work in (self._write, self._read, self._wait):
            threading.Thread(target=work, daemon=True).start()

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
        decode = msgspec.json.Decoder(Reply | Refusal | Heard).decode
        with self._process.stdout as pipe:
            for line in pipe:
                try:
                    self._post(self._take, decode(line))
                except (msgspec.DecodeError, UnicodeError):
                    if line.strip() and line.endswith(b"\n"):  # printed while Python started, as by sitecustomize
                        print(line.decode(errors="replace"), end="", file=sys.stderr)

    def _wait(self) -> None:
        code = self._process.wait()
        os.close(self._lifeline)  # so that after a crash, too, what handlers started is ended
        self._post(self._end, code)

    def _take(self, message: Reply | Refusal | Heard) -> None:
        if isinstance(message, Heard):
            self.waits_for_a_line |= message.said.note.kind == PROMPT
            self._listener(message.said)
        elif (future := self._waiting.pop(message.id, None)) is not None and not future.done():
            if isinstance(message, Reply):
                future.set_result(message.result)
            else:
                future.set_exception(message.as_error())

    def _end(self, code: int) -> None:
        cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
        self.fate = self.fate or f"The workflow's process ended with {cause}."
        self._lines.put(None)
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(RunnerLost(self.fate))
        self._waiting.clear()
        self._ended.set()

    async def ask(self, method: str, **arguments: Any) -> Any:
        if self.fate:
            raise RunnerLost(self.fate)
        ask = Ask(next(self._ids), method, arguments)
        self._lines.put(line_of(ask))
        future = self._waiting[ask.id] = self._loop.create_future()
        return typed(method, "return", await future)

    async def kill(self) -> None:
        if not self.fate:
            self.fate = "The workflow's process was killed."
            with contextlib.suppress(ProcessLookupError):
                if os.name == "posix":
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.kill()
        await self._ended.wait()

    async def close(self) -> None:
        try:
            with contextlib.suppress(RunnerLost):
                await asyncio.wait_for(self.ask("close"), _GOODBYE_SECONDS)
        except TimeoutError:
            raise StepscopeError(
                f"The workflow's process did not close within {_GOODBYE_SECONDS} s, and was killed."
            ) from None
        finally:
            await self.kill()


class SubprocessRunner:
    """`role` is `script`, `watchful` or empty."""

    cannot_kill = ""

    def __init__(self, store: str, listener: Listener, role: str = "") -> None:
        self.name = "script" if role == "script" else "separate process"
        self._store = store
        self._listener = listener
        self._role = role
        self._next: _Child | None = None
        """Has loaded the code, and waits for a run."""
        self._current: _Child | None = None
        self._live: RunState | None = None
        self._advances = 0

    async def load(self, target: str) -> LoadResult:
        if self._next is None or self._next.fate:
            self._next = _Child(self._store, self._listener, self._role)
        loaded: LoadResult = await self._next.ask("load", target=target)
        return loaded

    def _ready_child(self) -> _Child:
        if self._advances:
            raise StepscopeError(STILL_RUNNING)
        if self._next is None:
            raise StepscopeError("No workflow is loaded.")
        return self._next

    async def _open(self, method: str, **arguments: Any) -> RunState:
        child = self._ready_child()
        try:
            live: RunState = await child.ask(method, **arguments)
        except BaseException:
            if self._role == "script":  # a process runs its script only once
                await child.kill()
            raise
        old = self._current
        self._current = self._next
        self._next = None
        self._live = live
        if old is not None:
            try:
                await old.close()
            except StepscopeError as error:
                live.changes.append(f"while the run before was closed, {error}")
        return live

    async def _ask(self, method: str, **arguments: Any) -> RunState:
        if self._current is None:
            raise StepscopeError("No run is open.")
        live: RunState = await self._current.ask(method, **arguments)
        self._live = live
        return live

    async def start(self, input: UserInput | None, limit: int, effects: ReuseOptions = REUSE) -> RunState:
        return await self._open("start", input=input, limit=limit, effects=effects)

    async def rehydrate(
        self, checkpoint: str, edits: dict[str, UserInput], limit: int | None, effects: ReuseOptions = REUSE
    ) -> RunState:
        return await self._open("rehydrate", checkpoint=checkpoint, edits=edits, limit=limit, effects=effects)

    async def resume(self, run: str, limit: int | None) -> RunState:
        self._ready_child()
        live = self._live
        if self._current is not None and live is not None and live.run == run and live.status in ("paused", "waiting"):
            await self._current.close()
        return await self._open("resume", run=run, limit=limit)

    async def restore(self, checkpoint: str, edits: dict[str, UserInput], effects: ReuseOptions = REUSE) -> RunState:
        return await self._ask("restore", checkpoint=checkpoint, edits=edits, effects=effects)

    async def advance(self, steps: int | None) -> RunState:
        self._advances += 1
        try:
            return await self._ask("advance", steps=steps)
        finally:
            self._advances -= 1

    async def pause(self) -> RunState:
        return await self._ask("pause")

    async def respond(self, request: str, answer: UserInput) -> RunState:
        return await self._ask("respond", request=request, answer=answer)

    async def cancel(self) -> RunState:
        return await self._ask("cancel")

    async def type_line(self, line: str | None) -> None:
        for child in (self._next, self._current):
            if child is not None and child.waits_for_a_line and not child.fate:
                child.waits_for_a_line = False
                await child.ask("type_line", line=line)
                return

    async def audit(self, scope: AuditScope) -> AuditReport:
        report: AuditReport = await self._ready_child().ask("audit", scope=scope)
        return report

    async def kill(self) -> None:
        await asyncio.gather(*(child.kill() for child in (self._current, self._next) if child is not None))

    async def close(self) -> None:
        current = self._current
        unused = self._next
        self._current = None
        self._next = None
        if unused is not None:
            await unused.kill()
        if current is not None:
            await current.close()
