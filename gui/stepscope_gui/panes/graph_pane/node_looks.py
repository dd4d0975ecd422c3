"""What the selected checkpoint shows on the nodes: who ran, who runs next, and what each holds."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import islice
from typing import Any

from stepscope.debug.agents.artifacts import artifact_in
from stepscope.debug.breakpoints.hits import answers_taken_after
from stepscope.debug.conversation.conversations import Conversation
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.broadcasts import calls_that_acted, is_broadcast, turns_given
from stepscope.debug.queries.last_outcomes import NOT_REACHED, LastOutcomes
from stepscope.debug.queries.summaries import was_retried
from stepscope.debug.queries.undeclared import UndeclaredWarning
from stepscope.errors import StepscopeError
from stepscope.graph.drawing import Drawing
from stepscope.graph.node_names import NodeNames
from stepscope.graph.node_roles import internal_keys_of, role_of
from stepscope.graph.topology import parent_of
from stepscope.history.document import CheckpointData
from stepscope.history.records import HandlerCall
from stepscope.values.display import shorten
from stepscope.values.parts import size_of
from stepscope.values.summaries import count_text, summary, text_summary
from stepscope.values.tree import MISSING, Tree, same, tag_of
from stepscope_gui.canvas.appearance import FAILED, IN_DOUBT, RUNNING, WAITING, NodeAppearance, NodeWarning, StateRow
from stepscope_gui.canvas.node_item import MOST_ROWS, WARNING_ROWS
from stepscope_gui.canvas.node_text import is_plain_function

_MOST_NODES_THAT_GROW = 60
_LONGEST_VALUE = 24
_LONGEST_REPLY = 80

Badge = tuple[str, str]
"""A status in words, and its colour."""


def _brief(tree: Tree) -> str:
    if type(tree) is int:
        return _brief_number(tree)
    if (artifact := artifact_in(tree)) is not None:
        return shorten(artifact.name, _LONGEST_VALUE)
    text = summary(tree, _LONGEST_VALUE)
    return count_text(tree) if tag_of(tree) is None and size_of(tree) and text.endswith("…") else text


@lru_cache(maxsize=1024)
def _brief_number(number: int) -> str:
    """Counters are the commonest state, and every node in view asks for its own at each step."""
    return summary(number, _LONGEST_VALUE)


def _rows(values: dict[str, Tree], before: dict[str, Tree]) -> tuple[StateRow, ...]:
    """Changed keys come first if not all fit."""
    changed = set()
    if values is not before:
        changed = {key for key in values if not same(values[key], before.get(key, MISSING))}
    keys = list(values)
    if len(keys) > MOST_ROWS:
        keys = list(islice(sorted(keys, key=lambda key: key not in changed), MOST_ROWS - 1))
    rows = []
    for key in keys:
        text = _brief(values[key])
        if key in changed and key in before:
            old = _brief(before[key])
            is_short = old != text and len(old) + len(text) < 16
            text = f"{old if is_short else ''} → {text}".lstrip()
        rows.append(StateRow(key or '""', text, key in changed))
    if len(keys) < len(values):
        rows.append(StateRow(f"{len(values) - len(keys):,} more", ""))
    return tuple(rows)


def _reply_row(conversation: Conversation, path: str, newest: int) -> StateRow:
    """It stands out if it is from `newest`, the position at which any agent last spoke."""
    said = conversation.last_said(path)
    if said is None:
        return StateRow("", "")
    if said.handed_to:
        text = f"hands over to {said.handed_to}"
    elif said.part.kind == "call":
        text = f"asks for {said.part.tool}"
    else:
        text = text_summary(summary(said.part.text, _LONGEST_REPLY, quote=False), _LONGEST_REPLY)
    return StateRow("", text, said.changed.position >= newest)


class _LazyRows(Sequence[StateRow]):
    """A node's rows. They are worked out when first read, which for most nodes of a large graph is never."""

    def __init__(self, make: Callable[[], tuple[StateRow, ...]]) -> None:
        self._make = make

    @cached_property
    def _made(self) -> tuple[StateRow, ...]:
        return self._make()

    def __len__(self) -> int:
        return len(self._made)

    def __getitem__(self, index: Any) -> Any:
        return self._made[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _LazyRows) and self._made == other._made


