"""Everything that reading shows to be wrong with a design. No Python of the user's runs."""

import unicodedata
from collections.abc import Collection, Iterator

from stepscope.design.checking.resolving import MAX_EXECUTORS, MAX_HINTS, ResolvedDesign
from stepscope.design.checking.type_flow import absent_fields, arriving_types, mismatches, sent_types
from stepscope.design.model.catalogue_entry import ANY, MessageTypes, exact_type
from stepscope.design.model.connections import Connection, EdgeGroup, edge_groups_of
from stepscope.design.model.design import Design, DesignError, Problem
from stepscope.errors import StepscopeError
from stepscope.graph.builder import check_key
from stepscope.graph.executors import Node
from stepscope.graph.names import refused_character
from stepscope.values.schemas import did_you_mean

_SECTIONS = ("start", "shared", "executors", "edges")


def problems_of(resolved: ResolvedDesign) -> list[Problem]:
    """All problems, in order of lines. Those of an included file follow, under the executor that includes it."""
    found = _own_problems(resolved)
    seen = {resolved}
    for id, child in resolved.children.items():
        for member in (each for each in child.all_designs() if each not in seen):
            seen.add(member)
            found += [Problem(each.file, each.line, each.message, id) for each in _own_problems(member)]
    return found


def raise_for_problems(resolved: ResolvedDesign) -> None:
    """Raises DesignError if the design has any problem."""
    if problems := problems_of(resolved):
        raise DesignError(problems)


def _own_problems(resolved: ResolvedDesign) -> list[Problem]:
    design = resolved.design
    edge_groups = edge_groups_of(resolved.design)
    # A misspelt section would make everything that refers to it wrong too.
    absent = [name for name in _SECTIONS if name not in design.lines]
    misspelt = [line for key, line in design.lines.items() if key not in _SECTIONS and _hint(key, absent)]
    if causes := [problem for problem in resolved.problems if problem.line in misspelt]:
        return causes
    sent = sent_types(resolved, edge_groups)
    found = [
        *resolved.problems,
        *_name_problems(design),
        *_edge_problems(design),
        *_connection_problems(resolved, edge_groups, sent),
    ]
    found += _read_problems(resolved, arriving_types(edge_groups, sent))
    # A wrong edge would make everything behind it unreachable too.
    if len({connection.edge for edge_group in edge_groups for connection in edge_group.connections}) == len(
        design.edges
    ):
        found += _unreachable(design, edge_groups)
    return sorted(dict.fromkeys(found), key=lambda problem: problem.line)


def _hint(id: str, known: Collection[str]) -> str:
    return did_you_mean(id, known) or did_you_mean(unicodedata.normalize("NFKC", id).lower(), known)


def _name_problems(design: Design) -> Iterator[Problem]:
    def at(key: str, message: str) -> Problem:
        return Problem(design.file, design.lines.get(key, 1), message)

    if design.start is None:
        first = next(iter(design.executors), None)
        if first is None:
            advice = "Add an executor."
        else:
            advice = f"Name the first executor, as in 'start: {first}'."
        yield at("start", f"There is no start. {advice}")
    elif design.start not in design.executors:
        yield at("start", f"The start {design.start!r} is no executor.{_hint(design.start, design.executors)}")
    if len(design.executors) > MAX_EXECUTORS:
        yield at("executors", f"A design may have at most {MAX_EXECUTORS:,} executors.")
    if character := refused_character(design.name or ""):
        yield at("name", f"The name must be one line of printable text, but it holds {character}.")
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


def _edge_problems(design: Design) -> Iterator[Problem]:
    hints_left = MAX_HINTS
    for index, edge in enumerate(design.edges):
        messages = []
        for id in (*edge.sources, *edge.targets):
            if id not in design.executors:
                hints_left -= 1
                hint = _hint(id, design.executors) if hints_left > 0 else ""
                messages.append(f"There is no executor {id!r}.{hint}")
        if edge.has_two_lists:
            messages.append("An edge has a list in from or in to, not in both. Put a fan_in between them.")
        yield from (Problem(design.file, edge.line, message, edge=index) for message in messages)


def _connection_problems(
    resolved: ResolvedDesign, edge_groups: list[EdgeGroup], sent: dict[str, MessageTypes]
) -> Iterator[Problem]:
    design = resolved.design
    seen: set[tuple[object, ...]] = set()
    for edge_group in edge_groups:
        sources = None
        fallback = None
        if edge_group.kind == "fan-in":
            sources = tuple(connection.source for connection in edge_group.connections)
        elif edge_group.kind == "switch" and edge_group.defaults:
            fallback = edge_group.defaults[0]
        for connection in edge_group.connections:
            messages = list(_connection_faults(resolved, edge_group, connection, sent[connection.source]))
            key = (connection.source, connection.target, connection.when, sources)
            if key in seen:
                messages.append("is there twice. Remove one")
            elif fallback and connection.when is None and connection is not fallback:
                messages.append(
                    f"needs a condition, or else the edge to {fallback.target} does: a switch has one default"
                )
            seen.add(key)
            for message in messages:
                text = f"The edge {connection.source} → {connection.target} {message}"
                if not text.endswith("?"):
                    text += "."
                yield Problem(design.file, design.edges[connection.edge].line, text, edge=connection.edge)


def _read_problems(resolved: ResolvedDesign, arriving: dict[str, MessageTypes]) -> Iterator[Problem]:
    design = resolved.design
    for id, paths in resolved.reads.items():
        incoming = ANY if id == design.start else arriving.get(id, ANY)
        for message in absent_fields(paths, incoming):
            yield Problem(design.file, design.executors[id].line, f"{id} {message}", id)


def _connection_faults(
    resolved: ResolvedDesign, edge_group: EdgeGroup, connection: Connection, sent: MessageTypes
) -> Iterator[str]:
    source = resolved.entries.get(connection.source)
    target = resolved.entries.get(connection.target)
    accepted = target.accepts if target else ANY
    if edge_group.kind == "fan-in":
        if connection.when is not None or (source and source.use == "switch"):
            yield "joins a fan-in, so it can have no condition and cannot leave a switch. Put an executor between"
        if not exact_type("list").may_match(accepted):
            yield f"cannot carry anything: a fan-in makes a list, but {connection.target} accepts {accepted.label}"
    if sent.classes == frozenset():
        yield f"cannot carry anything: {connection.source} sends nothing"
    elif edge_group.kind != "fan-in" and not sent.may_match(accepted):
        mismatch = f"{connection.source} sends {sent.label}, but {connection.target} accepts {accepted.label}"
        yield f"cannot carry anything: {mismatch}"
    if connection.when is not None:
        yield from mismatches(connection.when, sent)


def _unreachable(design: Design, edge_groups: list[EdgeGroup]) -> Iterator[Problem]:
    if design.start not in design.executors:
        return
    onward: dict[str | None, list[str]] = {}
    for connection in (connection for edge_group in edge_groups for connection in edge_group.connections):
        onward.setdefault(connection.source, []).append(connection.target)
    reached = [design.start]
    for each in reached:
        reached += onward.pop(each, ())
    for id in sorted(design.executors.keys() - set(reached)):
        message = f"{id} is unreachable: no edges lead to it from the start, {design.start}."
        yield Problem(design.file, design.executors[id].line, message, id)
