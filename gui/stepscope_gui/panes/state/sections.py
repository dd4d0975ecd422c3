"""The sections of the State pane, and which of their rows are a framework's internals."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.broadcasts import is_broadcast
from stepscope.debug.queries.chats import is_conversation
from stepscope.debug.queries.differences import joins_of, messages_of, paired_requests
from stepscope.debug.queries.summaries import question_of
from stepscope.graph.node_roles import (
    ENTRY,
    internal_keys_of,
    internal_shared_keys,
    is_entry_or_exit,
    role_of,
    title_of,
)
from stepscope.graph.topology import child_of, parent_of
from stepscope.history.document import CheckpointData
from stepscope.history.records import Message
from stepscope.history.value_paths import ValuePath
from stepscope.runtime.options import stored_options
from stepscope.values.parts import size_of
from stepscope.values.tree import MISSING, Tree, same
from stepscope_gui.widgets.value_entry import ValueEntry, entries_of, removed_text

_MOST_OPEN_EXECUTORS = 12


@dataclass
class UnwrittenKey(ValueEntry):
    """The row of a key of shared state that is declared, but has no value yet."""

    remark: str = "not written yet"
    is_quiet: bool = True

    @property
    def is_heading(self) -> bool:
        return False


class StateSections:
    """The maker of State's rows for one checkpoint, which is compared with `old`. It leaves empty sections out."""

    def __init__(
        self, selection: Selection, new: CheckpointData, old: CheckpointData, picked: str, shows_internals: bool
    ) -> None:
        """`picked` is the executor that is selected on the graph."""
        self._new = new
        self._old = old
        self._picked = picked
        self._doubts = calls_in_doubt(selection)
        self._topology = selection.catalog.reader.topology(new)
        self._nodes = {node.path: node for node in self._topology.nodes}
        self._shows_internals = shows_internals

    def roots(self, *, with_unwritten: bool) -> list[ValueEntry]:
        folded: list[ValueEntry] = []
        sections = [*self._executors(folded), *self._shared(folded, with_unwritten), *self._options()]
        sections += self._in_flight(folded)
        sections += self._waiting()
        if outputs := self._new.document["outputs"]:
            sections.append(_section("Outputs", outputs, self._old.document["outputs"], ValuePath("outputs")))
        if folded:
            sections.append(ValueEntry("Framework internals", parts=lambda: folded, is_quiet=True))
        return sections

    def _executors(self, folded: list[ValueEntry]) -> Iterator[ValueEntry]:
        states = self._new.document["state"]
        before = self._old.document["state"]
        paths = [path for path in states if states[path] or before.get(path) or path == self._picked]
        # Among many executors, those that changed come first.
        closed = set()
        if len(paths) > _MOST_OPEN_EXECUTORS:
            closed = {path for path in paths if same(states[path], before.get(path, {}))} - {self._picked}
        for path in sorted(paths, key=lambda path: (path != self._picked, path in closed)):
            now = states[path]
            was = before.get(path, {})
            if not self._shows_internals and (internal := internal_keys_of(self._nodes.get(path), now)):
                if hidden := _only(now, internal):
                    folded.append(self._executor(path, hidden, _only(was, internal)))
                section = self._without_internals(path, now, was, internal)
            else:
                section = self._executor(path, now, was)
            section.starts_open = path not in closed
            if path == self._picked and not now:
                section.remark = section.remark or "no declared state"
            if section.parts or section.remark:
                yield section

    def _executor(self, path: str, now: Tree, was: Tree) -> ValueEntry:
        section = _section(path, now, was, ValuePath("state", path))
        section.title = self._title_with_groups(path)
        section.nested_names = [section.title]
        return section

    def _without_internals(self, path: str, now: Tree, was: Tree, internal: Collection[str]) -> ValueEntry:
        """Of an agent's internals, the longest conversation stays in view."""
        section = self._executor(path, _without(now, internal), _without(was, internal))
        longest = _longest_conversation(now)
        if longest in internal:
            earlier = was.get(_longest_conversation(was) or longest, MISSING)  # messages move from list to list
            chat = ValueEntry(longest, now[longest], earlier, ValuePath("state", path, (longest,)))
            chat.title = "conversation"
            rows = [chat, *section.children()] if section.parts else [chat]
            section.parts = lambda: rows
        return section

    def _title_with_groups(self, path: str) -> str:
        node = self._nodes.get(path)
        if node is None or self._shows_internals:
            return path
        return child_of(parent_of(path), title_of(node))

    def _shared(self, folded: list[ValueEntry], with_unwritten: bool) -> Iterator[ValueEntry]:
        for group, now in self._new.document["shared"].items():
            if not (now or with_unwritten or not group):
                continue
            was = self._old.document["shared"].get(group, {})
            internal = () if self._shows_internals else internal_shared_keys(self._topology, group)
            if hidden := _only(now, internal):
                folded.append(_shared_section(group, hidden, _only(was, internal)))
            section = _shared_section(group, _without(now, internal), _without(was, internal))
            declared = self._topology.shared.get(group, ()) if with_unwritten else ()
            if unwritten := [key for key in declared if key not in now and key not in internal]:
                section.parts = partial(_with_unwritten, section.parts, group, unwritten)
            if section.parts or section.remark:
                yield section

    def _options(self) -> Iterator[ValueEntry]:
        before = stored_options(self._old.document)
        for name, option in stored_options(self._new.document).items():
            if option:
                yield _section(name.capitalize(), option, before.get(name, {}), None)

    def _in_flight(self, folded: list[ValueEntry]) -> Iterator[ValueEntry]:
        """Messages come and go in every step, so only an edit of one is marked as a change."""
        new = self._new
        before = messages_of(self._old) if self._old.step == new.step else {}
        shown: list[ValueEntry] = []
        broadcasts: list[ValueEntry] = []
        for index, (name, (ref, message, route)) in enumerate(zip(messages_of(new), new.in_flight, strict=True)):
            path = ValuePath("messages", "", (index,))
            entry = ValueEntry(name, message.value, before.get(name, message.value), path, ref)
            if self._shows_internals:
                entry.nested_names = [message.source, route.receiver]
                shown.append(entry)
            else:
                entry.title = f"{self._sender(message)} → {self._end_name(route.receiver, is_receiver=True)}"
                (broadcasts if is_broadcast(message) else shown).append(entry)
        if broadcasts:
            folded.append(ValueEntry("Broadcasts", parts=lambda: broadcasts, starts_open=True))
        if shown:
            yield ValueEntry("In flight", parts=lambda: shown, starts_open=True)

    def _sender(self, message: Message) -> str:
        if message.source:
            return self._end_name(message.source, is_receiver=False)
        return "fan-in" if message.joined else "input"

    def _end_name(self, path: str, *, is_receiver: bool) -> str:
        """One end of an edge, without its groups. A group's entry or exit goes by the group's name."""
        node = self._nodes.get(path)
        if node is None:
            return path.rpartition("/")[2]
        if not is_entry_or_exit(node):
            return title_of(node)
        is_entry = role_of(node) == ENTRY
        if parent_of(path) and is_entry == is_receiver:
            return self._end_name(parent_of(path), is_receiver=is_receiver)
        return "start" if is_entry else "end"

    def _waiting(self) -> Iterator[ValueEntry]:
        asked = paired_requests(self._old, self._new)[1] | self._doubts
        for name, values in (("Held in fan-ins", joins_of(self._new)), ("Open requests", asked)):
            if values:
                yield ValueEntry(name, parts=partial(self._named_by_nodes, values), starts_open=True)

    def _named_by_nodes(self, values: dict[str, Tree]) -> Iterator[ValueEntry]:
        for name, value in values.items():
            titles = [self._title_with_groups(path) for path in name.split(" → ")]
            yield ValueEntry(name, value, value, title=" → ".join(titles), nested_names=titles)


