"""Names for users' classes, and the way back from a name that never imports anything."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from enum import EnumType
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

Namespace = Mapping[str, Any]

_EVENTS = (
    "CustomEvent",
    "ExecutorFailed",
    "RequestInfo",
    "RunError",
    "SuperstepCompleted",
    "TextStreamed",
    "WorkflowOutput",
)

MOVED_CLASSES = {
    **{f"stepscope.engine.events:{name}": f"stepscope.runtime.events:{name}" for name in _EVENTS},
    "stepscope.blueprint.builtins.http:HttpError": "stepscope.design.builtins.http:HttpError",
    "stepscope.blueprint.builtins.http:NoReply": "stepscope.design.builtins.http:NoReply",
    "stepscope.blueprint.model:DesignError": "stepscope.design.model.design:DesignError",
    "stepscope.blueprint.model:Problem": "stepscope.design.model.design:Problem",
}
"""Our own classes keep the names under which a release stored them. This says where each is now."""

_STORED_NAMES = {now: stored for stored, now in MOVED_CLASSES.items()}

# A class made inside a function is in no module, so only having met it can bring it back.
_local_classes: WeakValueDictionary[str, type] = WeakValueDictionary()


def module_name_of_file(file: Path) -> tuple[str, Path]:
    """The name that `file` is imported under, and the folder that must be on the import path for it."""
    parts = [] if file.stem == "__init__" else [file.stem]
    folder = file.parent
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        parts.insert(0, folder.name)
        folder = folder.parent
    return ".".join(parts), folder


@lru_cache(maxsize=4096)
def _stable_name(module: str, file: str | None) -> str:
    """The same for a file that is imported, run as a script or loaded under an alias."""
    if file is None or not file.lower().endswith(".py"):
        return module
    path = Path(os.path.abspath(file))
    if path.stem in ("__init__", module.rpartition(".")[2]):
        return module
    return module_name_of_file(path)[0]


def namespace_of_module(module: str) -> Namespace:
    """The globals of a module. If it is not imported, they hold only its name."""
    return getattr(sys.modules.get(module), "__dict__", {"__name__": module})


def split_name(name: str) -> tuple[str, str]:
    """The module in which a stored name's class is now, and the rest of the name."""
    module, _, rest = MOVED_CLASSES.get(name, name).partition(":")
    return module, rest


@lru_cache(1024)
def short_name(name: str) -> str:
    """A class as a person would name it: without its module, its function, or what tells it from a namesake."""
    without_module = name.split(":", 1)[-1]
    return re.sub(r"(?<![\w.<>])[\w.<>]*<locals>\.|#(\d+|'[^#]*)$", "", without_module)


class TypeNames:
    """The mapping of classes to `module:Class` and back. It prefers the code of one loaded workflow."""

    def __init__(self, namespaces: Iterable[Namespace] = (), classes: Iterable[type] = ()) -> None:
        self._namespaces = {namespace.get("__name__"): namespace for namespace in namespaces}
        self._names: dict[type, str] = {}
        self._classes: dict[str, type] = {}
        self._declared: set[str] = set()
        namesakes: Counter[str] = Counter()
        names = {cls: self._natural_name(cls) for cls in classes}
        at_top_level = {cls: name for cls, name in names.items() if cls in self._look_up_all(name)}
        for cls, name in (at_top_level | names).items():
            namesakes[name] += 1
            if namesakes[name] > 1 and cls not in at_top_level:
                # A function that makes a class was called more than once, as for two sub-workflows.
                name += f"#{namesakes[name]}"
            self._learn(cls, name)
        self._declared.update(self._classes)

    @staticmethod
    def _name_of_namespace(namespace: Namespace) -> str:
        module = namespace.get("__name__", "")
        if module == "__main__" and namespace.get("__spec__") is not None:
            return str(namespace["__spec__"].name)
        return _stable_name(module, namespace.get("__file__"))

    def _natural_name(self, cls: type) -> str:
        namespace = self._namespaces.get(cls.__module__) or namespace_of_module(cls.__module__)
        name = f"{self._name_of_namespace(namespace)}:{cls.__qualname__}"
        return _STORED_NAMES.get(name, name)

    def _learn(self, cls: type, name: str) -> str:
        self._names[cls] = name
        if name not in self._declared:
            self._classes[name] = cls
            if self._look_up(name) is None:
                _local_classes[name] = cls
        return name

    def name(self, cls: type) -> str:
        return self._names.get(cls) or self._learn(cls, self._natural_name(cls))

    def find(self, name: str) -> type | None:
        found = self._classes.get(name) or self._look_up(name) or _local_classes.get(name)
        if found is not None:
            self._classes[name] = found
        return found

    def enums(self) -> dict[str, list[str]]:
        """The members of each enum that the workflow declares, or that its files have by name."""
        named = (each for namespace in self._namespaces.values() for each in list(namespace.values()))
        classes: list[Any] = [each for each in (*named, *self._classes.values()) if issubclass(type(each), EnumType)]
        return {self._names.get(cls) or self._natural_name(cls): list(cls.__members__) for cls in classes}

    def why_missing(self, name: str) -> str:
        """The reason why `find` gave None."""
        return (
            f"the loaded code has no class {split_name(name)[0]}:{short_name(name)}. If it was renamed or moved, add "
            f".rename_type({short_name(name)!r}, to=NewClass) to the builder"
        )

    def _namespaces_of(self, module: str) -> list[Namespace]:
        """A file may be loaded twice: as a script, and by an import."""
        imported = [namespace_of_module(each) for each in (module, "__main__") if each in sys.modules]
        return [each for each in (*self._namespaces.values(), *imported) if self._name_of_namespace(each) == module]

    def _namespace_of(self, module: str) -> Namespace | None:
        return next(iter(self._namespaces_of(module)), None)

    def _look_up(self, name: str) -> type | None:
        return next(self._look_up_all(name), None)

    def _look_up_all(self, name: str) -> Iterator[type]:
        module, qualified = split_name(name)
        for namespace in self._namespaces_of(module):
            found = None
            for part in qualified.split("."):
                # Not getattr: a module's __getattr__ may import.
                found = namespace.get(part)
                namespace = vars(found) if isinstance(found, type) else {}
            if isinstance(found, type):
                yield found
