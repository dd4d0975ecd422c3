"""The part of the Debugger that takes a person's answer to a request."""

import contextlib

from stepscope.debug.control.execution import ExecutionControl
from stepscope.debug.control.workflow_session import WorkflowSession
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.notices import Notices
from stepscope.debug.review.reviewer import reviewer_name
from stepscope.errors import LeaseRefused, ValueRefused
from stepscope.history.record_store import RecordStore
from stepscope.history.requests import answer_without_code, read_request
from stepscope.runners.protocol import UserInput
from stepscope.values.schemas import parse_json


class AnswerRouter:
    """The router of answers: to the live run if that asked, and otherwise into the store for the run that did."""

    def __init__(
        self, workflow: WorkflowSession, history: HistoryNavigator, execution: ExecutionControl, notices: Notices
    ) -> None:
        self._workflow = workflow
        self._history = history
        self._execution = execution
        self._notices = notices

    async def store(self, request: str, answer: UserInput, *, is_by_person: bool = True) -> bool:
        """Check and store an answer, and run no step. True if the live run took it.

        A run that nobody owns is resumed first if its code is loaded, so that the code checks the answer.
        """
        by = reviewer_name() if is_by_person else ""
        workflow = self._workflow
        catalog = self._history.catalog
        workflow.check_not_busy()
        stored = read_request(catalog.record_store, request)
        stored.refuse_if_settled()
        self._history.refresh()
        is_idle = not (workflow.can_advance(stored.run) or catalog.run(stored.run).owned or workflow.is_running)
        if is_idle and workflow.has_code_of(stored.run):
            with contextlib.suppress(LeaseRefused):  # it has found an owner meanwhile, who will take the answer
                await workflow.resume(stored.run)
        is_live = workflow.can_advance(stored.run)
        if is_live:
            controller = workflow.current_controller()
            await controller.command(controller.runner.respond(request, answer, by))
        else:
            _answer_without_code(catalog.record_store, request, answer, by)
        self._history.refresh()
        return is_live

    async def send(self, request: str, answer: UserInput) -> None:
        """Store an answer, and let a run that was waiting for it go on."""
        if await self.store(request, answer):
            self._execution.continue_after_answer()
            return
        catalog = self._history.catalog
        run = catalog.run(catalog.requests[request].run)
        if not run.owned:
            name = catalog.run_name(run.id)
            self._notices.post("info", f"The answer is stored. It is delivered when {name} is resumed.")


def _answer_without_code(record_store: RecordStore, request: str, answer: UserInput, by: str) -> None:
    """As with the code, typed text is JSON if that fits, and otherwise stands for itself."""
    try:
        answer_without_code(record_store, request, parse_json(answer.text), by)
    except ValueRefused:
        if answer.is_json:
            raise
        answer_without_code(record_store, request, answer.text, by)
