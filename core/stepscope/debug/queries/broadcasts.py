"""Tells apart, in a handoff or a group chat, the messages that give an agent the turn and those that only inform it.

It goes by the shapes of stored values, so it needs no code and works on the runs of any release.
"""

from typing import NamedTuple

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.provenance import received
from stepscope.errors import StepscopeError
from stepscope.history.reader import Reader
from stepscope.history.records import HandlerCall, Message, StepRecord
from stepscope.values.turns import should_respond

_MOST_STEPS_OF_A_TURN = 8


class Turn(NamedTuple):
    """One executor's asking another to speak next. Both are paths."""

    giver: str
    speaker: str


def is_broadcast(message: Message) -> bool:
    """Whether it only keeps another agent's history in step."""
    return bool(message.source) and should_respond(message.value) is False


def gives_turn(message: Message) -> bool:
    """Whether it asks one agent to speak next. A request to several at once is no turn."""
    if not message.source or not should_respond(message.value):
        return False
    return sum(route.status == "delivered" for route in message.routes) == 1


def turns_given(record: StepRecord) -> list[Turn]:
    """Who got the turn in this step, and so speaks in the next."""
    return [
        Turn(message.source, route.target)
        for message in record.messages[record.early :]
        if gives_turn(message)
        for route in message.routes
        if route.status == "delivered"
    ]


def broadcast_calls(reader: Reader, id: str, record: StepRecord) -> set[int]:
    """The indexes in `record.calls` of those that only took a broadcast in: they sent, output and called nothing."""
    senders = {message.call for message in record.messages}
    silent = {index for index, call in enumerate(record.calls) if index not in senders and _is_silent(call)}
    if not silent:  # as in most steps, which then need not read the record before
        return silent
    given = [delivery for _, delivery in received(reader, id, record)]
    return {index for index in silent if (delivery := given[index]) and is_broadcast(delivery.message)}


def calls_that_acted(reader: Reader, id: str, record: StepRecord) -> list[HandlerCall]:
    """A step's calls, without those that only took a broadcast in. It is empty if the step did nothing else."""
    quiet = broadcast_calls(reader, id, record)
    return [call for index, call in enumerate(record.calls) if index not in quiet]


def turn_in_progress(selection: Selection) -> Turn | None:
    """The turn by which the last agent to act came to speak, if it was given a few steps ago and not passed on."""
    reader = selection.catalog.reader
    acted: set[str] = set()
    for position in range(selection.position, max(selection.position - _MOST_STEPS_OF_A_TURN, -1), -1):
        id = selection.line[position]
        try:
            record = reader.record(id)
            if turns := turns_given(record):
                return turns[-1] if acted == {turns[-1].speaker} else None
            acted.update(call.executor for call in calls_that_acted(reader, id, record))
        except StepscopeError:  # the checkpoint list tells of a damaged step
            return None
    return None


def _is_silent(call: HandlerCall) -> bool:
    return not (call.outputs or call.effects)
