"""What a message, a question, an answer or a write amounts to, in a phrase. All go by the shapes of values."""

from collections.abc import Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from stepscope.debug.queries.chats import call_to_approve, last_turn, one_line_summary, plan_in, turn_of
from stepscope.debug.queries.summaries import WIDTH
from stepscope.graph.node_names import NodeNames
from stepscope.graph.topology import parent_of
from stepscope.history.document import CheckpointData
from stepscope.history.records import HandlerCall
from stepscope.values.approvals.agent_framework import is_handoff
from stepscope.values.changes import Change
from stepscope.values.display import counted, fits, shorten
from stepscope.values.parts import RECORD_TAGS, fields_of, items_of, size_of, text_in, type_name
from stepscope.values.summaries import decisions_text, summary, text_summary
from stepscope.values.tree import Tree, tag_of
from stepscope.values.turns import should_respond

THE_TURN = "the turn to speak"
"""What a message gives that only asks an agent to respond."""

_LONGEST_RESULT = 80
_LONGEST_CHOICE = 24
_MOST_COUNTED = 1000
_MOST_FIELDS = 20
_SIGNALS = ("ActionTrigger", "ActionComplete", "ConditionResult", "LoopIterationResult", "LoopControl")
_REMARKS = ("comment", "reason", "feedback", "note")


class Phrase(NamedTuple):
    """A few words, and fewer for where those have no room. `kind` is as a StepSummary's."""

    text: str
    kind: str = "sent"
    brief: str = ""


def handing_over(speaker: str) -> Phrase:
    return Phrase(f"hands over to {speaker}", "turn", f"→ {speaker}")


def hands_over(call: HandlerCall, names: NodeNames) -> bool:
    if any(note.text == "handoff_sent" for note in call.notes):
        return True
    return any(names.handoff_target(use.name) for use in call.effects)


def own_outputs(call: HandlerCall, names: NodeNames) -> list[Tree]:
    """Without the result of the tool by which an agent hands over, which its framework outputs."""
    if not hands_over(call, names):
        return call.outputs
    return [each for each in call.outputs if not ((turn := last_turn(each)) and turn.role == "tool")]


def is_plain(value: Tree) -> bool:
    """Whether it is a number, a word or the like, which says all by itself."""
    return size_of(value) is None


def is_signal(value: Tree) -> bool:
    """Whether it only tells the next action of a declarative workflow to run."""
    return tag_of(value) in RECORD_TAGS and type_name(value) in _SIGNALS


def is_prose(value: Tree) -> bool:
    return type(value) is str and " " in value[:WIDTH].strip()


def speech_phrase(values: Sequence[Tree], names: NodeNames, limit: int) -> Phrase | None:
    """What an agent or its tools said in the last of `values`. None if that carries no chat message."""
    turn = last_turn(values[-1])
    if turn is None:
        return None
    if turn.role == "tool":
        count = sum(map(_results_in, values))
        is_short = count <= 1 and len(turn.text) <= _LONGEST_RESULT and not turn.text.startswith(("{", "["))
        return Phrase(text_summary(turn.text, limit) if is_short else counted(max(count, 1), "result"))
    if not turn.calls:
        return Phrase(text_summary(turn.text, limit))
    tools = [call.partition("(")[0].rpartition(" ")[2] for call in turn.calls]
    if speaker := names.handoff_target(tools[0]):
        return handing_over(speaker)
    listed = ", ".join(dict.fromkeys(tools))
    return Phrase(f"asks for {listed}", brief=f"→ {listed}")


def _results_in(value: Tree) -> int:
    messages = items_of(fields_of(value).get("messages", value))[-_MOST_COUNTED:] or [value]
    return len(list(takewhile(lambda each: turn_of(each).role == "tool", reversed(messages))))


def value_text(value: Tree, limit: int, *, quote: bool = True) -> str:
    """A text of several words needs no quotes."""
    return one_line_summary(value, limit, terse=True, quote=quote and not is_prose(value))


def message_text(value: Tree, limit: int) -> str:
    """For where there is more room than in a list. Empty for an update that changes nothing."""
    if value == {} or is_signal(value):
        return ""
    if last_turn(value):
        return one_line_summary(value, limit, terse=True)
    return THE_TURN if should_respond(value) else summary(value, limit)


def question_phrase(data: Tree, limit: int) -> Phrase:
    if call := call_to_approve(data):
        return Phrase(f"asks to approve {call}", "request", f"asks about {call.partition('(')[0]}")
    if plan_in(data):
        return Phrase("asks to approve the plan", "request")
    return Phrase(f"asks {value_text(data, limit)}", "request")


def is_verdict(answer: Tree) -> bool:
    return bool(decisions_text(answer)) or type(fields_of(answer).get("approved")) is bool


def asked_at(before: CheckpointData, port: str) -> Tree:
    """What a port was asking at a checkpoint. None if it was not."""
    return next((each["data"] for each in before.document["requests"].values() if each["port"] == port), None)


def answer_text(answer: Tree, limit: int, asked: Tree = None) -> str:
    """A form that approves or rejects something begins with that, then has its remark and its short fields."""
    if answer == [] and is_handoff(asked):
        return "Ended the conversation"
    if type(answer) is bool:
        return "Yes" if answer else "No"
    if decided := decisions_text(answer, limit):
        return shorten(decided, limit)
    fields = fields_of(answer)
    if type(fields.get("approved")) is not bool:
        return one_line_summary(answer, limit, terse=True, quote=False)
    verdict = "Approved" if fields["approved"] else "Rejected"
    said = text_in(fields, *_REMARKS, *list(fields)[:_MOST_FIELDS])
    if said:
        verdict += f": {text_summary(said, limit)}"
    others = [(name, value) for name, value in islice(fields.items(), _MOST_FIELDS) if name != "approved"]
    short = [f"{name}: {value_text(value, limit, quote=False)}" for name, value in others if _is_choice(value, said)]
    return f"{verdict} ({', '.join(short)})" if short else verdict


def _is_choice(value: Tree, remark: str) -> bool:
    """Whether it is a number or a word, other than the remark."""
    is_short = is_plain(value) and fits(value, _LONGEST_CHOICE)
    return is_short and not is_prose(value) and value not in (None, "", remark)


def writes_phrase(changes: Sequence[Change], names: NodeNames, limit: int) -> Phrase | None:
    """None if none of them is to the user's state. One plain value is given, and others are only named."""
    own = [each for each in changes if each.path[0] in ("state", "shared") and len(each.path) > 2]
    own = [each for each in own if not names.is_internal(str(each.path[0]), str(each.path[1]), str(each.path[2]))]
    if not own:
        return None
    keys = list(dict.fromkeys(str(each.path[2]) for each in own))
    first = own[0]
    if len(own) == 1 and first.op == "set" and len(first.path) == 3 and is_plain(first.value):
        value = summary(first.value, limit, terse=True)
        return Phrase(value if keys[0] == names.title(str(first.path[1])) else f"{keys[0]}: {value}", "quiet")
    if len(keys) == 1 and first.path[0] == "shared":
        return Phrase(f"wrote shared.{keys[0]}", "quiet", f"wrote {keys[0]}")
    return Phrase(f"wrote {', '.join(keys)}", "quiet")


def targets_text(source: str, targets: Sequence[str], names: NodeNames) -> str:
    """Those in the sender's own group go by their titles alone."""
    group = parent_of(source)
    named = (names.title(each) if parent_of(each) == group else names.name(each) for each in targets)
    return ", ".join(dict.fromkeys(named))
