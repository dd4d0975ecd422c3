"""What is printed when a run has gone as far as it can: its outputs, why it stopped, and how to go on."""

import shlex
from itertools import takewhile

from stepscope.adapters.registry import FRAMEWORKS
from stepscope.cli.common import FAILED, OK, WAITING
from stepscope.cli.frames import frame_entries, note_innermost_frame
from stepscope.cli.output import CommandOutput
from stepscope.cli.run_loop import open_requests
from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.chats import transcript, turn_of
from stepscope.debug.queries.summaries import is_lost, question_text
from stepscope.errors import StepscopeError
from stepscope.history.document import CheckpointDocument
from stepscope.history.records import Status
from stepscope.runtime.options import has_gaps, shown_options
from stepscope.runtime.run_state import RunState
from stepscope.values.display import full_text, plain, preview
from stepscope.values.parts import fields_of, items_of
from stepscope.values.tree import TYPE, Tree, tag_of

_RESPONSE_MODULES = tuple(module for framework in FRAMEWORKS for module in framework.response_modules)


def report_run(debugger: Debugger, output: CommandOutput, target: str, store: str | None, *, can_resume: bool) -> int:
    """Returns the exit status."""
    selection = debugger.history.current_selection()
    live = debugger.workflow.live
    if live is None:  # a script ended its own process
        notice = debugger.notices.current
        raise StepscopeError(notice.text if notice else "The workflow's process has ended.")
    checkpoint = debugger.history.catalog.reader.checkpoint_data(live.head)
    requests = open_requests(debugger)
    reason = live.reason or selection.run.reason
    output.document = {
        "run": live.run,
        "status": live.status,
        "step": live.step,
        "outputs": plain(checkpoint.document["outputs"]),
        "requests": [{"id": each.id, "port": each.record.port, "data": plain(each.record.data)} for each in requests],
        "error": reason or None,
    }
    failures = selection.run.failures
    if live.status is Status.FAILED:
        output.document["frames"] = frame_entries(failures[0].frames) if failures else []
    for entry, request in zip(output.document["requests"], requests, strict=True):
        if request.refusals:
            entry["refusal"] = request.last_refusal
    if warnings := checkpoint.document.get("warnings"):
        output.document["warnings"] = warnings
    if live.unused_replacements:
        warnings = output.document["warnings"] = [*(warnings or ()), *live.unused_replacements]
    for warning in warnings or ():
        output.note(f"Warning: {warning}", "yellow")
    if not live.script and not output.as_json:  # a script prints its own
        for value in checkpoint.document["outputs"]:
            output.line(_output_text(value))
    for failure in failures:
        if failure.traceback and not live.script:
            output.note(failure.traceback.rstrip())
        if not output.as_json:
            note_innermost_frame(output, failure)
    if reason:
        output.note(reason, "red")
    if not output.as_json:
        if not live.script:
            for message in filter(is_lost, checkpoint.record.messages):
                output.note(f"Dropped {preview(message.value)}: {message.routes[0].reason}.", "yellow")
        for request in requests:
            output.note(question_text(request))
        output.note(f"Run {live.run}: {live.status.replace('_', ' ')} at step {live.step}.", "dim")
        if (
            can_resume
            and Status.FINISHED not in (live.status, selection.run.status)
            and live.status is not Status.STUCK
        ):
            command = _command_to_go_on(debugger, live, checkpoint.document, target, store)
            output.note(f"To go on: {command}", "dim")
    return {Status.FINISHED: OK, Status.WAITING: WAITING}.get(live.status, FAILED)


def _command_to_go_on(
    debugger: Debugger, live: RunState, document: CheckpointDocument, target: str, store: str | None
) -> str:
    words = ["stepscope", "resume", target.partition(" -- ")[0], "--run", live.run]
    if store:
        words += ["--store", store]
    if python := debugger.workflow.interpreter.python:
        words += ["--python", python]
    if not debugger.workflow.script_run_at(live.head):  # a script gives its own, to its forks too
        for name, option in shown_options(document).items():
            if has_gaps(option):
                words += [f"--{name}", "JSON"]
    # A script may fail while its run waits.
    if Status.WAITING in (live.status, debugger.history.current_selection().run.status):
        words += ["--answer", "JSON"]
    if live.status is Status.LIMIT_REACHED:
        words += ["--max-supersteps", "N"]
    if debugger.workflow.fleet:
        words += ["--temporal", debugger.workflow.fleet]
    return shlex.join(words)


def _output_text(tree: Tree) -> str:
    """Chat messages are shown as what was said, followed by any other keys of the state that holds them."""
    if chat := _conversation(tree):
        return chat
    fields = fields_of(tree)
    chat = _conversation(fields.get("messages"))
    if not chat:
        return full_text(tree)
    is_response = tag_of(tree) is not None and tree.get(TYPE, "").startswith(_RESPONSE_MODULES)
    others = [f"{key}: {full_text(item)}" for key, item in fields.items() if key != "messages" and not is_response]
    return "\n\n".join(filter(None, (chat, "\n".join(others))))


def _conversation(tree: Tree) -> str:
    """Empty unless it is a list of nothing but chat messages."""
    items = items_of(tree)
    turns = list(takewhile(lambda turn: turn.role, map(turn_of, items)))
    return transcript(turns) if len(turns) == len(items) else ""
