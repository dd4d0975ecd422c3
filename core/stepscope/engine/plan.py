"""The first third of a superstep: who gets what."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from stepscope.engine.routing import Router
from stepscope.graph.program import Program
from stepscope.history.deliveries import MessageDelivery, deliveries
from stepscope.history.document import CheckpointDocument
from stepscope.history.records import Message, MessageRef
from stepscope.runtime.failures import StepFailed, failure_of
from stepscope.values.changes import Change
from stepscope.values.tree import Tree


class Position(Struct):
    """Where a run stands between two steps."""

    head: str
    step: int
    document: CheckpointDocument
    in_flight: list[MessageDelivery]
    unrecorded: list[Change] = []
    """How `document` differs from the head's because the code changed. The next step records it."""


class Answer(NamedTuple):
    request: str
    slot: str
    value: Tree


class Plan(Struct):
    id: str
    """Of the checkpoint that the step will make."""
    position: Position
    answers: Sequence[Answer]
    router: Router
    inbox: list[MessageDelivery]
    turns: dict[str, list[int]]
    """For each receiver, in graph order, its places in the inbox."""


def plan_step(program: Program, position: Position, id: str, answers: Sequence[Answer]) -> Plan:
    router = Router(program, id, position.document["joins"])
    for answer in answers:
        request = position.document["requests"][answer.slot]
        causes = [MessageRef(*request["from"])]
        message = Message(
            request["port"], answer.value, [], causes=causes, answers=answer.request, request=request["data"]
        )
        try:
            router.send(message)
        except Exception as error:
            raise StepFailed(failure_of(request["port"], error, answer.value), error) from error
    inbox = [*position.in_flight, *deliveries(id, router.messages)] if answers else position.in_flight
    turns: dict[str, list[int]] = {}
    for index, delivery in enumerate(inbox):
        turns.setdefault(delivery.route.receiver, []).append(index)
    if len(turns) > 1:
        turns = {path: turns[path] for path in sorted(turns, key=program.order.__getitem__)}
    return Plan(id, position, answers, router, inbox, turns)