def _longest_conversation(state: Tree) -> str:
    """Its key, or an empty text if the state has none."""
    chats = [key for key in state if is_conversation(state[key])]
    return max(chats, key=lambda key: size_of(state[key]) or 0, default="")


def _only(values: Tree, keys: Collection[str]) -> Tree:
    return {key: values[key] for key in values if key in keys} if keys else {}


def _without(values: Tree, keys: Collection[str]) -> Tree:
    return {key: values[key] for key in values if key not in keys} if keys else values


def _shared_section(group: str, new: Tree, old: Tree) -> ValueEntry:
    section = _section(f"Shared state of {group}" if group else "Shared state", new, old, ValuePath("shared", group))
    section.nested_names = [group]
    return section


def _section(name: str, new: Tree, old: Tree, value_path: ValuePath | None) -> ValueEntry:
    parts = partial(entries_of, new, old, value_path) if new else None
    return ValueEntry(name, parts=parts, starts_open=True, remark=removed_text(new, old))


def _with_unwritten(
    written: Callable[[], Iterable[ValueEntry]] | None, group: str, keys: list[str]
) -> Iterator[ValueEntry]:
    if written:
        yield from written()
    for key in keys:
        yield UnwrittenKey(key, value_path=ValuePath("shared", group, (key,)))


def calls_in_doubt(selection: Selection) -> dict[str, Tree]:
    """They are in no checkpoint, since the step that asks about them has not ended."""
    if not selection.is_present:
        return {}
    own = selection.catalog.request_index.doubts_of(selection.segment.run)
    doubts = {}
    for number, request in enumerate(own, 1):
        name = f"{request.record.port}, in doubt"
        if number > 1:
            name += f" ({number})"
        doubts[name] = question_of(request)
    return doubts
