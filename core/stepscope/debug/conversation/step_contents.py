"""Gathers the chat messages that one step wrote, sent and gave out, and what its models answered."""

from collections.abc import Iterator
from typing import NamedTuple

from stepscope.debug.calls.view import CallView
from stepscope.debug.conversation.parts import Part, lists_in, parts_of_message, texts_in
from stepscope.debug.conversation.tracked_lists import ListChange, ListLocation, TrackedList
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.history.document import CheckpointData, values_in
from stepscope.history.records import HandlerCall, StepRecord
from stepscope.runtime.calls.apis.openai_chat import message_json
from stepscope.values.changes import Change
from stepscope.values.tree import Tree

_KEPT = ("shared", "state")


class ModelAnswer(NamedTuple):
    """What a recorded model call of a step answered."""

    executor: str
    attempt: str
    messages: list[Tree]
    parts: list[Part]
    is_typed: bool


class MessageLists:
    """All lists of messages that have been seen along a line of checkpoints."""

    def __init__(self) -> None:
        self._tracked_lists: dict[ListLocation, dict[ListLocation, TrackedList]] = {}
        """By the value that they are in."""

    def kept(self) -> Iterator[TrackedList]:
        for root, tracked_lists in self._tracked_lists.items():
            if root.is_kept:
                yield from tracked_lists.values()

    def update(self, root: ListLocation, tree: Tree, executor: str) -> list[ListChange]:
        old = self._tracked_lists.pop(root, {})
        new = {}
        changes = []
        for found in lists_in(tree, root.steps):
            place = root._replace(steps=found.steps)
            tracked_list = old.pop(place, None)
            if tracked_list is None or (not root.is_kept and len(found.items) == 1):  # each sending of it is another
                tracked_list = TrackedList(place)
            new[place] = tracked_list
            changes.append(tracked_list.update(found.items, executor, is_lone=found.is_lone))
        if root.is_kept:
            changes += [tracked_list.update([], executor) for tracked_list in old.values()]
        if new:
            self._tracked_lists[root] = new
        return changes

    def changes_in(self, checkpoint: CheckpointData, *, is_first: bool) -> list[ListChange]:
        record = checkpoint.record
        changes = []
        for root, executor in self._written(checkpoint, is_first).items():
            value = values_in(checkpoint.document, root.section).get(root.owner, {}).get(str(root.steps[0]))
            changes += self.update(root, value, executor)
        for message in record.messages:
            if message.call is not None and message.call < len(record.calls):
                executor = record.calls[message.call].executor
                changes += self.update(ListLocation("sent", executor), message.value, executor)
            elif record.cause == "start" and message is record.messages[0]:  # the others are a router's Sends
                changes += self.update(ListLocation("sent", ""), message.value, "")
        for call in record.calls:
            for output in call.outputs:
                changes += self.update(ListLocation("output", call.executor), output, call.executor)
        return changes

    def _written(self, checkpoint: CheckpointData, is_first: bool) -> dict[ListLocation, str]:
        """The values of state that the step changed, each with who did."""
        record = checkpoint.record
        executors = {call.executor for call in record.calls}
        sole = next(iter(executors)) if len(executors) == 1 else ""
        changes = [(change, sole) for change in record.changes]
        if is_first:
            changes = [(Change("set", (section,)), "") for section in _KEPT]
        changes += [(change, call.executor) for call in record.calls for change in call.changes]
        written = {}
        for change, executor in changes:
            if change.path and change.path[0] in _KEPT:
                for root in self._roots_under(checkpoint, [str(each) for each in change.path[:3]]):
                    written[root] = executor or (root.owner if root.owner in executors else "")
        return written

    def _roots_under(self, checkpoint: CheckpointData, path: list[str]) -> list[ListLocation]:
        if len(path) == 3:
            return [ListLocation(path[0], path[1], (path[2],))]
        owners = values_in(checkpoint.document, path[0])
        present = [
            ListLocation(path[0], owner, (key,)) for owner in path[1:] or owners for key in owners.get(owner, ())
        ]
        return present + [root for root in self._tracked_lists if list(root[: len(path)]) == path]


def model_answers(index: CallIndex, record: StepRecord) -> list[ModelAnswer]:
    answers = []
    for call in record.calls:
        for use in call.effects:
            if use.returned and index.is_model_call(use.attempt):
                view = CallView(index.outline_with_result(use.attempt))
                messages = [message_json(each) for each in view.answers]
                parts = [part for each in messages for part in parts_of_message(each)]
                answers.append(ModelAnswer(call.executor, use.attempt, messages, parts, view.attempt.is_replacement))
    return answers


def typed_results(index: CallIndex, record: StepRecord) -> set[str]:
    """What a person put in place of the results of the step's calls."""
    uses = (use for call in record.calls for use in call.effects if index.source_of(use.attempt) == "typed")
    outcomes = (index.outline_with_result(use.attempt).outcome for use in uses)
    return {str(outcome.result).strip() for outcome in outcomes if outcome is not None}


def prompt_of(index: CallIndex, answer: ModelAnswer) -> list[Tree]:
    prompt = CallView(index.attempt(answer.attempt)).prompt
    return [message_json(each) for each in (*prompt.instructions, *prompt.messages)]


def passes_on(record: StepRecord, executor: str, text: str) -> bool:
    """Whether the executor put the text into anything that it wrote, sent or gave out."""
    calls: dict[int | None, HandlerCall] = {i: call for i, call in enumerate(record.calls) if call.executor == executor}
    values = [message.value for message in record.messages if message.call in calls]
    values += [change.value for call in calls.values() for change in call.changes]
    values += [output for call in calls.values() for output in call.outputs]
    return any(text in found for value in values for _, found in texts_in(value))
