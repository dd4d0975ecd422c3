"""The first phase of a superstep: which executor gets which message."""

from collections.abc import Sequence

from msgspec import Struct

from stepscope.engine.routing import MessageRouter
from stepscope.graph.program import Program
from stepscope.history.deliveries import MessageDelivery, deliveries
from stepscope.history.records import Message, MessageRef
from stepscope.runtime.answers import Answer
from stepscope.runtime.failures import StepFailed, failure_of
from stepscope.runtime.position import Position


class StepPlan(Struct):
    """The messages that one step delivers, and who receives each."""

    id: str
    """Of the checkpoint that the step will make."""
    position: Position
    answers: Sequence[Answer]
    router: MessageRouter
    inbox: list[MessageDelivery]
    receivers: dict[str, list[int]]
    """For each receiver, in graph order, its indexes in the inbox."""


def plan_step(program: Program, position: Position, id: str, answers: Sequence[Answer]) -> StepPlan:
    router = MessageRouter(program, id, position.document["joins"])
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
    inbox = position.in_flight
    if answers:
        inbox = [*inbox, *deliveries(id, router.messages)]
    receivers: dict[str, list[int]] = {}
    for index, delivery in enumerate(inbox):
        receivers.setdefault(delivery.route.receiver, []).append(index)
    if len(receivers) > 1:
        receivers = {path: receivers[path] for path in sorted(receivers, key=program.order.__getitem__)}
    return StepPlan(id, position, answers, router, inbox, receivers)