class NodeLooks:
    """What the nodes of one drawing show at any checkpoint, and how much room that takes."""

    def __init__(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self._nodes = {node.path: node for node in drawing.topology.nodes}
        self._speakers = {
            path for path, node in self._nodes.items() if node.model or role_of(node) in ("agent", "model")
        }
        is_small = len(self._nodes) <= _MOST_NODES_THAT_GROW
        functions = [path for path, node in self._nodes.items() if is_small and is_plain_function(node)]
        self._outcomes = LastOutcomes(functions, NodeNames(drawing.topology))

    def _shown(self, path: str, values: dict[str, Tree]) -> dict[str, Tree]:
        hidden = () if self._drawing.shows_internals else internal_keys_of(self._nodes.get(path), values)
        return {key: tree for key, tree in values.items() if key not in hidden} if hidden else values

    def rows_needed(self, checkpoint: CheckpointData | None, warned: Collection[str]) -> dict[str, int]:
        """A large graph is too slow to lay out each time that a node gains state, so there all get one row."""
        rows = dict.fromkeys(self._speakers, 1)
        if len(self._nodes) > _MOST_NODES_THAT_GROW:
            if self._drawing.sends_updates:  # its nodes have no state of their own
                return rows
            return rows | {path: 1 for path, node in self._nodes.items() if node.kind == "executor"}
        for path, values in checkpoint.document["state"].items() if checkpoint else ():
            rows[path] = rows.get(path, 0) + min(len(self._shown(path, values)), MOST_ROWS)
        for path in warned:
            rows[path] = rows.get(path, 0) + WARNING_ROWS
        return rows

    def at(
        self, debugger: Debugger, selection: Selection, visible: Callable[[str], str], *, running: bool
    ) -> dict[str, NodeAppearance]:
        """`visible` gives the node that stands for a path."""
        checkpoint = selection.checkpoint_data
        if checkpoint is None:
            return {}
        badges: dict[str, Badge] = {}
        acted = _calls_that_acted(selection, checkpoint)
        for paths, badge in _statuses(selection, checkpoint, acted, running=running):
            badges |= dict.fromkeys(map(visible, paths), badge)
        states = checkpoint.document["state"]
        parent = selection.parent()
        before = parent.document["state"] if parent else states
        conversation = debugger.conversations.at(selection) if self._speakers else None

        @cache
        def newest_position() -> int:
            return self._last_speaker(conversation)[0]

        is_only_broadcasts = bool(checkpoint.record.calls) and not acted
        if is_only_broadcasts and (speaker := self._last_speaker(conversation)[1]):
            badges.setdefault(visible(speaker), ("spoke last", "done"))

        def rows_of(path: str) -> tuple[StateRow, ...]:
            rows = _rows(self._shown(path, states.get(path, {})), before.get(path, {}))
            if conversation is None or path not in self._speakers:
                return rows
            return _reply_row(conversation, path, newest_position()), *rows

        looks = {path: NodeAppearance(*badge) for path, badge in badges.items()}
        for path in (*self._speakers, *(path for path, values in states.items() if values)):
            looks[path] = NodeAppearance(*badges.get(path, ("", "")), _LazyRows(partial(rows_of, path)))
        for path, outcome in self._outcomes.at(selection).items():
            look = looks.get(path, NodeAppearance())
            is_outdated = look.role == "failed" or (outcome == NOT_REACHED and bool(look.badge))
            if not is_outdated:
                looks[path] = look._replace(outcome=outcome)
        return looks

    def _last_speaker(self, conversation: Conversation | None) -> tuple[int, str]:
        """The position at which an agent last spoke, and its path. That is empty if none has."""
        if conversation is None:
            return 0, ""
        replies = ((conversation.last_said(path), path) for path in self._speakers)
        return max(((said.changed.position, path) for said, path in replies if said), default=(0, ""))


def _statuses(
    selection: Selection, checkpoint: CheckpointData, acted: list[HandlerCall], *, running: bool
) -> Iterator[tuple[list[str], Badge]]:
    """The executors that have each status. A later one takes the place of an earlier one."""
    document = checkpoint.document
    answers = answers_taken_after(selection, selection.position, checkpoint) if selection.is_present else []
    waiting = {group for each in document["requests"].values() for group in _groups_around(each["port"])}
    yield [call.executor for call in acted if call.executor not in waiting], ("just ran", "done")
    yield [call.executor for call in acted if was_retried(call)], ("retried", "done")
    yield [join["target"] for join in document["joins"].values()], ("joining", "changed")
    coming = [each.route.receiver for each in checkpoint.in_flight if not is_broadcast(each.message)]
    coming += [each.receiver for each in answers]
    yield coming, (RUNNING if running else "runs next", "accent")
    if not running:
        yield (
            [turn.speaker for turn in turns_given(checkpoint.record) if turn.speaker in coming],
            ("its turn", "accent"),
        )
    answered = {each.source for each in answers}
    yield (
        [each["port"] for each in document["requests"].values() if each["port"] not in answered],
        (WAITING, "changed"),
    )
    if selection.is_present:
        doubted = [each.record.port for each in selection.catalog.request_index.doubts_of(selection.segment.run)]
        yield doubted, (IN_DOUBT, "changed")
    yield [failure.executor for failure in selection.failures], (FAILED, "failed")


def _groups_around(path: str) -> Iterator[str]:
    while path := parent_of(path):
        yield path


def _calls_that_acted(selection: Selection, checkpoint: CheckpointData) -> list[HandlerCall]:
    try:
        return calls_that_acted(selection.catalog.reader, checkpoint.id, checkpoint.record)
    except StepscopeError:  # the checkpoint list tells of a damaged step before this one
        return checkpoint.record.calls


def caution_for(path: str, found: list[UndeclaredWarning]) -> NodeWarning:
    """`path` is the executor's, or that of the closed group that hides it."""
    names = []
    for each in found:
        if each.executor == path:
            names.append(each.attribute)
        else:
            names.append(each.executor.removeprefix(f"{path}/"))
    listed = ", ".join(dict.fromkeys(names))
    is_own = found[-1].executor == path
    what = f"{listed}: in no checkpoint" if is_own else f"undeclared state in {listed}"
    line = next((each.line for each in reversed(found) if each.line), "save it in the two hooks")
    advice = "If it is only a cache, put cache in its name, or set it afresh in on_checkpoint_restored."
    if found[-1].hint:
        line = found[-1].hint
        advice = "If it is only a cache, put cache in its name."
    return NodeWarning(what, line if is_own else "", "\n".join([*(each.text for each in found), advice]))
