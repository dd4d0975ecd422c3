"""The variables that a node's code can reach and that outlive its call: attributes, globals and closures.

They are found by the names in the code. Nothing of the user's runs.
"""

import dis
import functools
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, Literal, NamedTuple

from stepscope.graph.code_owners import is_users_file
from stepscope.graph.helpers import names_in
from stepscope.graph.object_fingerprints import enclosed_by, fields_of, is_users_module, is_variable
from stepscope.values.tree import MISSING

_MOST_VARIABLES = 200
_GLOBAL_ACCESS = ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL")
_ASSIGNMENTS = ("STORE_GLOBAL", "STORE_ATTR", "STORE_DEREF")


class ReachedVariable(NamedTuple):
    """A variable outside any checkpoint. An `attribute` is one of the node's own object."""

    kind: Literal["attribute", "class attribute", "global", "variable"]
    name: str
    holder: int
    """The id of what has it. With the name, it tells variables apart."""
    read: Callable[[], Any]
    """Gives MISSING while it is not set."""

    @property
    def key(self) -> tuple[int, str]:
        return self.holder, self.name


def variables_reached(code: Any) -> list[ReachedVariable]:
    """`code` is a function, a bound method, a partial, or an object, all of whose methods count."""
    search = _Search()
    search.start_at(code)
    return search.finish()


class Reach(NamedTuple):
    """All that a node's code refers to: objects, classes, functions and modules, and the names that it mentions."""

    objects: list[Any]
    names: frozenset[str]


def reach_of(code: Any) -> Reach:
    """`code` is as for `variables_reached`."""
    search = _Search()
    search.start_at(code)
    search.finish()
    return search.reach()


def users_members(cls: type) -> dict[str, Any]:
    """What the user wrote in a class and its bases."""
    own = [base for base in reversed(cls.__mro__) if is_users_module(base.__module__)]
    return {name: item for base in own for name, item in vars(base).items()}


@functools.lru_cache(maxsize=1024)
def _operands(code: CodeType, operations: tuple[str, ...]) -> tuple[str, ...]:
    own = (each.argval for each in dis.get_instructions(code) if each.opname in operations)
    inner = (name for each in code.co_consts if type(each) is CodeType for name in _operands(each, operations))
    return (*own, *inner)


def _attribute(owner: object, name: str) -> Any:
    fields = fields_of(owner)
    if name in fields:
        return fields[name]
    return users_members(type(owner)).get(name, MISSING)


def _enclosed_value(function: FunctionType, name: str) -> Any:
    return enclosed_by(function).get(name, MISSING)


class _Search:
    """A walk from a node's code through the user's functions and classes that it names."""

    def __init__(self) -> None:
        self._found: dict[tuple[int, str], ReachedVariable] = {}
        self._names: dict[str, None] = {}
        """All that the functions so far mention, in order."""
        self._assigned: set[str] = set()
        self._seen: dict[int, Any] = {}
        self._pending: list[Any] = []
        self._holders: list[type | ModuleType] = []
        """The user's classes and modules, whose members count once a function names them."""
        self._owner: object = None

    def start_at(self, code: Any) -> None:
        if type(code) is functools.partial:
            for name, value in (*enumerate(code.args), *code.keywords.items()):
                label = name if isinstance(name, str) else f"args[{name}]"
                self._add(ReachedVariable("variable", label, id(code), lambda value=value: value))  # type: ignore[misc]
            self.start_at(code.func)
        elif type(code) is MethodType:
            self._pending.append(code.__func__)
            self._take_as_owner(code.__self__)
        elif type(code) is FunctionType or not is_users_module(type(code).__module__):
            self._pending.append(code)
        else:
            self._pending += users_members(type(code)).values()
            self._take_as_owner(code)

    def _take_as_owner(self, owner: object) -> None:
        self._pending.append(owner)
        if is_users_module(type(owner).__module__):
            self._owner = owner

    def finish(self) -> list[ReachedVariable]:
        while self._pending and len(self._found) < _MOST_VARIABLES:
            item = self._pending.pop()
            if id(item) not in self._seen:
                self._seen[id(item)] = item
                self._visit(item)
            if not self._pending:
                self._add_named_members()
        return list(self._found.values())

    def reach(self) -> Reach:
        return Reach(list(self._seen.values()), frozenset(self._names))

    def _add(self, variable: ReachedVariable) -> None:
        if variable.key in self._found:
            return
        value = variable.read()
        if value is MISSING and variable.name not in self._assigned:
            return
        self._pending.append(value)
        if is_variable(variable.name, value) and type(value) is not ModuleType:
            self._found[variable.key] = variable

    def _visit(self, item: Any) -> None:
        cls = type(item)
        if cls is FunctionType and is_users_file(item.__code__.co_filename):
            self._visit_function(item)
        elif cls is ModuleType:
            self._holders += [item] if is_users_module(item.__name__) else []
        elif issubclass(cls, type):
            self._holders += [base for base in item.__mro__ if is_users_module(base.__module__)]
        elif cls in (MethodType, staticmethod, classmethod):
            self._pending.append(item.__func__)
        elif cls is property:
            self._pending += [item.fget, item.fset]
        elif cls is functools.partial:
            self._pending.append(item.func)
        elif is_users_module(cls.__module__):
            self._pending.append(cls)
        elif callable(item):  # a library's decorator
            self._pending.append(fields_of(item).get("__wrapped__"))

    def _visit_function(self, function: FunctionType) -> None:
        code = function.__code__
        self._names |= dict.fromkeys(names_in(code))
        self._assigned.update(_operands(code, _ASSIGNMENTS))
        namespace = function.__globals__
        for name in _operands(code, _GLOBAL_ACCESS):
            self._add(ReachedVariable("global", name, id(namespace), functools.partial(namespace.get, name, MISSING)))
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for name, value in enclosed_by(function).items():
            if value is not self._owner or value is None:
                holder = id(cells.get(name, function))
                self._add(ReachedVariable("variable", name, holder, functools.partial(_enclosed_value, function, name)))

    def _add_named_members(self) -> None:
        for variable in self._named_members(list(self._names)):
            self._add(variable)
        self._pending = [each for each in self._pending if id(each) not in self._seen]

    def _named_members(self, names: Iterable[str]) -> Iterator[ReachedVariable]:
        owner = self._owner
        for name in names:
            if owner is not None:
                yield ReachedVariable("attribute", name, id(owner), functools.partial(_attribute, owner, name))
            for holder in self._holders:
                members = vars(holder)
                if name not in members:
                    continue
                read = functools.partial(members.get, name, MISSING)
                if isinstance(holder, ModuleType):
                    yield ReachedVariable("global", name, id(members), read)
                elif holder in type(owner).__mro__ or not is_variable(name, members[name]):
                    self._pending.append(members[name])
                else:
                    label = f"{holder.__name__}.{name}"
                    yield ReachedVariable("class attribute", label, id(holder), read)
