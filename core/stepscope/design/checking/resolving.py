"""Finds what each executor of a design uses, and reads its arguments by that schema. No user's Python runs."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stepscope.design.builtins import BUILTIN_CLASSES
from stepscope.design.checking.catalogue import entry_for
from stepscope.design.formulas import expressions_in, shared_operands
from stepscope.design.model.builtin_entries import FIELD_TYPES
from stepscope.design.model.catalogue_entry import ANY, CatalogueEntry, MessageTypes
from stepscope.design.model.design import Design, DesignError, ExecutorSpec, Problem
from stepscope.design.yaml.reading import ParsedDesign, read_file
from stepscope.design.yaml.schema_reader import SchemaReader
from stepscope.design.yaml.textfile import missing_file
from stepscope.errors import StepscopeError
from stepscope.graph.ports import RequestPort
from stepscope.values.annotations import label
from stepscope.values.schemas import Schema, did_you_mean

MAX_INCLUDE_DEPTH = 10
MAX_EXECUTORS = 5000
MAX_TOTAL_VALUES = 250_000
MAX_TOTAL_CHARACTERS = 20 * 2**20
MAX_HINTS = 20
"""Of one kind in one design. Each compares a wrong name with all the right ones."""


@dataclass(eq=False)
class ResolvedDesign:
    """A design together with what its executors use, and the designs that it includes."""

    design: Design
    problems: list[Problem]
    entries: dict[str, CatalogueEntry] = field(default_factory=dict)
    """Without the executors whose `use` is wrong."""
    children: dict[str, "ResolvedDesign"] = field(default_factory=dict)
    reads: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)
    """The dotted names in each executor's expressions."""
    included: list[Path] = field(default_factory=list)
    """The files that it includes, even those that are missing or cannot be read."""
    size: int = 0
    """How many executors it has, with those of its sub-workflows."""
    values: int = 0
    characters: int = 0
    """How many keys and values, and how much text, it has with its sub-workflows. Each use of a file is built anew."""
    height: int = 0
    """How deep its sub-workflows are nested."""

    def all_designs(self) -> Iterator["ResolvedDesign"]:
        """This design and those within it, each file once."""
        members = [self]
        for member in members:
            yield member
            members += [child for child in dict.fromkeys(member.children.values()) if child not in members]


def resolve(parsed: ParsedDesign) -> ResolvedDesign:
    return _Resolver(parsed, (Path(os.path.realpath(parsed.design.file)),), {}).resolved


