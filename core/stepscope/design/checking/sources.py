"""What names mean in the user's Python files, as far as reading them tells. Nothing is imported."""

import ast
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from stepscope.design.model.design import DesignError, error_at
from stepscope.values.type_names import module_name_of_file

MAX_SOURCE_BYTES = 2 * 2**20

_LONGEST_CHAIN = 20

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Definition:
    """A class, a function, or the value that is assigned to a name."""

    file: Path
    node: ast.AST


@dataclass(frozen=True)
class _ImportedName:
    level: int
    parts: tuple[str, ...]


Symbol = Definition | str
"""What a name refers to. Text is the dotted name of something outside the project, or empty if nothing is known."""


def names_in(file: Path) -> dict[str, ast.AST | _ImportedName]:
    """The names that a file binds at its top level. Raises DesignError if it is not Python."""
    try:
        status = file.stat()
        if status.st_size > MAX_SOURCE_BYTES:
            return {"*": _ImportedName(0, ())}
        return _names_in(file, file.read_bytes())
    except OSError as error:
        raise error_at(file, 1, f"The file cannot be read: {error.strerror}.") from None


@lru_cache(maxsize=256)
def _names_in(file: Path, source: bytes) -> dict[str, ast.AST | _ImportedName]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return dict(_bindings(ast.parse(source).body))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", "it cannot be parsed")
        raise error_at(file, getattr(error, "lineno", None) or 1, f"This is not valid Python: {cause}.") from None


def _bindings(statements: list[ast.stmt]) -> Iterator[tuple[str, ast.AST | _ImportedName]]:
    for each in statements:
        if isinstance(each, ast.ClassDef | Function):
            yield each.name, each
        elif isinstance(each, ast.Import):
            for alias in each.names:
                parts = tuple(alias.name.split("."))
                if alias.asname:
                    yield alias.asname, _ImportedName(0, parts)
                else:
                    yield parts[0], _ImportedName(0, parts[:1])
        elif isinstance(each, ast.ImportFrom):
            module = each.module.split(".") if each.module else []
            yield from (
                (alias.asname or alias.name, _ImportedName(each.level, (*module, alias.name))) for alias in each.names
            )
        elif isinstance(each, ast.Assign | ast.AnnAssign) and each.value is not None:
            if isinstance(each, ast.Assign):
                targets = each.targets
            else:
                targets = [each.target]
            for target in targets:
                value = each.value if isinstance(target, ast.Name) else each
                yield from ((name.id, value) for name in ast.walk(target) if isinstance(name, ast.Name))
        elif isinstance(each, ast.If | ast.Try | ast.With):
            yield from _bindings([*getattr(each, "orelse", ()), *each.body])


def resolve_symbol(file: Path, node: ast.AST, depth: int = 0) -> Symbol:
    """What a name or a dotted name refers to, with imports and aliases followed."""
    parts: list[str] = []
    while isinstance(node, ast.Attribute):
        parts.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        return look_up(file, [node.id, *parts], depth)
    return ""


def look_up(file: Path, parts: list[str], depth: int = 0) -> Symbol:
    try:
        names = names_in(file)
    except DesignError:
        return ""
    bound = names.get(parts[0])
    if depth > _LONGEST_CHAIN:
        return ""
    if bound is None:
        return ".".join(["builtins", *parts])
    if isinstance(bound, _ImportedName):
        return _imported(file, bound.level, [*bound.parts, *parts[1:]], depth + 1)
    if len(parts) > 1:
        return ""
    if isinstance(bound, ast.Name | ast.Attribute):
        return resolve_symbol(file, bound, depth + 1)
    return Definition(file, bound)


def _imported(file: Path, level: int, parts: list[str], depth: int) -> Symbol:
    if level > len(file.parents):
        return ""
    if level:
        folder = file.parents[level - 1]
        shortest = 0
        fallback = ""
    else:
        folder = module_name_of_file(file)[1]
        shortest = 1
        fallback = ".".join(parts)
    if parts[0] == "stepscope":
        return fallback
    # The longest prefix that is a file of the project is the module, and the rest is a name in it.
    for cut in reversed(range(shortest, len(parts))):
        stem = folder.joinpath(*parts[:cut])
        candidates = [stem / "__init__.py"]
        if cut:
            candidates.append(Path(f"{stem}.py"))
        for candidate in candidates:
            if os.path.isfile(candidate):
                return look_up(candidate, parts[cut:], depth)
    return fallback


def external_name(found: Symbol) -> str:
    """`Literal` for typing.Literal, and nothing for the project's own things."""
    if isinstance(found, str):
        return found.rpartition(".")[2]
    return ""


def is_stepscope_name(found: Symbol, name: str) -> bool:
    return isinstance(found, str) and found.startswith("stepscope.") and external_name(found) == name


def class_ancestry(cls: Definition) -> tuple[list[tuple[Path, ast.ClassDef]], list[str]]:
    """A class and its ancestors in the project, nearest first, and the names of its ancestors outside it."""
    own: list[tuple[Path, ast.ClassDef]] = []
    outside: list[str] = []

    def visit(found: Symbol, below: tuple[ast.AST, ...]) -> None:
        if isinstance(found, str) or not isinstance(found.node, ast.ClassDef) or found.node in below:
            outside.append(found if isinstance(found, str) else "")
        elif (found.file, found.node) not in own and len(below) < _LONGEST_CHAIN:
            for base in reversed(found.node.bases):
                name = base.value if isinstance(base, ast.Subscript) else base
                visit(resolve_symbol(found.file, name), (*below, found.node))
            own.insert(0, (found.file, found.node))

    visit(cls, ())
    return own, [name for name in outside if external_name(name) not in ("object", "Generic", "ABC")]


def decorators(file: Path, node: ast.ClassDef | Function) -> list[Symbol]:
    return [resolve_symbol(file, each.func if isinstance(each, ast.Call) else each) for each in node.decorator_list]
