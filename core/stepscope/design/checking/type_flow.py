"""The types that travel along a design's edges, as far as reading can tell."""

import ast
import warnings
from collections.abc import Collection, Iterator
from itertools import pairwise

from stepscope.design.checking.builtin_entries import ANY, Types, only
from stepscope.design.checking.resolving import Resolved
from stepscope.design.formulas import check_text
from stepscope.design.model.wiring import Wire
from stepscope.values.expressions import Expression
from stepscope.values.schemas import did_you_mean

_PASS_ON = ("set_state", "switch", "delay")
_NUMBERS = frozenset({"int", "float"})


def _either(a: Types, b: Types) -> Types:
    if a.classes is None or b.classes is None:
        return ANY
    classes = a.classes | b.classes
    fields = None if a.fields is None or b.fields is None else a.fields | b.fields
    return Types(a.label if classes == a.classes else " | ".join(sorted(classes)), classes, fields)


def sent_types(resolved: Resolved, wires: list[Wire]) -> dict[str, Types]:
    """A built-in that sends its message on sends whatever reaches it."""
    design = resolved.design
    relays = {id for id, spec in design.executors.items() if spec.use in _PASS_ON and id != design.start}
    sent = {
        id: resolved.entries[id].sends if id in resolved.entries else ANY for id in design.executors.keys() - relays
    }
    onward: dict[str, list[tuple[str, bool]]] = {}
    for wire in wires:
        for arrow in (arrow for arrow in wire.arrows if arrow.target in relays):
            onward.setdefault(arrow.source, []).append((arrow.target, wire.kind == "fan-in"))
    changed = [id for id in design.executors if id in sent and sent[id].classes != frozenset()]
    for source in changed:
        for target, is_joined in onward.get(source, ()):
            arriving = only("list") if is_joined else sent[source]
            widened = _either(sent[target], arriving) if target in sent else arriving
            if widened != sent.get(target):
                sent[target] = widened
                changed.append(target)
    return dict.fromkeys(relays, ANY) | sent


def arriving_types(wires: list[Wire], sent: dict[str, Types]) -> dict[str, Types]:
    arriving: dict[str, Types] = {}
    for wire in wires:
        for arrow in wire.arrows:
            types = only("list") if wire.kind == "fan-in" else sent[arrow.source]
            arriving[arrow.target] = _either(arriving.get(arrow.target, types), types)
    return arriving


def absent_fields(paths: Collection[tuple[str, ...]], message: Types) -> Iterator[str]:
    """Whoever also looks at the message as a whole may be asking first whether a field is there."""
    if message.fields is not None and ("message",) not in paths:
        for name in dict.fromkeys(path[1] for path in paths if path[0] == "message" and path[1] not in message.fields):
            hint = did_you_mean(name, message.fields) or f" It has: {', '.join(sorted(message.fields))}."
            yield f"reads message.{name}, which is no field of the form.{hint}"


def mismatches(condition: str, message: Types) -> Iterator[str]:
    """Where a condition reads a field that is not there, or compares text with a number, which is never equal."""
    if not message.classes or check_text(condition, "condition"):
        return
    yield from (each.removesuffix(".") for each in absent_fields(Expression(condition).paths, message))
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(condition.strip(), mode="eval")
    for node in ast.walk(tree):
        for pair in pairwise((node.left, *node.comparators)) if isinstance(node, ast.Compare) else ():
            if any(isinstance(side, ast.Name) and side.id == "message" for side in pair):
                for value in (side.value for side in pair if isinstance(side, ast.Constant)):
                    if message.classes == {"str"} and type(value) in (int, float):
                        yield f"compares text with the number {value!r}. Make the message a number, or use int(message)"
                    elif message.classes <= _NUMBERS and type(value) is str:
                        yield f"compares a number with the text {value!r}. Remove the quotes"
