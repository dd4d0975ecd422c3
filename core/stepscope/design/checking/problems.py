"""Everything that reading shows to be wrong with a design. No Python of the user's runs."""

import unicodedata
from collections.abc import Collection, Iterator

from stepscope.design.checking.builtin_entries import ANY, Types, only
from stepscope.design.checking.resolving import MAX_EXECUTORS, Resolved
from stepscope.design.checking.type_flow import absent_fields, arriving_types, mismatches, sent_types
from stepscope.design.model.design import Design, Problem
from stepscope.design.model.wiring import Arrow, Wire, wires_of
from stepscope.errors import StepscopeError
from stepscope.graph.builder import check_key
from stepscope.graph.executors import Node
from stepscope.values.schemas import did_you_mean

_MOST_GUESSES = 20
_SECTIONS = ("start", "shared", "executors", "edges")


def problems_of(resolved: Resolved) -> list[Problem]:
    """In order of lines. Those of an included file follow, and are about the executor that includes it."""
    found = _own_problems(resolved)
    seen = {resolved}
    for id, child in resolved.children.items():
        for member in (each for each in child.family() if each not in seen):
            seen.add(member)
            found += [Problem(each.file, each.line, each.message, id) for each in _own_problems(member)]
    return found


def _own_problems(resolved: Resolved) -> list[Problem]:
    design = resolved.design
    wires = wires_of(resolved.design)
    # A misspelt section would make everything that refers to it wrong too.
    absent = [name for name in _SECTIONS if name not in design.lines]
    misspelt = [line for key, line in design.lines.items() if key not in _SECTIONS and _hint(key, absent)]
    if causes := [problem for problem in resolved.problems if problem.line in misspelt]:
        return causes
    sent = sent_types(resolved, wires)
    found = [*resolved.problems, *_names(design), *_edges(design), *_arrows(resolved, wires, sent)]
    found += _reads(resolved, arriving_types(wires, sent))
    # A wrong edge would make everything behind it unreachable too.
    if len({arrow.edge for wire in wires for arrow in wire.arrows}) == len(design.edges):
        found += _unreachable(design, wires)
    return sorted(dict.fromkeys(found), key=lambda problem: problem.line)


def _hint(id: str, known: Collection[str]) -> str:
    return did_you_mean(id, known) or did_you_mean(unicodedata.normalize("NFKC", id).lower(), known)


def _names(design: Design) -> Iterator[Problem]:
    def at(key: str, message: str) -> Problem:
        return Problem(design.file, design.lines.get(key, 1), message)

    if design.start is None:
        first = next(iter(design.executors), None)
        advice = "Add an executor." if first is None else f"Name the first executor, as in 'start: {first}'."
        yield at("start", f"There is no start. {advice}")
    elif design.start not in design.executors:
        yield at("start", f"The start {design.start!r} is no executor.{_hint(design.start, design.executors)}")
    if len(design.executors) > MAX_EXECUTORS:
        yield at("executors", f"A design may have at most {MAX_EXECUTORS:,} executors.")
    if not (design.name or "").isprintable():
        yield at("name", "The name must be one line of printable text.")
    for key in design.shared:
        try:
            check_key(key)
        except StepscopeError as error:
            yield at("shared", str(error))
    taken = set(design.executors)
    for id, spec in design.executors.items():
        try:
            Node(id)
        except StepscopeError as error:
            yield Problem(design.file, spec.line, str(error), id)
        for old in spec.was:
            if old in taken:
                yield Problem(
                    design.file, spec.line, f"{id} was {old!r}, but that id is taken. Remove it from was.", id
                )
            taken.add(old)


def _edges(design: Design) -> Iterator[Problem]:
    guesses = _MOST_GUESSES
    for index, edge in enumerate(design.edges):
        messages = []
        for id in (*edge.sources, *edge.targets):
            if id not in design.executors:
                guesses -= 1
                messages.append(f"There is no executor {id!r}.{_hint(id, design.executors if guesses > 0 else ())}")
        if edge.has_two_lists:
            messages.append("An edge has a list in from or in to, not in both. Put a fan_in between them.")
        yield from (Problem(design.file, edge.line, message, edge=index) for message in messages)


def _arrows(resolved: Resolved, wires: list[Wire], sent: dict[str, Types]) -> Iterator[Problem]:
    design = resolved.design
    plain: set[tuple[object, ...]] = set()
    for wire in wires:
        sources = tuple(arrow.source for arrow in wire.arrows) if wire.kind == "fan-in" else None
        fallback = wire.defaults[0] if wire.kind == "switch" and wire.defaults else None
        for arrow in wire.arrows:
            messages = list(_faults(resolved, wire, arrow, sent[arrow.source]))
            if (key := (arrow.source, arrow.target, arrow.when, sources)) in plain:
                messages.append("is there twice. Remove one")
            elif fallback and arrow.when is None and arrow is not fallback:
                messages.append(
                    f"needs a condition, or else the edge to {fallback.target} does: a switch has one default"
                )
            plain.add(key)
            for message in messages:
                text = f"The edge {arrow.source} → {arrow.target} {message}{'.' * (not message.endswith('?'))}"
                yield Problem(design.file, design.edges[arrow.edge].line, text, edge=arrow.edge)


def _reads(resolved: Resolved, arriving: dict[str, Types]) -> Iterator[Problem]:
    design = resolved.design
    for id, paths in resolved.reads.items():
        for message in absent_fields(paths, ANY if id == design.start else arriving.get(id, ANY)):
            yield Problem(design.file, design.executors[id].line, f"{id} {message}", id)


def _faults(resolved: Resolved, wire: Wire, arrow: Arrow, sent: Types) -> Iterator[str]:
    source = resolved.entries.get(arrow.source)
    target = resolved.entries.get(arrow.target)
    accepted = target.accepts if target else ANY
    if wire.kind == "fan-in":
        if arrow.when is not None or (source and source.use == "switch"):
            yield "joins a fan-in, so it can have no condition and cannot leave a switch. Put an executor between"
        if not only("list").could_reach(accepted):
            yield f"cannot carry anything: a fan-in makes a list, but {arrow.target} accepts {accepted.label}"
    if sent.classes == frozenset():
        yield f"cannot carry anything: {arrow.source} sends nothing"
    elif wire.kind != "fan-in" and not sent.could_reach(accepted):
        yield f"cannot carry anything: {arrow.source} sends {sent.label}, but {arrow.target} accepts {accepted.label}"
    if arrow.when is not None:
        yield from mismatches(arrow.when, sent)


def _unreachable(design: Design, wires: list[Wire]) -> Iterator[Problem]:
    if design.start not in design.executors:
        return
    onward: dict[str | None, list[str]] = {}
    for arrow in (arrow for wire in wires for arrow in wire.arrows):
        onward.setdefault(arrow.source, []).append(arrow.target)
    reached = [design.start]
    for each in reached:
        reached += onward.pop(each, ())
    for id in sorted(design.executors.keys() - set(reached)):
        message = f"{id} is unreachable: no edges lead to it from the start, {design.start}."
        yield Problem(design.file, design.executors[id].line, message, id)
