"""The breakpoints that stop a live run within a step, and the process that they need."""

import ast
import contextlib
from collections.abc import Iterable
from pathlib import Path

from stepscope.debug.breakpoints.model import Breakpoints
from stepscope.debug.notices import Notices
from stepscope.graph.source_imports import parsed
from stepscope.runners.protocol import Runner, RunnerLost
from stepscope.runtime.lines.live.breakpoint_calls import is_turned_off

IN_OWN_PROCESS = "It has a separate process, so that it can stop at a line."
LOST_BY_MOVING = "What is in no checkpoint begins anew there, such as an undeclared attribute or a module's variable."


class LiveBreakpoints:
    """The link between one workflow's breakpoints on calls and lines, and its runner."""

    def __init__(self, breakpoints: Breakpoints, notices: Notices, *, stops_at_lines: bool) -> None:
        self._breakpoints = breakpoints
        self._notices = notices
        self._stops_at_lines = stops_at_lines
        self._has_sent_calls = False
        self._has_met_breakpoint_call = False

    def meet_breakpoint_call(self, place: str) -> None:
        """An embedded run has come to a `breakpoint()` that was not seen in the loaded files."""
        self._has_met_breakpoint_call = True
        self._notices.post(
            "breakpoint",
            f"The run was cancelled at breakpoint() in {place}, where it would have blocked the window",
            "Resume takes the step again in a separate process, and stops there.",
        )

    @property
    def has_calls(self) -> bool:
        return bool(self._breakpoints.on_calls())

    def may_stop_at_line(self, files: Iterable[str] = ()) -> bool:
        """With the user's `files`, their calls of `breakpoint()` count too."""
        if not self._stops_at_lines:
            return False
        if self._has_met_breakpoint_call or self._breakpoints.on_lines():
            return True
        return not is_turned_off() and any(map(_calls_breakpoint, files))

    async def send(self, runner: Runner) -> None:
        with contextlib.suppress(RunnerLost):  # the drive reports it
            if self.has_calls or self._has_sent_calls:
                self._has_sent_calls = True
                await runner.set_call_breakpoints(self._breakpoints.on_calls())
            await self.send_lines(runner)

    async def send_lines(self, runner: Runner) -> None:
        if self._stops_at_lines:
            self._breakpoints.follow_edits()
            with contextlib.suppress(RunnerLost):  # the next command reports it
                if remark := await runner.set_line_breakpoints(self._breakpoints.on_lines()):
                    self._notices.post("info", remark)


def _calls_breakpoint(file: str) -> bool:
    try:
        if not file.endswith(".py") or b"breakpoint" not in Path(file).read_bytes():
            return False
    except OSError:  # loading reports it
        return False
    return any(isinstance(node, ast.Name) and node.id == "breakpoint" for node in ast.walk(parsed(Path(file))))
