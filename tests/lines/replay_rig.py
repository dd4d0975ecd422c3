"""Runs a workflow under the Debugger, and replays its steps line by line."""

import json

import pytest

from stepscope.runners.protocol import UserInput
from stepscope.runtime.lines.recording import LinePrint
from stepscope.values.display import plain
from tests.debug.conftest import Debuggers


class ReplayRig(Debuggers):
    """One workflow's Debugger, whose user agrees to replays."""

    def __init__(self, folder):
        super().__init__(folder)
        self.file = folder / "flow.py"
        self.questions = []
        self.python = ""

    def viewer(self, **options):
        self.debugger = super().viewer(**options)
        self.replays = self.debugger.replays
        self.replays.confirm = self._agree
        self.debugger.workflow.interpreter.python = self.python
        return self.debugger

    async def _agree(self, question):
        self.questions.append(question)
        return True

    async def run(self, source, input=1, **options):
        await self.on(source)
        await self.debugger.workflow.start(UserInput(json.dumps(input), is_json=True), options=options)
        await self.go_on()

    async def go_on(self):
        await self.debugger.execution.drive(None)
        self.debugger.history.refresh()

    async def answer(self, value):
        (request,) = self.debugger.history.catalog.waiting_requests()
        await self.debugger.workflow.controller.runner.respond(request.id, UserInput(json.dumps(value), is_json=True))
        await self.go_on()

    @property
    def checkpoints(self):
        history = self.debugger.history
        if history.selection is None:
            history.select_run(history.catalog.newest_run())
        return history.selection.line

    @property
    def cursor(self):
        return self.debugger.lines.current.cursor

    async def open(self, position=-1, executor=""):
        """The step after the checkpoint at a position. Gives its verdict."""
        store = self.debugger.history.catalog.record_store.store
        stored = store.cursor()
        assert await self.replays.open(self.checkpoints[position], executor, before=True)
        assert store.cursor() == stored
        return self.replays.verdict

    def code_at(self, moment):
        recording = self.cursor.recording
        source = recording.sources[recording.frame_at(moment).file]
        return source.splitlines()[recording.line_at(moment).line - 1].strip()

    @property
    def selected_code(self):
        return self.code_at(self.cursor.moment)

    @property
    def code_that_ran(self):
        return [self.code_at(moment) for moment in range(self.cursor.recording.first, self.cursor.recording.end)]

    @property
    def locals(self):
        return plain(self.cursor.locals())

    @property
    def remarks(self):
        return " ".join(self.cursor.recording.remarks)

    def print_at(self, code, expression):
        lines = [line.strip() for line in self.file.read_text().splitlines()]
        return LinePrint(str(self.file), lines.index(code) + 1, expression)

    @property
    def printed(self):
        return [each.error or plain(each.value) for each in self.cursor.recording.printed]


@pytest.fixture
def rig(tmp_path):
    return ReplayRig(tmp_path)
