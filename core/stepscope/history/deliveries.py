"""Which messages of a checkpoint reach an executor."""

from typing import NamedTuple

from stepscope.history.records import Message, MessageRef, Route, StepRecord
from stepscope.history.store import new_tuple


class MessageDelivery(NamedTuple):
    """One message on one route that delivers it."""

    ref: MessageRef
    message: Message
    route: Route


def deliveries(
    checkpoint: str, messages: list[Message], start: int = 0, stop: int | None = None
) -> list[MessageDelivery]:
    found = []
    for number, message in enumerate(messages[start:stop], start):
        for route in message.routes:
            if route.status == "delivered":
                found.append(new_tuple(MessageDelivery, (new_tuple(MessageRef, (checkpoint, number)), message, route)))
    return found


def in_flight(checkpoint: str, record: StepRecord) -> list[MessageDelivery]:
    """The deliveries that the step after this checkpoint makes."""
    return deliveries(checkpoint, record.messages, record.early)


def inbox(checkpoint: str, record: StepRecord, parent: StepRecord) -> list[MessageDelivery]:
    """All that a step delivered, as its calls number it."""
    return [
        *in_flight(record.parent or "", parent),
        *deliveries(checkpoint, record.messages, 0, record.early),
    ]
