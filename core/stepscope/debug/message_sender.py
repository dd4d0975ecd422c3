"""Sends a chat message to a workflow: as a first input, as the next turn, or as the reply that it waits for."""

import enum
import json
from typing import Any, NamedTuple

from stepscope.debug.conversation.chat_input import chat_answer, chat_value, takes_chat
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.errors import StepscopeError
from stepscope.history.records import Status
from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import UserInput
from stepscope.runtime.options import Options
from stepscope.values.approvals.answers import approval_taking_words, typed_approval
from stepscope.values.approvals.wording import what_to_type


class SendAction(enum.Enum):
    """What sending a message would do."""

    NOTHING = enum.auto()
    START = enum.auto()
    NEXT_TURN = enum.auto()
    ANSWER = enum.auto()
    TYPE_LINE = enum.auto()


class SendDecision(NamedTuple):
    """What sending would do now, with the words that tell the user."""

    action: SendAction
    hint: str
    request: StoredRequest | None = None
    needs_form: bool = False
    """Whether the input is more than a message, so that a dialog must ask for it."""
    is_approval: bool = False
    """Whether the request takes a decision. Its dialog opens all the same, since the calls are to be read."""


_NOT_NOW = {
    Status.RUNNING: "The run is going on. Send when it has answered.",
    Status.FAILED: "The run has failed. Resume it (F5), or edit a message.",
    Status.STUCK: "The run is stuck, so it takes no message.",
}
_STREAMING_KEYS = {"stream", "stream_tokens"}
_NEEDS_FORM = "This workflow's input is more than a message. Enter opens its form."


def decide_send(debugger: Debugger) -> SendDecision:
    workflow = debugger.workflow
    selection = debugger.history.selection
    if debugger.console.prompt is not None:
        return SendDecision(SendAction.TYPE_LINE, "Type the line that the script waits for")
    if workflow.busy:
        return _not_now(f"{workflow.busy}…")
    if selection is not None:
        return _decide_in_run(debugger, selection)
    if workflow.loaded is None:
        return _not_now("Open a workflow to talk to it.")
    if workflow.loaded.is_script:
        return _not_now("A script gives its own input. Press Run (F5).")
    if not takes_chat(workflow.loaded.topology.input_schema):
        return SendDecision(SendAction.START, _NEEDS_FORM, needs_form=True)
    return SendDecision(SendAction.START, "Type a message to start a run")


def _not_now(why: str) -> SendDecision:
    return SendDecision(SendAction.NOTHING, why)


def _decide_in_run(debugger: Debugger, selection: Selection) -> SendDecision:
    run = selection.run
    if not selection.is_present:
        return _not_now("This is the past. Edit a message, or go back to live (Ctrl+L) to send one.")
    requests = debugger.history.catalog.open_requests_of(run.id)
    if len(requests) == 1 and chat_answer(requests[0].record, "Hello") is not None:
        asker = requests[0].record.port.rpartition("/")[2]
        is_review = typed_approval(requests[0].record.data, requests[0].record.schema) is not None
        hint = "Type approve, or say what should change" if is_review else f"Reply to {asker}"
        return SendDecision(SendAction.ANSWER, hint, requests[0])
    if len(requests) == 1 and (words := _decision_words(requests[0])):
        return SendDecision(SendAction.ANSWER, f"Type {words}", requests[0], is_approval=True)
    if requests:
        return _not_now("The run waits for you to answer its request (Ctrl+I).")
    if debugger.workflow.is_running:
        return _not_now(_NOT_NOW[Status.RUNNING])
    if run.status is not Status.FINISHED:
        return _not_now(_NOT_NOW.get(run.status, "The run has not finished. Continue it (F5) first."))
    if selection.topology is None or not takes_chat(selection.topology.input_schema):
        return SendDecision(SendAction.NEXT_TURN, _NEEDS_FORM, needs_form=True)
    return SendDecision(SendAction.NEXT_TURN, "Type the next turn")


def _decision_words(request: StoredRequest) -> str:
    """What can be typed to decide a request for approval. Empty for any other request."""
    asked = request.record
    approval = approval_taking_words(asked.data, asked.schema)
    return what_to_type(approval.actions) if approval else ""


async def send_message(debugger: Debugger, text: str) -> bool:
    """Hand it over. True if that opened a run, which is left paused for `run_from_here`."""
    decision = decide_send(debugger)
    workflow = debugger.workflow
    if decision.action is SendAction.NOTHING:
        raise StepscopeError(decision.hint)
    if decision.action is SendAction.TYPE_LINE:
        await workflow.type_line(text)
        return False
    if decision.request is not None:
        answer = chat_answer(decision.request.record, text)
        await debugger.answers.send(decision.request.id, json_input(text if answer is None else answer))
        return False
    after = debugger.history.current_selection().run.id if decision.action is SendAction.NEXT_TURN else ""
    loaded = await workflow.reload()
    value = chat_value(loaded.topology.input_schema, text)
    if value is None:
        raise StepscopeError("The workflow's input does not take this message. Give it with Next turn or New run.")
    if after:
        options = workflow.options.of_run(debugger.history.catalog, after)
        await workflow.next_turn(after, json_input(value), options=_streaming(options, loaded.option_schemas))
    else:
        await workflow.start(json_input(value), options=_streaming(workflow.last_options(), loaded.option_schemas))
    return True


def json_input(value: Any) -> UserInput:
    return UserInput(json.dumps(value, ensure_ascii=False), is_json=True)


def _streaming(options: Options, schemas: dict[str, Any]) -> Options:
    """A chat asks for its replies as they are written, unless the config says otherwise."""
    taken = {name: value for name, value in options.items() if name in schemas}
    for key in _STREAMING_KEYS & schemas.get("config", {}).get("properties", {}).keys():
        taken["config"] = {key: True} | taken.get("config", {})
    return taken
