"""Names for users' classes, and the way back from a name that never imports anything."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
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


def _name_of_namespace(namespace: Namespace) -> str:
    module = namespace.get("__name__", "")
    if module == "__main__" and namespace.get("__spec__") is not None:
        return str(namespace["__spec__"].name)
    return _stable_name(module, namespace.get("__file__"))


def _namespace_of_module(module: str) -> Namespace:
    return getattr(sys.modules.get(module), "__dict__", {"__name__": module})


def short_name(name: str) -> str:
    return name.rpartition(":")[2].rpartition("<locals>.")[2].partition("#")[0]


class TypeNames:
    """The mapping of classes to `module:Class` and back. It prefers the code of one loaded workflow."""

    def __init__(self, namespaces: Iterable[Namespace] = (), classes: Iterable[type] = ()) -> None:
        self._namespaces = {namespace.get("__name__"): namespace for namespace in namespaces}
        self._names: dict[type, str] = {}
        self._classes: dict[str, type] = {}
        self._declared_locals: set[str] = set()
        namesakes: Counter[str] = Counter()
        for cls in dict.fromkeys(classes):
            name = self._natural_name(cls)
            is_local = self._look_up(name) is None
            namesakes[name] += 1
            if is_local and namesakes[name] > 1:
                # A function that makes a class was called more than once, as for two sub-workflows.
                name += f"#{namesakes[name]}"
            self._learn(cls, name)
            if is_local:
                self._declared_locals.add(name)

    def _natural_name(self, cls: type) -> str:
        namespace = self._namespaces.get(cls.__module__) or _namespace_of_module(cls.__module__)
        name = f"{_name_of_namespace(namespace)}:{cls.__qualname__}"
        return _STORED_NAMES.get(name, name)

    def _learn(self, cls: type, name: str) -> str:
        self._names[cls] = name
        if name not in self._declared_locals:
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

    def _look_up(self, name: str) -> type | None:
        module, _, qualified = MOVED_CLASSES.get(name, name).partition(":")
        imported = (_namespace_of_module(module), _namespace_of_module("__main__"))
        for namespace in (*self._namespaces.values(), *imported):
            if _name_of_namespace(namespace) != module:
                continue
            found = None
            for part in qualified.split("."):
                # Not getattr: a module's __getattr__ may import.
                found = namespace.get(part)
                namespace = vars(found) if isinstance(found, type) else {}
            if isinstance(found, type):
                return found
        return None
