"""Drives a run to its end, with progress on a terminal and answers from the options or the keyboard."""

import asyncio
import contextlib
import os
import sys
import threading
from typing import Any

from stepscope.cli.output import CommandOutput
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.stored_answers import answered_at
from stepscope.debug.queries.summaries import question_text, summary_of
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.history.records import Status
from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import RunnerLost, UserInput
from stepscope.values.approvals.answers import approval_taking_words, how_to_answer
from stepscope.values.schemas import resolve

_POLL_SECONDS = 0.1
_MOST_ROWS_AT_ONCE = 20


def open_requests(debugger: Debugger) -> list[StoredRequest]:
    run = debugger.history.current_selection().segment.run
    return debugger.history.catalog.open_requests_of(run)


class RunLoop:
    """The command line's loop: it drives the live run, prints progress, and answers requests until the run stops."""

    def __init__(self, debugger: Debugger, output: CommandOutput, answers: list[str]) -> None:
        self._debugger = debugger
        self._output = output
        self._answers = list(answers)
        self._shown = 0
        self._stdin = _StdinReader()
        self._is_interactive = bool(sys.stdin and sys.stdin.isatty())
        self._typing: asyncio.Future[None] | None = None
        debugger.changed.connect(self._notice_prompt)

    def _notice_prompt(self) -> None:
        if self._debugger.console.prompt is not None and self._typing is None:
            self._typing = asyncio.ensure_future(self._type_line())

    async def _type_line(self) -> None:
        """A script reads the answers that were given, and then our own standard input."""
        line: str | None
        if self._answers:
            line = f"{self._answers.pop(0)}\n"
        else:
            line = await self._stdin.line(None)
        self._typing = None
        with contextlib.suppress(RunnerLost):  # the drive reports it
            await self._debugger.workflow.type_line(line.removesuffix("\n").removesuffix("\r") if line else None)

    async def agrees(self, question: str) -> bool:
        return self._is_interactive and await agrees(self._output, question, self._stdin)

    async def drive(self) -> None:
        debugger = self._debugger
        self._shown = debugger.history.current_selection().position
        while True:
            while self._answers and (requests := open_requests(debugger)):
                await debugger.answers.store(requests[0].id, UserInput(self._answers.pop(0)))
            await self._advance()
            live = debugger.workflow.live
            if live is None or live.status not in (Status.PAUSED, Status.WAITING):
                break
            head = debugger.history.catalog.reader.checkpoint_data(live.head)
            can_go_on = live.status is Status.PAUSED or answered_at(debugger.history.catalog, live.run, head)
            if not (can_go_on or (self._answers and open_requests(debugger)) or await self._ask()):
                break
        if self._answers:
            unused = " --answer ".join(self._answers)
            self._output.note(f"Not used, as nothing asked for it: --answer {unused}", "yellow")

    async def _advance(self) -> None:
        async def drive() -> None:
            # While answers are left, a request is answered in the step that raised it, however busy the run is.
            await self._debugger.execution.drive(1 if self._answers else None)
            await self._debugger.execution.wait_until_idle()  # an answer from another process may have restarted it

        driving = asyncio.ensure_future(drive())
        try:
            while not (await asyncio.wait([driving], timeout=_POLL_SECONDS))[0]:
                self._show_progress()
        except asyncio.CancelledError:
            await self._debugger.execution.stop()
            await driving
            raise
        driving.result()
        self._show_progress()

    def _show_progress(self) -> None:
        if not self._output.has_terminal:
            return
        self._debugger.history.refresh()
        selection = self._debugger.history.current_selection()
        live = self._debugger.workflow.live
        if live is not None and live.script:  # it has the terminal for itself
            return
        line = selection.line
        positions = range(self._shown + 1, len(line))
        self._shown = len(line) - 1
        if len(positions) > _MOST_ROWS_AT_ONCE:
            self._output.note(f"      … {len(positions) - 1:,} steps", "dim")
            positions = positions[-1:]
        for position in positions:
            summary = summary_of(self._debugger.history.catalog.reader.record(line[position]))
            self._output.note(f"{summary.step:>5} {summary.who}  {summary.what}", "dim")

    async def _ask(self) -> bool:
        """Whether the oldest request got an answer, from the keyboard or meanwhile from another process."""
        debugger = self._debugger
        requests = open_requests(self._debugger)
        if not requests or not self._is_interactive:
            return False
        id = requests[0].id
        asked = requests[0].record
        label = "answer"
        if debugger.topology and not asked.call:
            node = debugger.topology.node(asked.port)
            if node and node.kind == "port":
                label = node.sends
        self._output.note(question_text(requests[0]), "bold")
        if approval := approval_taking_words(asked.data, asked.schema):
            self._output.note(how_to_answer(approval))
        elif fields := _fields(asked.schema):
            self._output.note(f"Answer in JSON, with: {fields}")
        while True:
            self._output.prompt(f"{label}> ")
            while (text := await self._stdin.line(_POLL_SECONDS)) is None:
                debugger.history.refresh()
                if id not in debugger.history.catalog.open_requests:
                    self._output.note("\nAnother process answered it.")
                    debugger.execution.continue_if_answered()
                    return True
            if not text:
                self._output.note("")
                return False
            try:
                await debugger.answers.store(id, UserInput(text.rstrip("\r\n")))
            except StepscopeError as error:
                debugger.history.refresh()
                if id in debugger.history.catalog.open_requests and not isinstance(error, ValueRefused):
                    raise
                self._output.note(str(error), "red")
            if id not in debugger.history.catalog.open_requests:
                return True


async def agrees(output: CommandOutput, question: str, stdin: "_StdinReader | None" = None) -> bool:
    """Ask at the terminal."""
    output.note(question, "yellow")
    output.prompt("Go on? [y/N] ")
    return (await (stdin or _StdinReader()).line(None) or "").strip().lower() in ("y", "yes")


def _fields(schema: dict[str, Any]) -> str:
    record = resolve(schema, schema)
    required = record.get("required", ())
    return ", ".join(name if name in required else f"{name} (optional)" for name in record.get("properties", ()))


class _StdinReader:
    """A reader of lines from standard input. It uses a daemon thread, so that Ctrl+C ends the wait at once."""

    def __init__(self) -> None:
        self._reading: asyncio.Future[str] | None = None

    async def line(self, seconds: float | None) -> str | None:
        """None if no line has come yet; empty at the end of input."""
        if self._reading is None:
            self._reading = asyncio.get_running_loop().create_future()
            threading.Thread(target=_read_line, args=[self._reading], daemon=True).start()
        await asyncio.wait([self._reading], timeout=seconds)
        if not self._reading.done():
            return None
        text = self._reading.result()
        self._reading = None
        return text


def _read_line(result: "asyncio.Future[str]") -> None:
    line = b""
    with contextlib.suppress(OSError):  # the terminal has gone, which ends the input
        while sys.stdin and not line.endswith(b"\n") and (byte := os.read(sys.stdin.fileno(), 1)):
            line += byte
    with contextlib.suppress(RuntimeError):  # the command has ended
        text = line.decode(getattr(sys.stdin, "encoding", None) or "utf-8", errors="replace")
        result.get_loop().call_soon_threadsafe(result.set_result, text)
