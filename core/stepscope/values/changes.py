"""The difference between two trees, as a short list of changes that rebuilds one from the other."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec

from stepscope.values.tree import TAG, TYPE, Tree, clone, same

RawPath = tuple[str | int, ...]

_SHORT_TEXT = 200
_WINDOW_PROBES = 64


class Change(msgspec.Struct, array_like=True, omit_defaults=True, frozen=True):
    """One edit at a path in a tree.

    `op` is `set`, `delete`, `append` (items or text), or `splice` (`value` replaces `span`).
    """

    op: str
    path: RawPath
    value: Tree = None
    span: tuple[int, int] | None = None


def diff(old: Tree, new: Tree, path: RawPath) -> list[Change]:
    """The changes that turn `old` into `new`, both of which lie at `path`."""
    if old is new:
        return []
    if type(old) is type(new):
        if type(old) is dict and old.get(TAG) == new.get(TAG) and _same_class(old, new):
            return _diff_dicts(old, new, path)
        if type(old) is list:
            return _diff_lists(old, new, path)
        if type(old) is str and len(old) > _SHORT_TEXT and old != new:
            return [_splice(old, new, path)]
    if same(old, new):
        return []
    return [Change("set", path, new)]


def _same_class(old: Tree, new: Tree) -> bool:
    return TAG not in old or old.get(TYPE) == new.get(TYPE)


def _diff_dicts(old: dict[str, Tree], new: dict[str, Tree], path: RawPath) -> list[Change]:
    changes = [Change("delete", (*path, key)) for key in old if key not in new]
    kept = iter([key for key in old if key in new])
    in_order = True
    for key, item in new.items():
        # Keys keep their place as long as the old order holds; later ones are moved to the end.
        in_order = in_order and key in old and key in kept
        if in_order:
            changes += diff(old[key], item, (*path, key))
        else:
            if key in old:
                changes.append(Change("delete", (*path, key)))
            changes.append(Change("set", (*path, key), item))
    return changes


def _diff_lists(old: list[Tree], new: list[Tree], path: RawPath) -> list[Change]:
    if same(old, new[: len(old)]):
        return _appended_items(old, new, path)
    # A sliding window loses items at its start and gains them at its end.
    for dropped in range(1, min(len(old) // 2 + 1, _WINDOW_PROBES)):
        if new and old[dropped] == new[0] and same(old[dropped:], new[: len(old) - dropped]):
            return [Change("splice", path, [], (0, dropped)), *_diff_lists(old[dropped:], new, path)]
    if len(new) >= len(old):
        edited = [index for index, item in enumerate(old) if not same(item, new[index])]
        if len(edited) <= max(2, len(old) // 4):
            changes = [change for index in edited for change in diff(old[index], new[index], (*path, index))]
            return changes + _appended_items(old, new, path)
    return [_splice(old, new, path)]


def _appended_items(old: list[Tree], new: list[Tree], path: RawPath) -> list[Change]:
    if len(new) <= len(old):
        return []
    return [Change("append", path, new[len(old) :])]


def common_start(a: Sequence[Any], b: Sequence[Any], are_equal: Callable[[Any, Any], bool] = same) -> int:
    """The length of the prefix that two sequences share. `are_equal` compares their slices."""
    low = 0
    high = min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        if are_equal(a[low:middle], b[low:middle]):
            low = middle
        else:
            high = middle - 1
    return low


def common_end(a: Sequence[Any], b: Sequence[Any], start: int) -> int:
    """The length of the suffix that two sequences share after their first `start` items."""
    return common_start(a[start:][::-1], b[start:][::-1])


def _splice(old: Any, new: Any, path: RawPath) -> Change:
    start = common_start(old, new)
    if start == len(old):
        return Change("append", path, new[start:])
    end = common_end(old, new, start)
    if start == end == 0:
        return Change("set", path, new)
    return Change("splice", path, new[start : len(new) - end], (start, len(old) - end))


def apply(root: Tree, changes: Iterable[Change]) -> None:
    """Change `root` in place. It shares nothing with the changes afterwards."""
    for change in changes:
        container = root
        for step in change.path[:-1]:
            container = container[step]
        _apply_one(container, change)


def applied(root: Tree, changes: Iterable[Change]) -> Tree:
    """A changed copy of `root`, which shares with it all that did not change."""
    root = root.copy()
    copies = {id(root): root}
    for change in changes:
        container = root
        last = len(change.path) - 1
        for depth, step in enumerate(change.path):
            if depth == last and change.op in ("set", "delete"):
                break
            child = container[step]
            if type(child) is not str and id(child) not in copies:
                child = child.copy()
                container[step] = child
                copies[id(child)] = child
            if depth < last:
                container = child
        _apply_one(container, change)
    return root


def _apply_one(container: Tree, change: Change) -> None:
    key = change.path[-1]
    if change.op == "set":
        container[key] = clone(change.value)
    elif change.op == "append":
        container[key] += clone(change.value)
    elif change.op == "delete":
        del container[key]
    elif change.op == "splice" and change.span is not None:
        start, stop = change.span
        target = container[key]
        if type(target) is str:
            container[key] = target[:start] + change.value + target[stop:]
        else:
            target[start:stop] = clone(change.value)
    else:
        raise ValueError(f"unknown change {change.op!r}")
