"""The types that travel along a design's edges, as far as reading can tell."""

import ast
from collections.abc import Collection, Iterator
from itertools import pairwise

from stepscope.design.checking.resolving import ResolvedDesign
from stepscope.design.formulas import check_text
from stepscope.design.model.catalogue_entry import ANY, MessageTypes, exact_type
from stepscope.design.model.connections import EdgeGroup
from stepscope.values.expressions import ParsedExpression
from stepscope.values.schemas import did_you_mean

_PASS_ON = ("set_state", "switch", "delay")
_MOST_FIELDS_SUGGESTED = 100
_NUMBERS = frozenset({"int", "float"})


def _either(a: MessageTypes, b: MessageTypes) -> MessageTypes:
    if a.classes is None or b.classes is None:
        return ANY
    classes = a.classes | b.classes
    fields = None
    if a.fields is not None and b.fields is not None:
        fields = a.fields | b.fields
    if classes == a.classes:
        return MessageTypes(a.label, classes, fields)
    return MessageTypes(" | ".join(sorted(classes)), classes, fields)


def sent_types(resolved: ResolvedDesign, edge_groups: list[EdgeGroup]) -> dict[str, MessageTypes]:
    """What each executor sends. A built-in that passes its message on sends whatever reaches it."""
    design = resolved.design
    relays = {id for id, spec in design.executors.items() if spec.use in _PASS_ON and id != design.start}
    sent = {
        id: resolved.entries[id].sends if id in resolved.entries else ANY for id in design.executors.keys() - relays
    }
    onward: dict[str, list[tuple[str, bool]]] = {}
    for edge_group in edge_groups:
        for connection in (connection for connection in edge_group.connections if connection.target in relays):
            onward.setdefault(connection.source, []).append((connection.target, edge_group.kind == "fan-in"))
    changed = [id for id in design.executors if id in sent and sent[id].classes != frozenset()]
    for source in changed:
        for target, is_joined in onward.get(source, ()):
            arriving = exact_type("list") if is_joined else sent[source]
            if target in sent:
                widened = _either(sent[target], arriving)
            else:
                widened = arriving
            if widened != sent.get(target):
                sent[target] = widened
                changed.append(target)
    return dict.fromkeys(relays, ANY) | sent


def arriving_types(edge_groups: list[EdgeGroup], sent: dict[str, MessageTypes]) -> dict[str, MessageTypes]:
    arriving: dict[str, MessageTypes] = {}
    for edge_group in edge_groups:
        for connection in edge_group.connections:
            if edge_group.kind == "fan-in":
                types = exact_type("list")
            else:
                types = sent[connection.source]
            arriving[connection.target] = _either(arriving.get(connection.target, types), types)
    return arriving


def absent_fields(paths: Collection[tuple[str, ...]], message: MessageTypes) -> Iterator[str]:
    """Reads of fields that a form lacks. An expression that also reads all of the message may be checking first."""
    if message.fields is not None and ("message",) not in paths:
        for name in dict.fromkeys(path[1] for path in paths if path[0] == "message" and path[1] not in message.fields):
            hint = ""
            if len(message.fields) <= _MOST_FIELDS_SUGGESTED:
                hint = did_you_mean(name, message.fields) or f" It has: {', '.join(sorted(message.fields))}."
            yield f"reads message.{name}, which is no field of the form.{hint}"


def mismatches(condition: str, message: MessageTypes) -> Iterator[str]:
    """Where a condition reads a field that is not there, or compares text with a number, which is never equal."""
    if not message.classes or check_text(condition, "condition"):
        return
    expression = ParsedExpression(condition)
    yield from (each.removesuffix(".") for each in absent_fields(expression.paths, message))
    for node in ast.walk(expression.tree):
        if not isinstance(node, ast.Compare):
            continue
        for pair in pairwise((node.left, *node.comparators)):
            if any(isinstance(side, ast.Name) and side.id == "message" for side in pair):
                for value in (side.value for side in pair if isinstance(side, ast.Constant)):
                    if message.classes == {"str"} and type(value) in (int, float):
                        yield f"compares text with the number {value!r}. Make the message a number, or use int(message)"
                    elif message.classes <= _NUMBERS and type(value) is str:
                        yield f"compares a number with the text {value!r}. Remove the quotes"
