"""Finds the objects that a statement may have changed, by following its expressions without running any code.

The recorder looks at those objects after the line, so that a line costs the same however large the other values are.
"""

import ast
import builtins
import enum
import operator
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from stepscope.graph.code_owners import is_users_file
from stepscope.graph.object_fingerprints import is_users_module
from stepscope.runtime.lines.recorder.differences import is_plain_key
from stepscope.runtime.lines.variables.inspecting import shape_of

# By identity, since comparing or hashing a class may run its metaclass's code.
_DICTS = {id(each) for each in (dict, defaultdict, Counter, OrderedDict)}
_CONTAINERS = _DICTS | {id(each) for each in (list, set, deque, bytearray)}
_PLAIN = {id(each) for each in (str, bytes, int, float, bool)}
_READING_METHODS = {"get", "keys", "values", "items", "index", "count", "copy", "most_common"}
_CHANGING_METHODS = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "sort", "reverse"}
_CHANGING_METHODS |= {"pop", "popleft", "popitem", "remove", "discard", "clear"}
_CHANGING_BUILTINS = {"setattr", "delattr", "next", "anext", "exec", "eval"}
_PURE_MODULES = {"math", "builtins"}
_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Mod: operator.mod,
    ast.FloorDiv: operator.floordiv,
}
_MOST_FIELDS = 200
_ABSENT = object()


class Reach(enum.IntEnum):
    """Where in an object a change may lie."""

    END = enum.auto()
    """A list or a dict may have one more item."""
    ITEM = enum.auto()
    """It may have another value under one key, which a dict may have gained."""
    ITSELF = enum.auto()
    ORDER = enum.auto()
    """A list is sorted, and looks empty until that is done."""
    WITHIN = enum.auto()
    """Something within it was changed, but the way there cannot be followed."""
    NEARBY = enum.auto()
    """It was given to a library, which may have changed anything."""


Suspect = tuple[Any, Reach, Any]
"""An object that a statement may have changed. For an item, the last part is its key if that is known, or None."""

_Found = tuple[Any, bool]
"""The value of an expression and True, or else the last object on the way to it and False."""

UNKNOWN: Suspect = (None, Reach.NEARBY, None)
_LOST: _Found = (None, False)


class Namespace:
    """The variables of a frame, through which expressions are followed."""

    def __init__(self, variables: Mapping[str, Any], module: Mapping[str, Any]) -> None:
        self._variables = variables
        self._module = module

    def suspects(self, effects: Iterable[ast.AST]) -> list[Suspect]:
        found: list[Suspect] = []
        for node in effects:
            if type(node) is ast.Call:
                found += self._suspects_of_call(node)
            elif type(node) is ast.Subscript or type(node) is ast.Attribute:
                found += self._suspects_of_part(node)
            elif type(node) is ast.AugAssign:
                value, is_exact = self._follow(node.target)
                if is_exact and id(type(value)) not in _PLAIN:
                    found.append((value, Reach.ITSELF if id(type(value)) in _CONTAINERS else Reach.NEARBY, None))
            elif type(node) is ast.withitem:
                found += self._given_away([node.context_expr, *filter(None, [node.optional_vars])])
            else:
                found.append(UNKNOWN)
        return found

    def _suspects_of_part(self, node: ast.Subscript | ast.Attribute) -> list[Suspect]:
        holder, is_exact = self._follow(node.value)
        cls = type(holder)
        if type(node.ctx) is ast.Load:
            return [(holder, Reach.END, None)] if is_exact and cls is defaultdict else []
        if not is_exact:
            return [(holder, Reach.WITHIN, None)]
        if type(node) is ast.Attribute:
            return [(holder, Reach.ITSELF, None)]
        if id(cls) not in _CONTAINERS:
            return [(holder, Reach.WITHIN, None)]
        assert type(node) is ast.Subscript
        key, is_exact = self._follow(node.slice)
        if type(node.ctx) is ast.Store and (id(cls) in _DICTS or (cls is list and is_exact and type(key) is int)):
            return [(holder, Reach.ITEM, key if is_exact and is_plain_key(key) else None)]
        return [(holder, Reach.ITSELF, None)]

    def _suspects_of_call(self, call: ast.Call) -> list[Suspect]:
        if type(call.func) is not ast.Attribute:
            receiver = function = self._follow(call.func)[0]
        else:
            name = call.func.attr
            receiver, is_exact = self._follow(call.func.value)
            if id(type(receiver)) in _PLAIN:
                return []
            if not is_exact and name in _CHANGING_METHODS:
                return [(receiver, Reach.WITHIN, None)]
            if is_exact and id(type(receiver)) in _CONTAINERS:
                return [] if name in _READING_METHODS else [(receiver, _reach_of_method(receiver, name), None)]
            function = _member(receiver, name) if is_exact else None
        if _is_harmless(function):
            return []
        if type(function) is BuiltinFunctionType or type(function) is MethodType:
            receiver = function.__self__
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        owner = None if type(receiver) is ModuleType else receiver
        return [(owner, Reach.NEARBY, None), *self._given_away(arguments)]

    def _given_away(self, nodes: Iterable[ast.expr]) -> Iterator[Suspect]:
        for node in nodes:
            if isinstance(node, (ast.List, ast.Tuple)):
                yield from self._given_away(node.elts)
            elif isinstance(node, ast.Dict):
                yield from self._given_away(node.values)
            else:
                yield self._follow(node.value if isinstance(node, ast.Starred) else node)[0], Reach.NEARBY, None

    def _follow(self, node: ast.expr) -> _Found:
        if type(node) is ast.Name:
            for scope in (self._variables, self._module, vars(builtins)):
                if node.id in scope:
                    return scope[node.id], True
            return _LOST
        if type(node) is ast.Attribute:
            holder, is_exact = self._follow(node.value)
            part = _attribute(holder, node.attr) if is_exact else _ABSENT
            return (holder, False) if part is _ABSENT else (part, True)
        if type(node) is ast.Subscript:
            return self._follow_item(node.value, node.slice)
        if type(node) is ast.Constant:
            return node.value, True
        if type(node) is ast.Call:
            return self._follow_call(node)
        return self._follow_key(node)

    def _follow_item(self, container: ast.expr, index: ast.expr) -> _Found:
        holder, is_exact = self._follow(container)
        if is_exact:
            key, is_exact = self._follow(index)
            if is_exact and (part := _item(holder, key)) is not _ABSENT:
                return part, True
        return holder, False

    def _follow_call(self, call: ast.Call) -> _Found:
        function = call.func
        if type(function) is ast.Attribute and function.attr in ("get", "setdefault") and call.args:
            return self._follow_item(function.value, call.args[0])
        if type(function) is ast.Name and function.id == "super":
            return next(iter(self._variables.values()), None), False
        if type(function) is ast.Name and function.id in ("vars", "getattr") and call.args:
            return self._follow(call.args[0])[0], False
        return self._follow(function)[0], False

    def _follow_key(self, node: ast.expr) -> _Found:
        """Such as `-1`, `i + 1` or `(city, year)`."""
        if type(node) is ast.Tuple:
            parts = [self._follow(each) for each in node.elts]
            return (tuple(value for value, _ in parts), True) if all(is_exact for _, is_exact in parts) else _LOST
        if type(node) is ast.UnaryOp and type(node.op) is ast.USub:
            number, is_exact = self._follow(node.operand)
            return (-number, True) if is_exact and type(number) is int else _LOST
        if type(node) is ast.BinOp and type(node.op) in _ARITHMETIC:
            left, is_left_exact = self._follow(node.left)
            right, is_right_exact = self._follow(node.right)
            if is_left_exact and is_right_exact and type(left) is int and type(right) is int and right:
                return _ARITHMETIC[type(node.op)](left, right), True
        return _LOST


