"""Tries another request or another result for one recorded call, and forks the run with it."""

import asyncio
from copy import deepcopy
from typing import Any, NamedTuple

from msgspec.structs import replace

from stepscope.debug.calls.place import place_of
from stepscope.debug.calls.request_draft import RequestDraft
from stepscope.debug.calls.typed_results import check_result
from stepscope.debug.calls.view import CallView
from stepscope.debug.control.own_runner import own_runner
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.errors import StepscopeError
from stepscope.history.effects import Attempt, ReuseOptions, enclosing_calls
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.records import Redo
from stepscope.history.requests import store_answer_record
from stepscope.history.resends import EditedRequest, ResentAnswer
from stepscope.runners.interpreters.launch import Launch
from stepscope.runners.subprocess.runner import SubprocessRunner
from stepscope.runtime.calls.replacing import check_is_in_a_step
from stepscope.runtime.live_output import PROMPT, OutputChunk
from stepscope.values.codec import Codec

EDIT_IS_NOT_IN_CODE = "The edit is not in your code, so later calls use the code's own prompt, model and options."


class ResentCall(NamedTuple):
    """A request that was sent again, with its answer or its error. It is in no history."""

    view: CallView
    changes: list[str]
    """As `RequestDraft.changes`."""


class CallEditor:
    """The commands for one recorded call: resend its request, take an answer and fork, or replace its result."""

    def __init__(self, debugger: Debugger, checkpoint: str, attempt: Attempt) -> None:
        """`checkpoint` comes before the step that has the call, along the selected branch."""
        check_is_in_a_step(attempt.record)
        self._debugger = debugger
        history = debugger.history
        viewed = [history.selection.segment] if history.selection else []
        selection = Selection.at(history.catalog, checkpoint, viewed)
        self.original = CallView(attempt)
        self.place = place_of(selection, attempt)
        self.outer_calls = enclosing_calls(history.catalog.record_store, selection.tree.root, attempt)
        """The tools and effects within which it was made. Their code must run again to come to it."""

    async def resend(self, draft: RequestDraft) -> ResentCall:
        """In a process of its own, so the live run is left alone. To stop it, cancel it."""
        if self.original.kind != "model":
            raise StepscopeError(f"{self.original.name} is not a model, so it has no request to send again.")
        changes = draft.changes()
        request = deepcopy(draft.request)  # the user may go on editing
        record = self.original.record
        arguments = {**record.kwargs, "request": Codec().encode(request)}
        record = replace(record, kwargs=arguments, name=draft.model if record.role else record.name)
        answer = await self._send(EditedRequest(self.place, request, draft.new_model))
        attempt = Attempt(self.place.attempt, replace(record, at=answer.began), answer.outcome)
        return ResentCall(CallView(attempt), changes)

    async def _send(self, edited: EditedRequest) -> ResentAnswer:
        workflow = self._debugger.workflow
        checkpoint = self.place.checkpoint
        controller = workflow.current_controller()
        target = controller.target
        await workflow.confirm_new_objects(checkpoint)
        options = await workflow.options_at(checkpoint, split_checkpoint_id(checkpoint)[0], None)
        prompt: asyncio.Future[str] = asyncio.get_running_loop().create_future()

        def note_prompt(chunk: OutputChunk) -> None:
            if chunk.note.kind == PROMPT and not prompt.done():
                prompt.set_result(chunk.note.text)

        def make(launch: Launch | None) -> SubprocessRunner:
            return SubprocessRunner(self._debugger.history.store, note_prompt, launch=launch)

        async def send() -> ResentAnswer:
            async with own_runner(make, target, workflow.interpreter, controller.code.options) as own:
                return await own.runner.resend(edited, options)

        sending = asyncio.ensure_future(send())
        try:
            either: list[asyncio.Future[Any]] = [sending, prompt]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if sending.done():
                return sending.result()
            raise StepscopeError(f"Nothing was sent. The script asks for an unrecorded line: {prompt.result()}")
        finally:
            sending.cancel()
            await asyncio.wait([sending])

    async def fork_with(self, resent: ResentCall) -> None:
        """Go back to before the call, on a branch where it gives this answer."""
        outcome = resent.view.outcome
        if outcome is None or not resent.view.attempt.is_done:
            raise StepscopeError("That request failed, so it has no answer to fork with.")
        taken = {self.original.attempt.call: replace(outcome, source="resent")}
        remarks = [f"{self.original.name} gives the answer that you took from a resend."]
        if resent.changes:
            remarks.append(EDIT_IS_NOT_IN_CODE)
        await self._fork(ReuseOptions(resent=taken), remarks)

    async def fork_with_recorded(self) -> None:
        """The same, with the answer that the call had."""
        await self._fork(ReuseOptions(Redo(kept=(self.place.attempt,))), [])

    async def fork_with_typed(self, text: str) -> None:
        """Go back to before the call, on a branch where it gives this. For a model, plain text is its answer."""
        if self.original.kind != "model":
            check_result(self.original, text)
        typed = {self.original.attempt.call: text}
        await self._fork(ReuseOptions(typed=typed), [f"{self.original.name} gives what you typed."])

    async def _fork(self, reuse: ReuseOptions, remarks: list[str]) -> None:
        redo = Redo(kept=(*self.place.kept, *reuse.redo.kept))
        await self._debugger.workflow.fork(self.place.checkpoint, replace(reuse, redo=redo))
        self._answer_as_before()
        notices = self._debugger.notices
        if notices.current is not None:
            notices.post(notices.current.kind, notices.current.text, *remarks, *notices.current.details)

    def _answer_as_before(self) -> None:
        """The step may have begun with a person's answer. Without that, the branch would not come to the call."""
        history = self._debugger.history
        history.refresh()
        live = self._debugger.workflow.live
        for request in list(history.catalog.open_requests.values()):
            answer = self.place.answers.get(request.record.slot)
            if answer is not None and live is not None and request.run == live.run:
                store_answer_record(history.catalog.record_store, request, answer)
        history.refresh()
