"""Finds every copy of a message in a checkpoint, and makes the edits that give them all a new text."""

import json
from collections.abc import Iterator
from typing import Any

from stepscope.debug.conversation.parts import Part, call_part, lists_in, texts_in
from stepscope.errors import ValueRefused
from stepscope.history.document import CheckpointData, values_in
from stepscope.history.value_paths import ValuePath
from stepscope.values.parts import fields_of, follow, items_of, parts_of
from stepscope.values.paths import Steps
from stepscope.values.schemas import parse_json
from stepscope.values.tool_calls import ARGUMENT_FIELDS, CALL_ID_FIELDS, tool_call_in
from stepscope.values.tree import Tree

_DEEPEST = 14
_NOT_RESTORED = "not_restored"
_NAMING_FIELDS = ("role", "type", "name", "author_name", "executor_id", *CALL_ID_FIELDS)
"""A message that says "user" is no copy of its role."""


def editable_values(checkpoint: CheckpointData) -> dict[ValuePath, Tree]:
    """Each key of state, and each message in flight."""
    values = {
        ValuePath(section, owner, (key,)): tree
        for section in ("shared", "state")
        for owner, kept in values_in(checkpoint.document, section).items()
        for key, tree in kept.items()
    }
    for number, delivery in enumerate(checkpoint.in_flight):
        values[ValuePath("messages", "", (number,))] = delivery.message.value
    return values


def parsed_arguments(text: str) -> dict[str, Any]:
    arguments = parse_json(text)
    if not isinstance(arguments, dict):
        raise ValueRefused('A tool\'s arguments must be a JSON object, such as {"id": 7}.')
    return arguments


def edits_of(checkpoint: CheckpointData, before: CheckpointData | None, part: Part, text: str) -> dict[ValuePath, Any]:
    """For what was said after `before`. The same words that were there already were said earlier, and stay."""
    edits = {}
    for root, tree in editable_values(checkpoint).items():
        found = dict(_edits_within(tree, part, text))
        for steps in _newest_copies(tree, list(found)):
            if before is None or root.section == "messages" or not _was_there(root.value_in(before), tree, steps):
                edits[root.child(*steps)] = found[steps]
    is_in_state = any(path.section == "shared" for path in edits)
    return {path: value for path, value in edits.items() if _is_read(checkpoint, path, is_in_state=is_in_state)}


def _is_read(checkpoint: CheckpointData, path: ValuePath, *, is_in_state: bool) -> bool:
    """Whether the run will read it. A graph with channels also stores what is only there to be seen."""
    frames = checkpoint.document["resume"]["frames"] if "resume" in checkpoint.document else {}
    graphs = [frame for frame in frames.values() if "channels" in frame]
    if path.section == "state":
        return path.steps[0] != _NOT_RESTORED
    if not graphs:
        return True
    if path.section == "shared":
        return any(frame["owner"] == path.owner for frame in graphs)
    value = checkpoint.in_flight[int(path.steps[0])].message.value
    sent = [task["value"] for frame in graphs for task in frame["tasks"] if task["send"] is not None]
    return value in sent or not is_in_state


def _was_there(old: Tree, new: Tree, steps: Steps) -> bool:
    """Within a list that is trimmed as it grows, new words may take the place of the same old ones."""
    for found in lists_in(new):
        depth = len(found.steps)
        if not found.is_lone and steps[:depth] == found.steps:
            count = int(steps[depth]) + 1
            return items_of(follow(old, found.steps))[:count] == found.items[:count]
    return bool(follow(old, steps) == follow(new, steps))


def _newest_copies(tree: Tree, places: list[Steps]) -> list[Steps]:
    """Of each list of messages, only those in the last message that has any."""
    for found in lists_in(tree) if places else ():
        depth = len(found.steps)
        within = [steps for steps in places if steps[:depth] == found.steps and not found.is_lone]
        earlier = [steps for steps in within if steps[depth] != within[-1][depth]]
        places = [steps for steps in places if steps not in earlier]
    return places


def _edits_within(tree: Tree, part: Part, text: str) -> Iterator[tuple[Steps, Any]]:
    if part.kind == "call":
        yield from _argument_edits(tree, part, parsed_arguments(text))
        return
    holders: list[tuple[Steps, Tree]] = [((), tree)]
    if part.kind == "result" and part.call_id:
        holders = [(steps, fields) for steps, fields in _records_in(tree) if _is_of_call(fields, part)]
    for start, holder in holders:
        for steps, found in texts_in(holder, start, _DEEPEST):
            if found.strip() == part.text.strip() and not (steps and steps[-1] in _NAMING_FIELDS):
                yield steps, text


def _is_of_call(fields: dict[str, Tree], part: Part) -> bool:
    return any(fields.get(name) == part.call_id for name in CALL_ID_FIELDS) and tool_call_in(fields) is None


def _argument_edits(tree: Tree, part: Part, arguments: dict[str, Any]) -> Iterator[tuple[Steps, Any]]:
    for steps, fields in _records_in(tree):
        call = tool_call_in(fields)
        if call is not None and call_part(call).key == part.key:
            inner = next(([name] for name in ("function", "function_call") if fields_of(fields.get(name))), [])
            holder = fields_of(fields[inner[0]]) if inner else fields
            for name in holder.keys() & ARGUMENT_FIELDS:
                is_text = type(holder[name]) is str
                yield (*steps, *inner, name), json.dumps(arguments, ensure_ascii=False) if is_text else arguments


def _records_in(tree: Tree, steps: Steps = ()) -> Iterator[tuple[Steps, dict[str, Tree]]]:
    if type(tree) in (dict, list) and len(steps) < _DEEPEST:
        if fields := fields_of(tree):
            yield steps, fields
        for part in parts_of(tree):
            yield from _records_in(part.tree, (*steps, part.step))
