"""Forks a run with one message of its conversation changed."""

import json
from typing import Any

from stepscope.debug.asking_again import ask_again
from stepscope.debug.call_editor import CallEditor
from stepscope.debug.calls.typed_results import result_as_text, typed_answer
from stepscope.debug.calls.view import CallView
from stepscope.debug.conversation.chat_input import chat_answer
from stepscope.debug.conversation.copies import edits_of, parsed_arguments
from stepscope.debug.conversation.entries import NOWHERE, EntryAtStep
from stepscope.debug.conversation.parts import arguments_text
from stepscope.debug.debugger import Debugger
from stepscope.debug.message_sender import json_input
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.history.document import CheckpointData
from stepscope.history.effects import REUSE, Attempt
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.requests import StoredRequest
from stepscope.history.value_paths import ValuePath

_OBSTACLES = {
    "picture": "A picture cannot be typed. Change it in State.",
    "thought": "A model's reasoning cannot be changed. Edit its answer.",
    "question": "The code asks this. Change the answer, or what was said before.",
}
_ONLY_IN_CODE = (
    "The code wrote this for one model call, and no checkpoint holds it. "
    "To try another text, choose Edit and resend in Calls."
)


def obstacle_to_editing(said: EntryAtStep) -> str:
    if said.entry.is_pending:
        return "No checkpoint holds this yet. Edit it when its step has ended."
    if said.changed == NOWHERE:
        return "Edit it in the whole conversation, so that all its copies change."
    return _OBSTACLES.get(said.part.kind, "")


def editable_text(said: EntryAtStep) -> str:
    if said.part.kind == "call" and said.part.text.startswith("{"):
        try:
            return json.dumps(parsed_arguments(said.part.text), ensure_ascii=False, indent=2)
        except ValueRefused:  # the model's own mistake, which the user may want to mend
            return said.part.text
    return said.part.text


class MessageEditor:
    """The fork for one message of the selected conversation. It leaves the new branch paused.

    What a model or a person gave is given anew, so that the run itself makes all copies. Else each copy is edited.
    """

    def __init__(self, debugger: Debugger, said: EntryAtStep) -> None:
        if obstacle := obstacle_to_editing(said):
            raise StepscopeError(obstacle)
        self._debugger = debugger
        self._catalog = debugger.history.catalog
        self._said = said
        self._tool = said.entry.tool
        run, _ = split_checkpoint_id(said.changed.checkpoint)
        self._index = self._catalog.calls(self._catalog.tree(run).root)

    async def fork_with(self, text: str) -> None:
        said = self._said
        entry = said.entry
        if not text.strip() and said.part.kind != "result":
            raise ValueRefused("A message cannot be empty.")
        is_as_said = said.changed == entry.moment
        if is_as_said and entry.request:
            await self._answer_with(text)
        elif is_as_said and entry.attempt:
            attempt = self._index.attempt(entry.attempt)
            await self._replace(attempt, self._changed_answer(attempt, text))
        elif is_as_said and said.part.kind == "result" and self._needs_tool(text) and (call := self._tool_call()):
            await self._replace(call, text)
        else:
            await self._edit_copies(text, is_consumed=is_as_said and entry.is_consumed)

    async def ask_again(self) -> str:
        """Go back to where the request that it answers was open. Returns the id that the request has there."""
        return (await ask_again(self._debugger, self._request())).id

    def _request(self) -> StoredRequest:
        request = self._catalog.requests.get(self._said.entry.request)
        if request is None:
            raise StepscopeError("The request that this answers is no longer in the store.")
        return request

    async def _answer_with(self, text: str) -> None:
        answer = chat_answer(self._request().record, text)
        await self._debugger.answers.store(await self.ask_again(), json_input(text if answer is None else answer))

    def _where_said(self) -> CheckpointData:
        return self._catalog.reader.checkpoint_data(self._said.changed.checkpoint)

    def _before(self) -> CheckpointData:
        parent = self._where_said().record.parent
        if parent is None or self._said.changed.position == 0:
            raise StepscopeError("The checkpoint before this message is no longer in the store.")
        return self._catalog.reader.checkpoint_data(parent)

    async def _replace(self, attempt: Attempt, typed: str) -> None:
        await CallEditor(self._debugger, self._before().id, attempt).fork_with_typed(typed)

    def _changed_answer(self, attempt: Attempt, text: str) -> str:
        """The model's whole answer, of which the message may be only a part."""
        part = self._said.part
        answer = CallView(attempt).answers[0]
        calls = []
        for request in answer.tool_requests:
            is_edited = part.key == ("call", request.id, request.name, arguments_text(request.arguments))
            arguments = parsed_arguments(text) if is_edited else request.arguments
            calls.append({"id": request.id, "name": request.name, "arguments": arguments})
        return typed_answer(text if part.kind == "text" else answer.text, json.dumps(calls) if calls else "")

    def _needs_tool(self, text: str) -> bool:
        return self._said.entry.is_consumed or not self._edits_here(text)

    def _tool_call(self) -> Attempt | None:
        uses = (use for call in self._where_said().record.calls for use in call.effects if use.name == self._tool)
        attempts = [self._index.attempt(use.attempt) for use in uses if use.attempt in self._index.begun]
        same = [each for each in attempts if result_as_text(CallView(each)).split() == self._said.part.text.split()]
        asked = [each for each in same or attempts if self._has_arguments(each)]
        return next(iter(asked or same or attempts), None)

    def _has_arguments(self, attempt: Attempt) -> bool:
        call = self._said.entry.call
        return call is not None and arguments_text(CallView(attempt).request) == call.part.text

    def _edits_here(self, text: str) -> dict[ValuePath, Any]:
        before = self._before() if self._said.changed.position else None
        return edits_of(self._where_said(), before, self._said.part, text)

    async def _edit_copies(self, text: str, *, is_consumed: bool) -> None:
        checkpoint = self._where_said()
        edits = {}
        remarks = []
        if is_consumed and self._said.changed.position:  # it may have been on its way to the step that sent it
            earlier = edits_of(self._before(), None, self._said.part, text)
            edits = {path: value for path, value in earlier.items() if path.section == "messages"}
        if edits:
            checkpoint = self._before()
        else:
            edits = self._edits_here(text)
            if is_consumed:
                remarks.append(f"What was answered in step {checkpoint.step} stays: that step had the old text.")
        if not edits:
            is_output = self._said.entry.speaker and not self._said.is_prompt
            raise StepscopeError(
                "No state or message holds this, so no later step reads it." if is_output else _ONLY_IN_CODE
            )
        given = {str(path): json_input(value) for path, value in edits.items()}
        await self._debugger.workflow.fork(checkpoint.id, REUSE, given)
        notices = self._debugger.notices
        if notices.current is not None and remarks:
            notices.post(notices.current.kind, notices.current.text, *remarks, *notices.current.details)
