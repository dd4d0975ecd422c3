"""Everywhere outside a checkpoint that a workflow's code can keep something from one step to the next."""

import copy
import functools
import random
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any, Literal, NamedTuple

from stepscope.errors import ValueRefused
from stepscope.graph.helpers import names_in
from stepscope.graph.object_fingerprints import ObjectFingerprint, enclosed_by, is_users_module, is_variable
from stepscope.graph.topology import child_of
from stepscope.values.codec import Codec

VariableKind = Literal["attribute", "shared", "closure", "class", "member", "global", "cache", "random"]

_Memoized = type(functools.cache(len))


class Variable(NamedTuple):
    """A place outside the checkpoint in which the user's code can keep a value, such as an attribute or a global."""

    kind: VariableKind
    owner: str
    name: str

    def __str__(self) -> str:
        return {
            "attribute": f"{self.owner}.{self.name}",
            "shared": f"the shared key {child_of(self.owner, self.name)}",
            "closure": f"the variable {self.name} of {self.owner.partition('#')[0].rpartition('<locals>.')[2]}",
            "class": f"the class attribute {self.owner.rpartition('.')[2]}.{self.name}",
            "member": f"the attribute {self.name} of the function {self.owner.partition('#')[0]}",
            "global": f"the global {self.name}",
            "cache": f"the cache of {self.name}",
            "random": f"the generator of {self.owner}",
        }[self.kind]


class _Namespace(NamedTuple):
    read: Callable[[], Mapping[str, Any]]
    write: Callable[[str, Any], object] | None


def _variables_in(members: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in members.items() if is_variable(name, value)}


def _set_enclosed(function: FunctionType, name: str, value: Any) -> None:
    code = function.__code__
    defaults = function.__defaults__ or ()
    if name in code.co_freevars:
        (function.__closure__ or ())[code.co_freevars.index(name)].cell_contents = value
    elif name in (function.__kwdefaults__ or ()):
        function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), name: value}
    else:
        index = code.co_varnames.index(name) - code.co_argcount + len(defaults)
        function.__defaults__ = (*defaults[:index], value, *defaults[index + 1 :])


class Variables(ABC):
    """The variables of one workflow instance: of its objects, and of the user's code that they reach."""

    def __init__(self, codec: Codec, objects: Mapping[str, object], code: Iterable[Any]) -> None:
        """`objects` are the executors that have attributes, by path. `code` has functions, classes and modules."""
        self.codec = codec
        self.objects = objects
        self.files: set[str] = set()
        self.names: set[str] = set()
        """All that the user's functions mention."""
        self._namespaces: dict[tuple[VariableKind, str], _Namespace] = {}
        self._seen: set[int] = set()
        for path, each in objects.items():
            self._add("attribute", path, self.attributes_of, each, object.__setattr__)
        pending = list(code)
        for item in pending:
            if id(item) not in self._seen:
                self._seen.add(id(item))
                pending += self._visit(item)
        self._namespaces["random", "random"] = _Namespace(
            lambda: {"": random.getstate()}, lambda _, to: random.setstate(to)
        )
        if (numpy := sys.modules.get("numpy.random")) is not None:
            self._namespaces["random", "numpy"] = _Namespace(
                lambda: {"": numpy.get_state()}, lambda _, to: numpy.set_state(to)
            )

    @abstractmethod
    def attributes_of(self, executor: Any) -> Mapping[str, Any]:
        """Those that are not the engine's own."""

    def _add(
        self, kind: VariableKind, owner: str, read: Callable[[Any], Mapping[str, Any]], of: Any, write: Any
    ) -> None:
        while (kind, owner) in self._namespaces:
            owner += "#"
        self._namespaces[kind, owner] = _Namespace(functools.partial(read, of), write and functools.partial(write, of))

    def _visit(self, item: Any) -> Iterable[Any]:
        """Notes the variables that a piece of the user's code has, and returns what it leads to."""
        cls = type(item)
        if cls is _Memoized and is_users_module(item.__module__):
            self._add("cache", item.__module__, lambda of: {of.__name__: of.cache_info().currsize}, item, None)
        if cls is FunctionType and is_users_module(item.__module__):
            self.names.update(names_in(item.__code__))
            self._add("member", item.__qualname__, lambda of: _variables_in(vars(of)), item, setattr)
            if enclosed := enclosed_by(item):
                self._add("closure", item.__qualname__, lambda of: _variables_in(enclosed_by(of)), item, _set_enclosed)
            return [*enclosed.values(), *self._visit_module(item.__globals__)]
        if issubclass(cls, type) and is_users_module(item.__module__):
            if not hasattr(item, "__pydantic_fields__") and not hasattr(item, "__members__"):
                self._add(
                    "class", f"{item.__module__}.{item.__name__}", lambda of: _variables_in(vars(of)), item, setattr
                )
            return [*item.__bases__, *vars(item).values()]
        if cls is ModuleType and is_users_module(item.__name__):
            return self._visit_module(vars(item))
        if cls in (FunctionType, _Memoized, staticmethod, classmethod):
            return [getattr(item, "__wrapped__", None)]
        return []

    def _visit_module(self, namespace: dict[str, Any]) -> Iterable[Any]:
        if id(namespace) in self._seen:
            return []
        self._seen.add(id(namespace))
        self.files.add(namespace.get("__file__") or "")
        self._add("global", namespace.get("__name__", ""), _variables_in, namespace, dict.__setitem__)
        return list(namespace.values())

    def values(self) -> dict[Variable, Any]:
        return {
            Variable(kind, owner, name): value
            for (kind, owner), namespace in self._namespaces.items()
            for name, value in namespace.read().items()
        }

    def fingerprints(self) -> dict[Variable, ObjectFingerprint]:
        return {
            variable: ObjectFingerprint(_generator_summary(value) if variable.kind == "random" else value)
            for variable, value in self.values().items()
        }

    def can_copy(self, value: Any, fingerprint: ObjectFingerprint) -> bool:
        return not fingerprint.has_resources

    def can_show(self, value: Any, fingerprint: ObjectFingerprint) -> bool:
        return fingerprint.is_data

    def copy(self, variable: Variable, value: Any) -> "VariableSetter | None":
        """What gives another instance the value as it is now; None if it cannot be carried over."""
        namespace_key = variable.kind, variable.owner
        make: Callable[[Codec], Any]
        try:
            tree = self.codec.encode(value)
            make = lambda codec: codec.decode(tree)  # noqa: E731 - with the other instance's classes
        except ValueRefused:
            try:
                kept = copy.deepcopy(value)
            except Exception:
                return None
            make = lambda codec: copy.deepcopy(kept)  # noqa: E731

        def set_in(other: Variables) -> None:
            if namespace_key in other._namespaces and (write := other._namespaces[namespace_key].write):
                write(variable.name, make(other.codec))

        return set_in if self._namespaces[namespace_key].write else None


VariableSetter = Callable[[Variables], None]


def _generator_summary(generator: tuple[Any, ...]) -> object:
    """A Mersenne Twister moves its place with each draw, and renews all its words when that runs out."""
    words = generator[1]
    return int(words[0]), int(words[-1]), generator[2]


def changed(
    before: Mapping[Variable, ObjectFingerprint], after: Mapping[Variable, ObjectFingerprint]
) -> list[Variable]:
    new_or_changed = [each for each in after if each not in before or before[each].summary != after[each].summary]
    removed = [each for each in before if each not in after]
    return new_or_changed + removed
