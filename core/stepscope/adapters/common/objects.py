"""Trees for whatever another framework's workflow holds. Unlike our own engine, it may hold anything."""

import contextlib
import copy
import copyreg
import enum
import importlib
import inspect
import secrets
import sys
import types
import typing
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any, ClassVar

from stepscope.errors import ValueRefused
from stepscope.graph.classes.finder import ClassFinder
from stepscope.graph.classes.living import living_classes
from stepscope.graph.importing import is_users_namespace
from stepscope.values import user_types
from stepscope.values.annotations import classes_in, label
from stepscope.values.codec import Codec
from stepscope.values.display import shorten
from stepscope.values.encoder import Encoder, EncodingRefused
from stepscope.values.pandas_types import pandas_form_of
from stepscope.values.standard_types import form_of
from stepscope.values.tree import TAG, TYPE, Tree, storable_text, tagged
from stepscope.values.type_names import namespace_of_module, short_name, split_name

NOT_STORED = "not stored"

_IS_SECRET = "is a secret"
_PROCESS = secrets.token_hex(4)
_NEW: Any = vars(copyreg)["__newobj__"]


def special_value(name: str, shown: Tree, **more: Tree) -> Tree:
    """A value that reads as `shown`. `more` says how it is rebuilt."""
    return tagged("registered", shown, type=name) | {"more": more}


def attributes_in(state: Any) -> dict[str, Any] | None:
    """What `__getstate__` gave, if that is only attributes."""
    parts = state if isinstance(state, tuple) and len(state) == 2 else (state,)
    if not all(part is None or (type(part) is dict and all(type(key) is str for key in part)) for part in parts):
        return None
    return {name: item for part in parts for name, item in (part or {}).items()}


class _ObjectEncoder(Encoder):
    def __init__(self, codec: "ObjectCodec", *, is_within_object: bool = False) -> None:
        super().__init__(codec.names, unfold=True)
        self._codec = codec
        self._is_within_object = is_within_object

    def _node(self, value: Any, depth: int) -> Tree:
        cls = type(value)
        if form_of(cls) is not None or user_types.kind_of(cls) is not None:
            return super()._node(value, depth)
        if isinstance(value, type) or typing.get_origin(value) is not None:
            return self._annotation(value, depth)
        if self._is_within_object:
            return self._object(value, depth)
        # All or nothing, so that of a client, which holds sockets and locks, not even its key is stored.
        inner = _ObjectEncoder(self._codec, is_within_object=True)
        try:
            tree = inner.encode(value, depth - 1)
        except EncodingRefused as refusal:
            return self.last_resort(value, refusal)
        self.examples |= inner.examples
        return tree

    def last_resort(self, value: Any, refusal: EncodingRefused) -> Tree:
        """For a value with a part that cannot be stored. The user's own serializer may know how to store the whole."""
        is_over_limit = not refusal.shows_path
        if self._codec.has_own_serializer and _IS_SECRET not in refusal.reason and not is_over_limit:
            return self._sealed(value)
        return self._codec.placeholder(value)

    def _annotation(self, value: Any, depth: int) -> Tree:
        origin = typing.get_origin(value)
        if origin is None:
            self.examples[value] = special_value("builtins:type", value.__name__, named=self._names.name(value))
            return self.examples[value]
        arguments = self.encode(list(typing.get_args(value)), depth)
        if origin in (typing.Union, types.UnionType):
            return special_value("builtins:type", label(value), either=arguments)
        if isinstance(origin, type):
            return special_value("builtins:type", label(value), origin=self.encode(origin, depth), arguments=arguments)
        return self._sealed(value)

    def _object(self, value: Any, depth: int) -> Tree:
        cls = type(value)
        if hasattr(cls, "get_secret_value"):
            raise EncodingRefused(_IS_SECRET)
        if (form := pandas_form_of(cls)) is not None:
            try:
                return self._pandas_node(form, value, depth)
            except EncodingRefused as refusal:
                if _IS_SECRET in refusal.reason or not refusal.shows_path:
                    raise
                return self._sealed(value)
        try:
            make, arguments, state, *items = value.__reduce_ex__(2)
            is_plain = make is _NEW and arguments == (cls,) and not any(items)
            has_own_format = isinstance(state, tuple) and hasattr(cls, "__setstate__")
            attributes = attributes_in(state) if is_plain and not has_own_format else None
        except Exception:  # it cannot be copied in the ordinary way
            attributes = None
        if attributes is None:
            return self._sealed(value)
        empty = self._codec.empty_attributes(cls)
        fields = {
            name: item
            for name, item in attributes.items()
            if not (name in empty and type(item) is type(empty[name]) and item == empty[name])
        }
        node = tagged("dataclass", self._payload(fields, depth), type=self._names.name(cls))
        self.examples[cls] = node
        return node

    def _sealed(self, value: Any) -> Tree:
        try:
            shown = storable_text(shorten(repr(value), 2000))
            return special_value(self._names.name(type(value)), shown, sealed=self._codec.seal(value))
        except Exception:  # the framework could not store it either
            if self._is_within_object:
                raise EncodingRefused("cannot be stored") from None
            return self._codec.placeholder(value)


