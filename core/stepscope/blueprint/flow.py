"""The types that travel along a design's edges, as far as reading can tell."""

import ast
import warnings
from collections.abc import Iterator
from itertools import pairwise

from stepscope.blueprint.builtin_entries import ANY, Types, only
from stepscope.blueprint.formulas import check_text
from stepscope.blueprint.resolving import Resolved
from stepscope.blueprint.wiring import Wire

_PASS_ON = ("set_state", "switch", "delay")
_NUMBERS = frozenset({"int", "float"})


def _either(a: Types, b: Types) -> Types:
    if a.classes is None or b.classes is None:
        return ANY
    return a if b.classes <= a.classes else Types(" | ".join(sorted(a.classes | b.classes)), a.classes | b.classes)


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


def mismatches(condition: str, message: Types) -> Iterator[str]:
    """Where a condition compares text with a number, which is never equal to it and cannot be ordered."""
    if not message.classes or check_text(condition, "condition"):
        return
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
