"""Which modules may be imported to find a stored class. A store chooses the name, so it must not choose the code."""

import ast
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from stepscope.graph.importing import is_users_namespace
from stepscope.graph.source_imports import imports_in, module_file, parsed, users_module_file
from stepscope.values.type_names import Namespace

_IMPORT_FUNCTIONS = ("import_module", "__import__")
_PROGRAMS = frozenset(("__main__", "__hello__", "__phello__", "antigravity", "idlelib", "this", "turtledemo"))
"""Importing one of these runs a program."""


@dataclass
class _Imports:
    """All that a project's files import, directly or through one another."""

    files: set[Path] = field(default_factory=set)
    packages: set[str] = field(default_factory=set)
    """The top-level names of what is not the user's own."""
    prefixes: set[str] = field(default_factory=set)
    """How the names begin that are put together at run time, as in `import_module(f"plugins.{name}")`."""


class ProjectImports:
    """The modules that a project's own code imports, at the top of a file or inside a function."""

    def __init__(self, namespaces: Iterable[Namespace]) -> None:
        self._namespaces = list(namespaces)
        self._loaded = sys.modules.copy()
        self._path = list(sys.path)

    def was_loaded(self, module: str) -> bool:
        """Whether it was imported before the workflow began, as it will be in a new process."""
        return module in self._loaded

    @cached_property
    def namespaces(self) -> list[Namespace]:
        """The globals of the workflow's functions, and of the user's modules that were imported before it began."""
        loaded = (getattr(module, "__dict__", {}) for module in self._loaded.values())
        return list({id(each): each for each in (*self._namespaces, *filter(is_users_namespace, loaded))}.values())

    def includes(self, module: str) -> bool:
        parts = module.split(".")
        if not all(parts) or _PROGRAMS.intersection(parts) or re.search(r"[/\\]", module):
            return False
        if parts[0] in sys.stdlib_module_names:
            return True
        if module_file(module, [Path(folder) for folder in sys.path if folder not in self._path]):
            return False  # a new process would not look there
        if file := users_module_file(module):
            if file.resolve() in self._imports.files:
                return True
        elif self._uses_library(parts[0]):
            return True
        return module.startswith(tuple(self._imports.prefixes))

    def _uses_library(self, package: str) -> bool:
        return package in self._loaded or package in self._imports.packages or package in self._dependencies

    @cached_property
    def _imports(self) -> _Imports:
        found = _Imports()
        pending = []
        for namespace in self.namespaces:
            if namespace.get("__file__"):
                pending.append(Path(namespace["__file__"]))
            else:
                found.prefixes.add("")  # code without a file, as in a notebook, may import anything
        while pending:
            file = pending.pop().resolve()
            if file not in found.files:
                found.files.add(file)
                pending += _read_imports(file, found)
        return found

    @cached_property
    def _dependencies(self) -> set[str]:
        """The packages that the project's libraries declare that they use. A library may return their values."""
        from importlib import metadata

        distributions_by_package = metadata.packages_distributions()
        pending = [each for package in self._imports.packages for each in distributions_by_package.get(package, ())]
        required = set()
        while pending:
            name = _distribution_name(pending.pop())
            if name not in required:
                required.add(name)
                pending += (each for found in metadata.distributions(name=name) for each in found.requires or ())
        return {
            package
            for package, distributions in distributions_by_package.items()
            if required.intersection(map(_distribution_name, distributions))
        }


def _distribution_name(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement, maxsplit=1)[0]
    return re.sub(r"[-_.]+", "-", name).lower()


def _read_imports(file: Path, found: _Imports) -> list[Path]:
    """Add what a file imports to `found`, and return the user's files among that."""
    module = parsed(file)
    files = [each for folder in file.parents if (each := folder / "__init__.py").is_file()]
    imports = list(imports_in(module, file))
    for node in ast.walk(module):
        match node:
            case ast.Call(ast.Name(function) | ast.Attribute(attr=function), [name, *_]):
                if function not in _IMPORT_FUNCTIONS:
                    continue
                prefix = _known_prefix(name)
                if prefix and isinstance(name, ast.Constant):
                    imports.append((prefix, users_module_file(prefix)))
                else:
                    found.prefixes.add(prefix)
    for imported, imported_file in imports:
        if imported_file is None:
            found.packages.add(imported.partition(".")[0])
        else:
            files.append(imported_file)
    return files


def _known_prefix(name: ast.expr) -> str:
    """The text with which a module's name is sure to begin."""
    match name:
        case ast.Constant(str(text)) if not text.startswith("."):
            return text
        case ast.JoinedStr([first, *_]) | ast.BinOp(first, ast.Add()):
            return _known_prefix(first)
    return ""
