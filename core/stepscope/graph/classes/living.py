"""The classes that exist in this process, including those that no module names."""

import contextlib
from collections.abc import Collection, Iterator
from weakref import WeakSet

_replaced: WeakSet[type] = WeakSet()


def living_classes() -> list[type]:
    """Of two with one name, the older comes first. Those of code that has since been loaded anew are left out."""
    found: dict[int, type] = {id(object): object}
    pending: list[type] = [object]
    for cls in pending:
        children: list[type] = type.__subclasses__(cls)
        for child in children:
            if id(child) not in found:
                found[id(child)] = child
                pending.append(child)
    replaced = set(map(id, _replaced))
    return [cls for cls in pending if id(cls) not in replaced]


@contextlib.contextmanager
def replacing_classes(modules: Collection[str]) -> Iterator[None]:
    """If the block succeeds, the classes that these modules had made no longer count as living."""
    old = []
    if modules:
        old = [cls for cls in living_classes() if type(cls.__module__) is str and cls.__module__ in modules]
    yield
    _replaced.update(old)
