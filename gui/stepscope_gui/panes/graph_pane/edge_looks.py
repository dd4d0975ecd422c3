"""What the selected checkpoint shows on the graph's edges: what each carries, and which gave the turn."""

from collections.abc import Iterator
from functools import lru_cache

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.broadcasts import gives_turn, is_broadcast, turn_in_progress
from stepscope.graph.drawing import Drawing, DrawnLink, Link
from stepscope.graph.topology import parent_of
from stepscope.history.document import CheckpointData
from stepscope.history.records import Message, Route
from stepscope.values.display import preview
from stepscope.values.tree import Tree, tag_of
from stepscope_gui.canvas.appearance import EdgeAppearance
from stepscope_gui.panes.graph_pane.pill_texts import message_text, turn_text, update_text

_PLAIN = EdgeAppearance()
_URGENCY = {"": 0, "done": 1, "changed": 2, "accent": 3}
"""Where two stored edges are drawn as one, which one's role shows."""


def edge_looks(selection: Selection, checkpoint: CheckpointData, drawing: Drawing) -> dict[Link, EdgeAppearance]:
    """By drawn edge."""
    traffic = checkpoint.document["traffic"]
    looks = {
        (source, target): _carrying(count)
        for source, counts in traffic.items()
        for target, count in counts.items()
        if count > 1 and (source, target) not in drawing.turn_links  # there, most of it is broadcasts
    }
    marks = _StepMarks(checkpoint, drawing).by_link()
    if drawing.turn_links and (turn := turn_in_progress(selection)):
        hint = f"{turn.giver} gave the turn to {turn.speaker}"
        text = turn_text(drawing.topology.node(turn.speaker), "got")
        marks.setdefault((turn.giver, turn.speaker), EdgeAppearance(text, "done", hint=hint))
    for stored, mark in marks.items():
        places = drawing.links_for(stored)
        if drawing.is_folded(stored):
            places = [] if mark.is_refused else _only_way(places, traffic, is_leaving=stored[1] in drawing.folded)
        for place in places:
            looks[place.link] = _combined(looks.get(place.link, _PLAIN), mark, is_reversed=place.is_reversed)
    return looks


@lru_cache(maxsize=256)
def _carrying(count: int) -> EdgeAppearance:
    return EdgeAppearance(carried=count)


def _only_way(places: list[DrawnLink], traffic: dict[str, dict[str, int]], *, is_leaving: bool) -> list[DrawnLink]:
    """Of the edges into or out of a group, the one that a message takes, if that can be told."""
    if len(places) > 1 and not is_leaving:
        places = [each for each in places if _was_entered_by(each, traffic)]
    return places if len(places) == 1 else []


def _was_entered_by(place: DrawnLink, traffic: dict[str, dict[str, int]]) -> bool:
    source, target = place.link[::-1] if place.is_reversed else place.link
    return target in traffic.get(source, ())


def _combined(old: EdgeAppearance, new: EdgeAppearance, *, is_reversed: bool) -> EdgeAppearance:
    hint = "\n".join(filter(None, (old.hint, new.hint)))
    if _URGENCY[new.role] < _URGENCY[old.role] or (new.is_refused and is_reversed):
        return old._replace(hint=hint)
    if old.message and old.role == new.role:
        return old._replace(message=" ⇄ ".join(filter(None, (old.message, new.message))), hint=hint)
    return new._replace(carried=old.carried, hint=hint, is_reversed=is_reversed)


class _StepMarks:
    """What one checkpoint's messages put on the stored edges."""

    def __init__(self, checkpoint: CheckpointData, drawing: Drawing) -> None:
        self._checkpoint = checkpoint
        self._drawing = drawing
        self._marks: dict[Link, EdgeAppearance] = {}
        self._in_flight: dict[Link, list[Tree]] = {}
        self._turns: set[Link] = set()
        self._update_pills: set[tuple[str, str]] = set()

    def by_link(self) -> dict[Link, EdgeAppearance]:
        for message, route, is_early in self._routes():
            self._note(message, route, is_early=is_early)
        for join in self._checkpoint.document["joins"].values():
            for source, parts in join["held"].items():
                values = [part["value"] for part in parts]
                link = source, join["target"]
                text = f"held: {self._pill(link, values)}".removesuffix(": ")
                hint = f"Held for the fan-in: {preview(values[0], 600)}"
                self._marks[link] = EdgeAppearance(text, "changed", hint=hint)
        for link, values in self._in_flight.items():
            if link in self._turns:
                text = turn_text(self._drawing.topology.node(link[1]), "gets")
            else:
                text = self._pill(link, values)
            self._marks[link] = EdgeAppearance(text, "accent", hint=f"In flight: {preview(values[0], 600)}")
        return self._marks

    def _routes(self) -> Iterator[tuple[Message, Route, bool]]:
        record = self._checkpoint.record
        is_all_shown = self._drawing.shows_internals
        for number, message in enumerate(record.messages):
            is_early = number < record.early
            is_repeated = is_early and not message.answers and bool(message.causes)
            if is_all_shown or not (is_repeated or is_broadcast(message)):
                yield from ((message, route, is_early) for route in message.routes)

    def _note(self, message: Message, route: Route, *, is_early: bool) -> None:
        link = message.source, route.target
        if route.status == "dropped":
            self._marks.setdefault(link, EdgeAppearance(is_refused=True, hint=f"Not taken: {route.reason}"))
        elif route.status == "buffered":
            if route.target in self._drawing.exits:
                self._marks[link] = EdgeAppearance(
                    role="done", hint=f"{parent_of(route.target) or 'The graph'} ends here"
                )
        elif is_early:
            what = "the answer " if message.answers else ""
            self._marks[link] = EdgeAppearance(
                role="done", hint=f"Carried {what}{preview(message.value, 300)} in this step"
            )
        elif message.joined:
            for source, value in zip(message.joined, message.value, strict=False):
                self._in_flight.setdefault((source, route.target), []).append(value)
        else:
            self._in_flight.setdefault(link, []).append(message.value)
            if link in self._drawing.turn_links and gives_turn(message):
                self._turns.add(link)

    def _pill(self, link: Link, values: list[Tree]) -> str:
        value = values[0]
        is_update = self._drawing.sends_updates and type(value) is dict and tag_of(value) is None
        text = update_text(value) if is_update else message_text(value)
        if len(values) > 1:
            return f"+{len(values) - 1:,}  {text}".strip()
        if not is_update:
            return text
        # All the edges from a node carry the same update, and a group's entry only passes on the whole state.
        if link[0] in self._drawing.folded or (link[0], text) in self._update_pills:
            return ""
        self._update_pills.add((link[0], text))
        return text