class ObjectCodec(Codec):
    """The codec for another framework's values.

    Encoding never fails, since the workflow must run as it would without us. Only going back decodes.
    """

    packages: ClassVar[tuple[str, ...]] = ()
    """The framework's own, whose modules may be imported to rebuild a value."""
    has_own_serializer = False
    """Whether `seal` uses a serializer that the user's code chose."""

    def __init__(self, functions: Iterable[Any], annotations: Iterable[Any], objects: Iterable[Any] = ()) -> None:
        """It takes the user's functions, the types that the workflow declares, and the objects that it holds."""
        functions = list(functions)
        classes = list(classes_in(annotations))
        unwrapped = (inspect.unwrap(getattr(each, "__func__", each)) for each in functions)
        namespaces = [each.__globals__ for each in unwrapped if inspect.isfunction(each)]
        self._finder = ClassFinder(namespaces, classes, [*functions, *objects])
        super().__init__(self._finder)
        self._own_modules = {each.get("__name__") for each in namespaces} | {cls.__module__ for cls in classes}
        # Loading the workflow again makes these again, and their names tell them apart, wherever they are kept.
        living = living_classes()
        namesakes = Counter((str(cls.__module__), cls.__qualname__) for cls in living)
        self._checked = {id(cls): cls for cls in living if namesakes[str(cls.__module__), cls.__qualname__] == 1}
        self.warnings: dict[str, None] = {}
        """About the values with which a new run cannot go on."""
        self._kept: dict[str, Any] = {}

    def empty_attributes(self, cls: type) -> dict[str, Any]:
        """The attributes that are left out while they have these values."""
        return {}

    def seal(self, value: Any) -> Tree:
        """In the framework's own format, for a value that cannot be taken apart."""
        raise NotImplementedError

    def unseal(self, sealed: Any) -> Any:
        raise NotImplementedError

    def placeholder(self, value: Any) -> Tree:
        """The tree of a value that cannot be stored. The value is kept in memory, for a restore in place."""
        name = self.names.name(type(value))
        token = f"{_PROCESS}-{id(value):x}"
        self._kept[token] = value
        warning = (
            f"A {short_name(name)} cannot be stored. Restoring in place keeps it, but a new run cannot go on with it."
        )
        self.warnings[warning] = None
        return special_value(name, NOT_STORED, kept=token)

    def encode(self, value: Any, what: str = "The value", *, depth: int = 0, is_restored: bool = True) -> Tree:
        encoder = _ObjectEncoder(self)
        try:
            tree = encoder.encode(value, depth)
        except EncodingRefused as refusal:
            return _ObjectEncoder(self).last_resort(value, refusal)
        if is_restored:
            self._check_classes(encoder.examples, what)
        return tree

    def encode_exactly(self, value: Any) -> Tree:
        trial = copy.copy(self)
        trial.warnings = {}
        trial._kept = {}
        tree = trial.encode(value, is_restored=False)
        if trial.warnings:
            culprit = next(iter(trial._kept.values()), value)
            raise ValueRefused(f"a {type(culprit).__name__} cannot be stored")
        return tree

    def _check_classes(self, examples: Mapping[type, Tree], what: str) -> None:
        for cls in examples:
            if id(cls) not in self._checked:
                self._checked[id(cls)] = cls
                if reason := self._finder.why_lost(cls):
                    self.warnings[f"A new process cannot go on with a stored {cls.__name__}: {reason}."] = None

    def _rebuild(self, tree: Tree, payload: Any, more: dict[str, Any]) -> Any:
        if TYPE not in tree:
            return super()._rebuild(tree, payload, more)
        if tree[TAG] == "registered" and more:
            return self._rebuild_special(tree[TYPE], payload, more)
        cls: Any = self.find(tree[TYPE])
        if more == {"construct": True}:
            return cls(**payload)
        if tree[TAG] != "dataclass" or user_types.kind_of(cls) is not None:
            return user_types.join(tree[TAG], cls, payload, more)
        instance = cls.__new__(cls)
        attributes = self.empty_attributes(cls) | payload
        attributes |= _attrs_defaults(cls, attributes)
        if hasattr(cls, "__setstate__"):
            instance.__setstate__(attributes)
        else:
            for name, item in attributes.items():
                object.__setattr__(instance, name, item)
        return instance

    def _rebuild_special(self, name: str, shown: Any, more: dict[str, Any]) -> Any:
        match more:
            case {"sealed": sealed}:
                return self.unseal(sealed)
            case {"named": named}:
                return self.find(named)
            case {"either": options}:
                return typing.Union[tuple(options)]  # noqa: UP007
            case {"origin": origin, "arguments": arguments}:
                return origin[tuple(arguments)]
            case {"kept": token} if token in self._kept:
                return self._kept[token]
            case {"member": _}:
                cls = self.find(name)
                if issubclass(cls, enum.Enum):
                    return cls(shown)
        raise user_types.Mismatch("it was not stored, so only the objects of the run that made it can go on with it")

    def find(self, name: str) -> type:
        module = name.partition(":")[0]
        if module.startswith(self.packages):
            with contextlib.suppress(ImportError):
                importlib.import_module(module)
        found = type(None) if name == "builtins:NoneType" else self.names.find(name)
        found = found or _scripts_class(name, self._own_modules)
        if found is None and len(living := self._finder.living_namesakes(name)) == 1:
            found = living[0]
        if found is None:
            raise user_types.Mismatch(self._finder.error_of(name) or f"the loaded code has no class {name}")
        return found


