"""The requests that Stepscope and the frameworks make themselves, known by their shape."""

import re
from itertools import islice

from stepscope.history.records import RequestRecord
from stepscope.runtime.calls.in_doubt import MAY_HAVE_TAKEN_EFFECT, is_about_changed_code
from stepscope.values.approvals.registry import approval_in, calls_to_approve
from stepscope.values.codec import Codec
from stepscope.values.display import preview, shorten
from stepscope.values.parts import fields_of, items_of, text_in
from stepscope.values.tool_calls import ToolCall
from stepscope.values.tree import Tree

_MOST_ARGUMENTS = 20
_LONGEST_SEARCHED = 2000
_PAUSE = re.compile(r"The graph stops (before|after) (.+), as its interrupt_\1 says\.")
_TASK = re.compile(r"following user request:\s+(.+?)(?:\n\n\n|\Z)", re.DOTALL)


def pause_question(record: RequestRecord) -> str:
    """For a graph that was told to stop before or after a node. Empty for any other request."""
    found = _PAUSE.fullmatch(record.data[:_LONGEST_SEARCHED]) if type(record.data) is str else None
    if found is None:
        return ""
    when, nodes = found.groups()
    return f"Continue with {nodes}?" if when == "before" else f"Continue after {nodes}?"


def doubt_question(record: RequestRecord, limit: int) -> str:
    """For a call in doubt. The call takes at most `limit` characters."""
    fields = fields_of(record.data)
    given = [preview(each, limit) for each in items_of(fields.get("args"))[:_MOST_ARGUMENTS]]
    named = islice(fields_of(fields.get("kwargs")).items(), _MOST_ARGUMENTS)
    given += [f"{name}={preview(value, limit)}" for name, value in named]
    call = shorten(f"{text_in(fields, 'call')}({', '.join(given)}", limit - 1) + ")"
    earlier = fields_of(fields.get("earlier"))
    if is_about_changed_code(record):
        return f"Run the new code of {call}?"
    if "args" in earlier:
        return f"Also call {call}?"
    if earlier:
        return f"Call {call} again?"
    if MAY_HAVE_TAKEN_EFFECT in text_in(fields, "doubt"):
        return f"Did {call} take effect?"
    return f"Call {call}?"


def arguments_of(call: Tree) -> dict[str, Tree]:
    """Of a call in doubt, or of the earlier call that it would follow, by name."""
    fields = fields_of(call)
    args = items_of(fields.get("args"))
    if len(args) == 1:
        numbered = {"argument": args[0]}
    else:
        numbered = {f"argument_{number}": each for number, each in enumerate(args, 1)}
    return numbered | fields_of(fields.get("kwargs"))


def calls_in(record: RequestRecord) -> list[ToolCall]:
    """The calls that a request wants approved. Empty for any other request."""
    if calls := calls_to_approve(record.data):  # which is quick, since it converts no arguments
        return calls
    approval = approval_in(record.data, record.schema)
    actions = [each for each in approval.actions if each.arguments is not None] if approval else []
    return [ToolCall(each.name, Codec().encode(each.arguments), "") for each in actions]


def task_of(plan: str) -> str:
    """The task that a plan begins by repeating. A manager with a prompt of its own may not, and then it is the plan."""
    found = _TASK.search(plan[:_LONGEST_SEARCHED])
    return found[1] if found else plan