def _reach_of_method(container: Any, name: str) -> Reach:
    if name == "sort":
        return Reach.ORDER
    is_growing = name == "setdefault" or (name == "append" and type(container) is list)
    return Reach.END if is_growing else Reach.ITSELF


def _attribute(holder: Any, name: str) -> Any:
    """Only one that is stored, and not worked out by a property."""
    cls = type(holder)
    if cls is ModuleType:
        return vars(holder).get(name, _ABSENT)
    if cls is type:
        return _class_member(holder, name)
    shape = shape_of(cls)
    if shape is None or shape.kind != "object":
        return _ABSENT
    if cls.__dictoffset__ and name in (fields := object.__getattribute__(holder, "__dict__")):
        return fields[name]
    member = _class_member(cls, name)
    if type(member) is FunctionType:
        return _ABSENT
    if member is not _ABSENT and _class_member(type(member), "__get__") is _ABSENT:
        return member
    return _value_under(name, shape.read(holder, _MOST_FIELDS)[0])


def _item(holder: Any, key: Any) -> Any:
    cls = type(holder)
    if cls is list or cls is tuple or cls is deque:
        return holder[key] if type(key) is int and -len(holder) <= key < len(holder) else _ABSENT
    if id(cls) in _DICTS and is_plain_key(key):
        return dict.get(holder, key, _ABSENT)
    shape = shape_of(cls)
    if shape is not None and shape.kind in ("dict", "object"):
        return _value_under(key, shape.read(holder, _MOST_FIELDS)[0])
    return _ABSENT


def _value_under(key: Any, slots: list[Any]) -> Any:
    for each, value in zip(slots[::2], slots[1::2], strict=True):
        if each is key or (type(each) is str and type(key) is str and each == key):
            return value
    return _ABSENT


def _class_member(cls: type, name: str) -> Any:
    for base in cls.__mro__:
        if name in (members := vars(base)):
            return members[name]
    return _ABSENT


def _member(receiver: Any, name: str) -> Any:
    """The function that is called as `receiver.name`."""
    member = _class_member(type(receiver), name)
    if member is _ABSENT or type(member) is MemberDescriptorType:
        member = _attribute(receiver, name)
    return member.__func__ if type(member) is staticmethod or type(member) is classmethod else member


def _is_harmless(function: Any) -> bool:
    """Whether it changes nothing, or only by lines that are recorded themselves."""
    cls = type(function)
    if cls is FunctionType:
        return is_users_file(function.__code__.co_filename)
    if cls is BuiltinFunctionType:
        return function.__module__ in _PURE_MODULES and function.__name__ not in _CHANGING_BUILTINS
    if issubclass(cls, type):
        module = vars(type)["__module__"].__get__(function)
        return function is not map if module == "builtins" else is_users_module(module)
    return False