def _attrs_defaults(cls: type, stored: Collection[str]) -> dict[str, Any]:
    """The defaults of the fields that an attrs class has gained."""
    attr = sys.modules.get("attr")
    if attr is None or not attr.has(cls):
        return {}
    defaults = {}
    for field in attr.fields(cls):
        if field.name in stored or field.default is attr.NOTHING:
            continue
        if not isinstance(field.default, attr.Factory):
            defaults[field.name] = field.default
        elif not field.default.takes_self:
            defaults[field.name] = field.default.factory()
    return defaults


def _scripts_class(name: str, own_modules: Collection[object]) -> type | None:
    """One that a script stored under the module name `__main__`, in its framework's own store."""
    module, class_name = split_name(name)
    if module != "__main__":
        return None
    candidates = [
        cls
        for cls in living_classes()
        if class_name in (cls.__qualname__, cls.__name__) and is_users_namespace(namespace_of_module(cls.__module__))
    ]
    candidates = [cls for cls in candidates if cls.__module__ in own_modules] or candidates
    # Of classes with the same name, those of code that was loaded earlier are no longer their module's.
    current: list[type] = [cls for cls in candidates if namespace_of_module(cls.__module__).get(class_name) is cls]
    if current:
        return current[0]
    return candidates[-1] if candidates else None
