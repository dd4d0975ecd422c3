"""What the selected checkpoint shows on the nodes: who ran, who runs next, and what each holds."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from stepscope.debug.agents.artifacts import artifact_in
from stepscope.debug.breakpoints.hits import answers_taken_after
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.summaries import was_retried
from stepscope.debug.queries.undeclared import UndeclaredWarning
from stepscope.history.document import CheckpointData
from stepscope.values.display import counted, preview, shorten
from stepscope.values.parts import size_of
from stepscope.values.tree import CONTAINER_TYPES, MISSING, Tree, same
from stepscope_gui.canvas.appearance import NodeAppearance, NodeWarning, StateRow
from stepscope_gui.canvas.node_item import MOST_ROWS


def _brief(tree: Tree) -> str:
    if type(tree) not in CONTAINER_TYPES:
        return shorten(repr(tree[:24] if type(tree) is str else tree), 24)
    if (artifact := artifact_in(tree)) is not None:
        return shorten(artifact.name, 24)
    size = size_of(tree)
    text = preview(tree, 24)
    return counted(size, "item") if size and text.endswith("…") else text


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
        if key in changed:
            text = f"→ {text}"
            if key in before:
                both = f"{_brief(before[key])} {text}"
                if len(both) < 20:
                    text = both
        rows.append(StateRow(key, text, key in changed))
    if len(keys) < len(values):
        rows.append(StateRow(f"{len(values) - len(keys):,} more", ""))
    return tuple(rows)


class _StateRows(Sequence[StateRow]):
    """A node's rows of state. They are worked out when first read, which for most nodes of a large graph is never."""

    def __init__(self, values: dict[str, Tree], before: dict[str, Tree]) -> None:
        self._values = values
        self._before = before

    @cached_property
    def _made(self) -> tuple[StateRow, ...]:
        return _rows(self._values, self._before)

    def __len__(self) -> int:
        return len(self._made)

    def __getitem__(self, index: Any) -> Any:
        return self._made[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _StateRows) and self._made == other._made


def node_looks(
    selection: Selection, checkpoint: CheckpointData, visible: Callable[[str], str], *, running: bool
) -> dict[str, NodeAppearance]:
    document = checkpoint.document
    coming = [each.route.receiver for each in checkpoint.in_flight]
    answers = answers_taken_after(selection, selection.position, checkpoint)
    answered = set()
    in_doubt = []
    if selection.is_present:
        coming += [each.receiver for each in answers]
        answered = {each.source for each in answers}
        asked = selection.catalog.open_requests.values()
        in_doubt = [each.record.port for each in asked if each.record.call and each.run == selection.segment.run]
    badges: dict[str, tuple[str, str]] = {}
    for paths, badge in (
        ((call.executor for call in checkpoint.record.calls), ("just ran", "done")),
        ((call.executor for call in checkpoint.record.calls if was_retried(call)), ("retried", "done")),
        ((join["target"] for join in document["joins"].values()), ("joining", "changed")),
        (coming, ("running" if running else "runs next", "accent")),
        (
            (each["port"] for each in document["requests"].values() if each["port"] not in answered),
            ("waiting", "changed"),
        ),
        (in_doubt, ("in doubt", "changed")),
        ((failure.executor for failure in selection.failures), ("failed", "failed")),
    ):
        badges |= dict.fromkeys(map(visible, paths), badge)
    parent = selection.parent()
    before = parent.document["state"] if parent else document["state"]
    looks = {path: NodeAppearance(*badge) for path, badge in badges.items()}
    for path, values in document["state"].items():
        if values:
            looks[path] = NodeAppearance(*badges.get(path, ("", "")), _StateRows(values, before.get(path, {})))
    return looks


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