class _Resolver:
    """Resolves one file. `within` is the chain of files that include it, and `done` caches the included ones."""

    def __init__(
        self, parsed: ParsedDesign, within: tuple[Path, ...], done: dict[Path, ResolvedDesign | DesignError]
    ) -> None:
        self._parsed = parsed
        self._design = parsed.design
        self._within = within
        self._done = done
        self.resolved = ResolvedDesign(parsed.design, list(parsed.problems), size=len(parsed.design.executors))
        self.resolved.values = parsed.values
        self.resolved.characters = parsed.characters
        self._arithmetic_reads: set[tuple[str, str]] = set()
        """Executors and the keys that they do arithmetic on, whatever the keys hold."""
        known: dict[str, CatalogueEntry] = {}
        for id, spec in self._design.executors.items():
            try:
                if spec.use or not any(each.executor == id for each in parsed.problems):
                    known[spec.use] = known.get(spec.use) or entry_for(spec.use, within[-1].parent)
                    self._resolve(id, spec, known[spec.use])
            except StepscopeError as error:
                if id in self.resolved.entries:
                    line = spec.line
                else:
                    line = parsed.use_lines.get(id, spec.line)
                if isinstance(error, DesignError):
                    self._report(id, line, str(error))
                else:
                    self._report(id, line, f"{id}: {error}")
        self._check_shared_keys()

    def _report(self, id: str, line: int, message: str) -> None:
        self.resolved.problems.append(Problem(self._design.file, line, message, id))

    def _resolve(self, id: str, spec: ExecutorSpec, entry: CatalogueEntry) -> None:
        def check_text(text: str, schema: Schema) -> str | None:
            try:
                if entry.file:
                    found = []
                else:
                    found = expressions_in(text, schema["format"])
            except StepscopeError as error:
                return str(error)
            self.resolved.reads.setdefault(id, []).extend(path for each in found for path in each.paths)
            self._arithmetic_reads.update((id, key) for each in found for key in shared_operands(each))
            return None

        self.resolved.entries[id] = entry
        before = len(self.resolved.problems)
        reader = SchemaReader(lambda line, message: self._report(id, line, message), check_text)
        spec.arguments = reader.read(self._parsed.argument_nodes[id], entry.parameters, id)
        if len(self.resolved.problems) > before:
            return
        if entry.kind != "executor" and (spec.retry is not None or spec.timeout is not None):
            self._report(id, spec.line, f"{id} runs no handler, so it takes no retry or timeout.")
        if spec.use in BUILTIN_CLASSES:
            # A constructor refuses arguments that do not go together.
            node = BUILTIN_CLASSES[spec.use]("unnamed", **spec.arguments)
            if isinstance(node, RequestPort):
                self.resolved.entries[id] = replace(entry, sends=_answer_types(node, spec.arguments))
        elif spec.use == "workflow":
            self._include(id, spec.arguments["file"], entry)

    def _include(self, id: str, shown: str, entry: CatalogueEntry) -> None:
        if "\0" in shown:
            raise StepscopeError(f"{shown!r} cannot be the name of a file.")
        path = Path(os.path.realpath(self._within[-1].parent / shown))
        self.resolved.included.append(path)
        if not os.path.isfile(path):
            raise StepscopeError(missing_file(path, shown))
        if path in self._within:
            circle = " → ".join(each.name for each in (*self._within[self._within.index(path) :], path))
            raise StepscopeError(f"Designs cannot include each other: {circle}.")
        too_deep = StepscopeError(f"Sub-workflows may be nested at most {MAX_INCLUDE_DEPTH} deep.")
        if path not in self._done:
            if len(self._within) > MAX_INCLUDE_DEPTH:
                raise too_deep
            try:
                self._done[path] = _Resolver(read_file(path), (*self._within, path), self._done).resolved
            except DesignError as error:  # kept, so that a file that is included many times is still read once
                self._done[path] = error
        child = self._done[path]
        if isinstance(child, DesignError):
            raise DesignError(child.problems)
        if len(self._within) + child.height > MAX_INCLUDE_DEPTH:
            raise too_deep
        if self.resolved.size + child.size > MAX_EXECUTORS:
            raise StepscopeError(f"With its sub-workflows, a design may have at most {MAX_EXECUTORS:,} executors.")
        values = self.resolved.values + child.values
        characters = self.resolved.characters + child.characters
        if values > MAX_TOTAL_VALUES or characters > MAX_TOTAL_CHARACTERS:
            limits = f"{MAX_TOTAL_VALUES:,} keys and values, and {MAX_TOTAL_CHARACTERS // 2**20} MB of text"
            raise StepscopeError(f"With its sub-workflows, a design may hold at most {limits}.")
        self.resolved.values = values
        self.resolved.characters = characters
        self.resolved.size += child.size
        self.resolved.height = max(self.resolved.height, child.height + 1)
        self.resolved.children[id] = child
        first = child.entries.get(child.design.start or "")
        self.resolved.entries[id] = replace(entry, accepts=first.accepts if first else ANY)

    def _check_shared_keys(self) -> None:
        executors = self._design.executors
        shared = self._design.shared
        writers = {id: spec.arguments for id, spec in executors.items() if spec.use == "set_state"}
        for id, arguments in writers.items():
            for key in arguments.get("merge", ()):
                if key not in shared or shared[key].reducer is None:
                    self._report(id, executors[id].line, f"{id} merges into {key!r}: give it a reducer under shared.")
        # The user's Python may write any key, so reads can be checked only in a design without any.
        if all(spec.use in BUILTIN_CLASSES or spec.use == "workflow" for spec in executors.values()):
            self._check_shared_reads(writers)

    def _check_shared_reads(self, writers: dict[str, dict[str, Any]]) -> None:
        executors = self._design.executors
        shared = self._design.shared
        setters: dict[str, list[str]] = {}
        for id, arguments in writers.items():
            for key in arguments.get("set", ()):
                setters.setdefault(key, []).append(id)
        keys = {*shared, *setters}
        unset = {key for key, spec in shared.items() if spec.initial is None and spec.reducer is None}
        reads = self.resolved.reads
        # An expression that reads `shared` as a whole may be asking whether a key is there yet.
        careful = {id for id, paths in reads.items() if ("shared",) in paths}
        wanted = [(id, path[1]) for id in reads for path in reads[id] if path[0] == "shared" and path[1:]]
        for id, key in dict.fromkeys(wanted):
            if key not in keys:
                hint = did_you_mean(key, keys) if len(self.resolved.problems) < MAX_HINTS else ""
                hint = hint or " Declare it under shared."
                self._report(id, executors[id].line, f"{id} reads shared.{key}, which nothing sets.{hint}")
            elif key not in shared and setters[key] == [id] and id not in careful:
                advice = "Declare it under shared, with an initial value."
                self._report(id, executors[id].line, f"{id} reads shared.{key} before it first sets it. {advice}")
            elif setters.get(key) == [id] and (id, key) in self._arithmetic_reads and key in unset:
                advice = "Give it an initial value under shared."
                self._report(id, executors[id].line, f"{id} computes with shared.{key}, which is None. {advice}")


def _answer_types(port: RequestPort, arguments: dict[str, Any]) -> MessageTypes:
    """Under the label that they have in a run."""
    name = label(port.response)
    if fields := arguments.get("fields"):
        return MessageTypes(name, frozenset({"dict"}), frozenset(each["name"] for each in fields))
    return MessageTypes(name, frozenset({FIELD_TYPES[arguments.get("answer", {}).get("type", "text")]}))
