"""Records what a script gets from outside its graphs: its own model and tool calls, and the lines that are typed."""

import inspect
import re
import time
from collections.abc import Callable

from msgspec.structs import replace

from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.common.objects import ObjectCodec
from stepscope.adapters.common.scratch_journal import ScratchJournal
from stepscope.adapters.script.earlier_calls import EarlierScriptCalls
from stepscope.history.effects import Attempt
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Redo, RunRecord
from stepscope.runtime.calls.caller import Caller, enclosing_call
from stepscope.runtime.calls.live import LiveCalls
from stepscope.runtime.calls.request import CallSite, EarlierCalls
from stepscope.runtime.calls.scope import CallScope
from stepscope.values.display import counted
from stepscope.values.secrets import masked
from stepscope.values.tree import storable_text

_ASKS_FOR_SECRET = re.compile(r"pass(word|phrase|code)|secret|token|\bpin\b|(\b|_|api)key\b", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
_PROMPT_CHARACTERS = 80


class ScriptCalls:
    """The calls that a script makes outside its nodes, in one process.

    They belong to no run when they are made. So they go into a journal in memory, and from there into that of the run
    which next stores a checkpoint.
    """

    def __init__(self, redo: Redo, codec: ObjectCodec) -> None:
        self.began = time.time()
        """It tells the calls of this process from those of other times that the script was run."""
        self._scratch = ScratchJournal(redo)
        self._codec = codec
        self._site = CallSite("", 0, self._scratch.position, EarlierCalls(), script=self.began)
        self._recorder = LiveCalls(self._scratch.journal).caller(codec, self._site)
        self._caller: Caller = self._recorder
        self.earlier: EarlierScriptCalls | None = None
        self.scope = CallScope(codec, lambda: self._caller)

    @property
    def is_recording(self) -> bool:
        return self._scratch.journal.intercepts or self.earlier is not None

    def replay(self, record_store: RecordStore, began: float, last_run: RunRecord) -> None:
        """Serve the script with what it got in the process that `began` then, as far as `last_run`."""
        self.earlier = EarlierScriptCalls(record_store, began, last_run, self._recorder)
        self._caller = self.earlier.caller(self._codec, self._site)

    def read_line(self, prompt: str, ask: Callable[[], str | None]) -> str | None:
        """A line of the script's input, or None at its end. One that seems to be a secret is asked for each time."""
        if not (self.scope.is_open and self.is_recording):
            return ask()
        last_line = prompt.rpartition("\n")[2][-_PROMPT_CHARACTERS:]
        # A tool that is reused reads no line, so those within it must not be served to another place.
        enclosing = enclosing_call.get()
        question = _NUMBER.sub("0", last_line)  # such as the time of day
        name = storable_text(f"input {enclosing.id if enclosing else ''} {question}")
        if self.earlier is not None:
            typed: list[str | None] | None = self._caller.value(name, lambda: None)
            return typed[0] if typed else ask()
        line = ask()
        is_secret = _ASKS_FOR_SECRET.search(last_line) or _is_within_getpass()
        self._recorder.value(name, lambda: None if is_secret else [line])
        return line

    def remarks(self) -> list[str]:
        """After a replay: what it could not serve."""
        made = sum(bool(use.role) for use in self._recorder.uses)
        if not made:
            return []
        return [f"the script made {counted(made, 'call')} on its way here for which there was no record"]

    def store_with(self, execution: FrameworkExecution, *, is_after_run: bool = False) -> None:
        """Move the calls that have ended into the journal of a run. The gate's lock is held."""
        journal = execution.branch.journal
        step = execution.run.step + is_after_run
        for attempt, may_repeat in self._scratch.take_ended():
            journal.adopt(_without_secret_line(attempt), step, may_repeat=may_repeat)


def _is_within_getpass() -> bool:
    """It reads standard input if the process has no terminal."""
    return any(frame.frame.f_globals.get("__name__") == "getpass" for frame in inspect.stack(0))


def _without_secret_line(attempt: Attempt) -> Attempt:
    """A script may have put a line into the environment since it read it, and so made it known as a secret."""
    outcome = attempt.outcome
    if outcome is None or attempt.record.role or masked(outcome.result) == outcome.result:
        return attempt
    return attempt._replace(outcome=replace(outcome, result=None))
