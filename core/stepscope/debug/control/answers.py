"""The part of the Debugger that takes a person's answer to a request."""

import contextlib

from stepscope.adapters.targets import Target
from stepscope.debug.control.answered_runs import AnsweredRuns
from stepscope.debug.control.closable import WorkflowClosed
from stepscope.debug.control.execution import ExecutionControl
from stepscope.debug.control.load_consent import LoadConsent
from stepscope.debug.control.reruns import RerunDeclined
from stepscope.debug.control.workflow_session import WorkflowSession
from stepscope.debug.notices import Notices
from stepscope.debug.reviewer import reviewer_name
from stepscope.errors import LeaseRefused, StepscopeError, ValueRefused
from stepscope.history.ids import run_of
from stepscope.history.record_store import RecordStore
from stepscope.history.requests import answer_without_code, read_request
from stepscope.runners.protocol import UserInput
from stepscope.values.schemas import parse_json


class AnswerRouter:
    """The router of answers: to the live run if that asked, and otherwise into the store for the run that did."""

    def __init__(
        self, workflow: WorkflowSession, execution: ExecutionControl, consent: LoadConsent, notices: Notices
    ) -> None:
        self._workflow = workflow
        self._history = workflow.history
        self._consent = consent
        self._notices = notices
        self.runs = AnsweredRuns(workflow, execution, consent, notices)
        """Those that are still to go on with their answers."""

    def check_open(self, request: str) -> None:
        """Raise if the request can take no answer."""
        if self._history.is_read_only:
            raise StepscopeError(f"{self._history.store} is read-only, so no answer can be stored in it.")
        read_request(self._history.catalog.record_store, request).refuse_if_settled()
        self._history.refresh()

    def needs_resuming(self, run: str) -> bool:
        """Whether nobody would take an answer to this run now."""
        return not (self._workflow.can_advance(run) or self._history.catalog.run(run).owned)

    def code_for(self, run: str) -> Target | None:
        """None if it is not on this machine."""
        try:
            return self._consent.target_for(run)
        except StepscopeError:  # `send` tells of it, once the answer is stored
            return None

    async def store(self, request: str, answer: UserInput, *, is_by_person: bool = True) -> None:
        """Check and store an answer, and run no step.

        A run that nobody owns is resumed first if its code is loaded, so that the code checks the answer.
        """
        by = reviewer_name() if is_by_person else ""
        workflow = self._workflow
        workflow.check_not_busy()
        self.check_open(request)
        run = run_of(request)
        if self.needs_resuming(run) and workflow.has_code_of(run) and not workflow.is_running:
            with contextlib.suppress(LeaseRefused):  # it has found an owner meanwhile, who will take the answer
                await workflow.resume(run)
        await self._store(request, answer, by)

    async def send(self, request: str, answer: UserInput) -> None:
        """Store an answer, and let its run go on, if the user has agreed to load its code.

        If the run can be resumed at once, its code checks the answer. Else only the schema does, until the run's turn.
        """
        by = reviewer_name()
        self.check_open(request)
        run = run_of(request)
        opens_now = self.needs_resuming(run) and self.runs.is_free
        with self.runs.holding():
            problem = await self._open(run) if opens_now else None
            await self._store(request, answer, by)
            if problem is None:
                self.go_on(run)
            else:
                self.runs.tell_not_resumed(run, problem)

    async def _open(self, run: str) -> StepscopeError | None:
        """Returns why it failed, which must not cost the answer."""
        try:
            if self._consent.is_agreed(self._consent.target_for(run)):
                await self.runs.open(run)
        except (RerunDeclined, WorkflowClosed):  # the user has called it off
            raise
        except StepscopeError as error:
            return error
        return None

    def go_on(self, run: str) -> None:
        """Let the run go on with an answer that is stored. Another process that owns it does so by itself."""
        target = self.code_for(run)
        may_load = target is None or self._consent.is_agreed(target)
        if self.runs.is_owned_elsewhere(run) and not (may_load and self._workflow.busy):  # else it may be ours soon
            return
        if may_load or not self.needs_resuming(run):
            self.runs.go_on(run)
        else:
            name = self._history.catalog.run_name(run)
            self._notices.post("info", f"The answer is stored. It is delivered when {name} is resumed.")

    async def _store(self, request: str, answer: UserInput, by: str) -> None:
        workflow = self._workflow
        if workflow.can_advance(run_of(request)) and not workflow.busy:
            controller = workflow.current_controller()
            await controller.command(controller.runner.respond(request, answer, by))
        else:
            _answer_without_code(self._history.catalog.record_store, request, answer, by)
        self._history.refresh()


def _answer_without_code(record_store: RecordStore, request: str, answer: UserInput, by: str) -> None:
    """As with the code, typed text is JSON if that fits, and otherwise stands for itself."""
    try:
        answer_without_code(record_store, request, parse_json(answer.text), by)
    except ValueRefused:
        if answer.is_json:
            raise
        answer_without_code(record_store, request, answer.text, by)
