"""Finds a stored class for a workflow that goes on, and tells beforehand whether a new process will find it."""

import builtins
import contextlib
import importlib
import types
import typing
from collections.abc import Iterable
from typing import Any

from stepscope.graph.classes import generics
from stepscope.graph.classes.definitions import DependsOnFunction, LocalDefinitions
from stepscope.graph.classes.living import living_classes
from stepscope.graph.classes.project_imports import ProjectImports
from stepscope.graph.classes.reachable import reachable_classes
from stepscope.graph.importing import is_users_namespace
from stepscope.values import user_types
from stepscope.values.annotations import classes_in, field_annotations
from stepscope.values.type_names import Namespace, TypeNames, split_name

_REMEDY = "Define it at the top level of a module, or in the function that builds the workflow"


class ClassFinder(TypeNames):
    """The names of one workflow's classes. Unlike TypeNames, which serves viewing, it may run the project's own code.

    It looks in this order: among the classes that the workflow was built with; in the class's module, which it imports
    if the project does; among the classes that functions have made; and last in the source of the function.
    """

    def __init__(self, namespaces: Iterable[Namespace], annotations: Iterable[Any], roots: Iterable[Any]) -> None:
        """`roots` are the workflow's functions and objects, and `namespaces` the globals of those functions."""
        reached = list(reachable_classes(roots))
        # These come first because namesakes are numbered in this order, and stores hold the numbers.
        classes = [*classes_in(annotations), *(cls for cls in reached if not generics.origin_of(cls))]
        super().__init__(namespaces, classes)
        self._built_with = dict(self._names)
        self._held_generics = {self._natural_name(cls): cls for cls in reached if generics.origin_of(cls)}
        self._imports = ProjectImports(self._namespaces.values())
        self._registered_before = user_types.registrations()
        self._definitions: dict[int, LocalDefinitions] = {}
        self._missing: set[str] = set()
        self._errors: dict[str, str] = {}

    def name(self, cls: type) -> str:
        if cls in self._names:
            return self._names[cls]
        name = self._natural_name(cls)
        if generics.origin_of(cls):
            if self._find_generic(name) is not cls:
                with contextlib.suppress(generics.UnknownType):
                    name += "#" + generics.spelled(cls, self._name_of_argument)
        elif (variable := self._variable_of(cls)) and self._held_by_module(name) is not cls:
            name = f"{split_name(name)[0]}:{variable}"  # one of several that a function made for its module
        return self._learn(cls, name)

    def find(self, name: str) -> type | None:
        if name in self._classes:
            return self._classes[name]
        if name in self._missing:
            return self._look_up(name)
        try:
            found = self._find_generic(name) or self._find_in_module(name) or self._find_made_by_function(name)
        except (Exception, SystemExit) as error:
            self._errors[name] = f"loading its class raised {error!r}"
            found = None
        if found is None:
            self._missing.add(name)
        else:
            self._classes[name] = found
        return found

    def error_of(self, name: str) -> str | None:
        """What the project's code raised while `find` looked for this class."""
        return self._errors.get(name)

    def why_missing(self, name: str) -> str:
        return self.error_of(name) or super().why_missing(name)

    def why_lost(self, cls: type) -> str | None:
        """Why a new process with the same code would not find this class. None if it would."""
        if not user_types.is_registered_in_time(cls, self._registered_before):
            return "register_type was called for it only after the run began. Call it where the workflow is built"
        if cls in self._built_with:
            return None
        name = self.name(cls)
        if generics.origin_of(cls):
            return self._why_generic_is_lost(cls)
        module, qualname = split_name(name)
        is_imported_late = self._namespace_of(module) is not None and not self._imports.was_loaded(cls.__module__)
        if is_imported_late and not self._may_import(module):
            return f"no import of the project leads to its module. Add 'import {module}' to the workflow's file"
        found = self._classes[name] if name in self._declared else self._held_by_module(name)
        if found is cls and self._is_set_by_function(cls):
            found = None
        if found is cls:
            return None
        if found is None or "<locals>" in qualname:
            return self._why_not_definable(name)
        # A notebook's cell that ran again leaves instances of a class that has been defined anew.
        if _shape_of(found) == _shape_of(cls):
            return None
        return "its module has another class with that name. Give it a name of its own"

    # Classes at the top level of a module

    def _may_import(self, module: str) -> bool:
        is_workflows_own = any(self._namespace_of(module) is each for each in self._namespaces.values())
        return is_workflows_own or self._imports.includes(module)

    def _find_in_module(self, name: str) -> type | None:
        self._import_module_of(name)
        return self._held_by_module(name)

    def _import_module_of(self, name: str) -> None:
        module = split_name(name)[0]
        if self._namespace_of(module) is None and self._imports.includes(module):
            try:
                importlib.import_module(module)
            except ModuleNotFoundError as error:
                if not f"{module}.".startswith(f"{error.name}."):
                    raise

    def _held_by_module(self, name: str) -> type | None:
        """Also under another name than its own, as after `Order = make_model()`."""
        if found := self._look_up(name):
            return found
        namespace = self._namespace_of(split_name(name)[0]) or {}
        classes = {each for each in list(namespace.values()) if issubclass(type(each), type)}
        namesakes = [cls for cls in classes if self._natural_name(cls) == name]
        return namesakes[0] if len(namesakes) == 1 else None

    def _variable_of(self, cls: type) -> str | None:
        """The variable of its own module that holds a class."""
        namespace = self._namespace_of(split_name(self._natural_name(cls))[0]) or {}
        return next((variable for variable, item in list(namespace.items()) if item is cls), None)

    def _is_set_by_function(self, cls: type) -> bool:
        """Whether a `global` statement may have put it into its module, so that importing that is not enough."""
        namespace = self._namespace_of(split_name(self._natural_name(cls))[0]) or {}
        return is_users_namespace(namespace) and self._variable_of(cls) in self._definitions_of(namespace).globals_set

    # Classes that a function makes

    def living_namesakes(self, name: str) -> list[type]:
        """The classes of this process that would be stored under this name, the newest last."""
        qualname = split_name(name)[1]
        return [cls for cls in living_classes() if cls.__qualname__ == qualname and self._natural_name(cls) == name]

    def _find_made_by_function(self, name: str) -> type | None:
        living = self.living_namesakes(name)
        last_stored = TypeNames().find(name)
        if last_stored in living:
            return last_stored
        definitions = self._definitions_with(name)
        if definitions is None or self._why_not_definable(name):
            # Its copies may differ, so there is no telling which of several was stored.
            return living[0] if len(living) == 1 and (definitions or "<locals>" in name) else None
        made = living[-1] if living else definitions.make(split_name(name)[1])
        return made if isinstance(made, type) else None

    def _why_not_definable(self, name: str) -> str | None:
        definitions = self._definitions_with(name)
        if definitions is None:
            return f"it is made while the workflow runs. {_REMEDY}"
        try:
            definitions.check(split_name(name)[1])
        except DependsOnFunction as reason:
            return f"{reason}. {_REMEDY}"
        return None

    def _definitions_with(self, name: str) -> LocalDefinitions | None:
        module, qualname = split_name(name)
        namespaces = [self._namespace_of(module) or {}]
        if module == "types":  # before Python 3.12, make_dataclass does not note who called it
            namespaces = self._imports.namespaces
        candidates = map(self._definitions_of, filter(is_users_namespace, namespaces))
        found = [each for each in candidates if qualname in each]
        return found[0] if len(found) == 1 else None

    def _definitions_of(self, namespace: Namespace) -> LocalDefinitions:
        if id(namespace) not in self._definitions:
            self._definitions[id(namespace)] = LocalDefinitions(namespace)
        return self._definitions[id(namespace)]

    # Parametrised models

    def _find_generic(self, name: str) -> type | None:
        return self._classes.get(name) or self._parametrised(name) or self._held_generics.get(name)

    def _parametrised(self, name: str) -> type | None:
        module, qualname = split_name(name)
        if not qualname.endswith("]"):
            return None
        self._import_module_of(name)
        try:
            found = generics.evaluated(qualname.rpartition("#")[2], lambda each: self._find_argument(module, each))
        except generics.UnknownType:
            return None
        return found if isinstance(found, type) and generics.origin_of(found) else None

    def _why_generic_is_lost(self, cls: type) -> str | None:
        name = self.name(cls)
        found = self._parametrised(name)
        if found is None and self._held_generics.get(name) is cls:
            return None
        try:
            spelling = generics.spelled(cls, self._name_of_argument)
            # Not by identity, since a function makes its classes anew in each call.
            if found is not None and generics.spelled(found, self._name_of_argument) == spelling:
                return None
        except generics.UnknownType as reason:
            return str(reason)
        return "its arguments cannot be stored. Use a subclass of it at the top level of a module"

    def _find_argument(self, module: str, name: str) -> Any:
        if ":" in name:
            owner, variable = split_name(name)
            return self.find(name) or (self._namespace_of(owner) or {}).get(variable)
        namespaces = (self._namespace_of(module) or {}, *self._namespaces.values())
        for namespace in (*namespaces, vars(builtins), vars(typing), vars(types)):
            if generics.is_type(namespace.get(name)):
                return namespace[name]
        return None

    def _name_of_argument(self, annotation: Any) -> str:
        """A type that is no class goes by a variable that holds it."""
        if isinstance(annotation, type):
            if reason := self.why_lost(annotation):
                raise generics.UnknownType(f"its part {annotation.__name__} would not be found: {reason}")
            return self.name(annotation)
        home = self._namespace_of(getattr(annotation, "__module__", "")) or {}
        for namespace in (*self._imports.namespaces, home):
            for variable, item in list(namespace.items()):
                if item is annotation:
                    return f"{self._name_of_namespace(namespace)}:{variable}"
        raise generics.UnknownType(
            f"its argument {annotation!r} has no name. Assign that to a variable at the top of the workflow's file"
        )


def _shape_of(cls: type) -> tuple[object, ...]:
    members = {name: member.value for name, member in getattr(cls, "__members__", {}).items()}
    return user_types.kind_of(cls), user_types.field_names(cls), repr(field_annotations(cls)), repr(members)
