"""What a pill on an edge says of the message that it stands for. An empty text means no pill."""

from stepscope.debug.queries.chats import ChatTurn, last_turn
from stepscope.debug.queries.phrases import is_prose, is_signal
from stepscope.graph.node_roles import title_of
from stepscope.graph.topology import NodeInfo
from stepscope.values.display import counted, shorten
from stepscope.values.parts import RECORD_TAGS, parts_of, type_name
from stepscope.values.summaries import summary, text_summary
from stepscope.values.tree import Tree, tag_of

_LONGEST = 40
_LONGEST_NAME = 16
_LONGEST_CALL = 20
"""A pill has room for about this much, and a call that is cut says less than its name alone."""


def message_text(value: Tree) -> str:
    if is_signal(value):
        return ""
    if (turn := last_turn(value)) is not None:
        return shorten(_chat_text(turn), _LONGEST)
    if type(value) is dict and len(value) == 1 and tag_of(value) is None:
        return update_text(value)
    text = summary(value, _LONGEST, terse=tag_of(value) != "enum", quote=not is_prose(value))
    if text.startswith(f"{type_name(value)}: ") and text.endswith("…"):  # its fields do not fit
        return shorten(f"{type_name(value)} {_first_field(value)}".strip(), _LONGEST)
    return text


def turn_text(speaker: NodeInfo | None, verb: str) -> str:
    """`verb` is "gets" or "got". A long name is left out, since the edge points to it too."""
    name = title_of(speaker) if speaker else ""
    return f"{name if len(name) <= _LONGEST_NAME else ''} {verb} the turn".strip()


def update_text(update: dict[str, Tree]) -> str:
    """What a node wrote to the shared state: its last chat message, its one value, or else the keys."""
    if last_turn(update) is not None:
        return message_text(update)
    if len(update) == 1:
        [(key, value)] = update.items()
        return shorten(f"{key}: {summary(value, _LONGEST, terse=True)}", _LONGEST)
    return shorten(", ".join(update), _LONGEST)


def _first_field(record: Tree) -> str:
    """A record's first field tends to tell which one it is. If that is a record too, its own first field does."""
    while tag_of(record) in RECORD_TAGS:
        record = next((part.tree for part in parts_of(record)), None)
    return "" if record is None else summary(record, _LONGEST, quote=False, terse=True)


def _chat_text(turn: ChatTurn) -> str:
    if len(turn.calls) > 1:
        return counted(len(turn.calls), "tool call")
    if turn.calls:
        call = turn.calls[0]
        return call if len(call) <= _LONGEST_CALL else f"{call.partition('(')[0]}(…)"
    if turn.role == "tool" and turn.text.startswith(("{", "[")):
        return "tool result"
    return text_summary(turn.text, _LONGEST)
