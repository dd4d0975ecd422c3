"""What a target needs from its environment, as its text shows. Nothing is run."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from stepscope.adapters.targets import Target
from stepscope.design.model.names import split_use
from stepscope.errors import StepscopeError
from stepscope.graph.source_imports import module_file, parsed
from stepscope.values.type_names import module_name_of_file

_MAX_FILES = 300
_OURS = ("stepscope", "stepscope_resources")
_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


@dataclass
class TargetImports:
    """The modules that a target and the user's files behind it import. Those whose absence they handle are left out."""

    on_load: set[str] = field(default_factory=set)
    """Libraries that are imported whenever it is loaded."""
    later: set[str] = field(default_factory=set)
    """Libraries that are imported in a function or under a condition."""
    ours: set[str] = field(default_factory=set)
    """The dotted names that it takes from Stepscope."""

    @property
    def libraries(self) -> set[str]:
        return self.on_load | self.later


def imports_of(target: Target) -> TargetImports:
    found = TargetImports()
    files, folders = _starting_points(target, found)
    pending = [(file, True) for file in files]
    for file, is_loaded in pending:
        for name, local_files, is_certain in _imports_in(file, folders):
            is_on_load = is_loaded and is_certain
            new = [(each, is_on_load) for each in local_files if (each, is_on_load) not in pending]
            pending += new[: _MAX_FILES - len(pending)]
            top = name.partition(".")[0]
            if top in _OURS:
                found.ours.add(name)
            elif name and top not in sys.stdlib_module_names:
                (found.on_load if is_on_load else found.later).add(name)
    return found


def _starting_points(target: Target, found: TargetImports) -> tuple[list[Path], list[Path]]:
    """The user's files that loading imports first, and the folders in which it looks for the others."""
    if target.is_design:
        assert target.file is not None
        files = _files_of_design(target.file, found)
        return files, [file.parent for file in files]
    target = target.in_project
    if target.format is not None and target.framework is not None:
        found.on_load.update([target.framework.module, *target.format.needed_modules])
        found.on_load.update(entry.module for entry in target.entries if entry.module and entry.file is None)
        files = [entry.file for entry in target.entries if entry.file and entry.file.suffix == ".py"]
        return files, target.format.import_path(Path(target.location)) if files else []
    if target.file is not None:
        return [target.file], [target.file.parent]
    folders = [Path.cwd(), Path.cwd() / "src"]
    files = _local_files(target.location, folders)
    if not files:
        found.on_load.add(target.location)
    return files, folders


def _files_of_design(design: Path, found: TargetImports) -> list[Path]:
    # Late, since the YAML parser is slow to import.
    from stepscope.design.checking.resolving import resolve
    from stepscope.design.yaml.reading import read_file

    try:
        members = list(resolve(read_file(design)).all_designs())
    except StepscopeError:  # loading says why
        return []
    files = []
    for member in members:
        for spec in member.design.executors.values():
            if parts := split_use(spec.use):
                files.append(member.design.file.parent / parts[0])
            elif spec.use == "model":
                found.ours.add("stepscope.agents.Model")
    return [file for file in files if file.suffix == ".py"]


def _local_files(name: str, folders: list[Path]) -> list[Path]:
    """The user's files that importing a dotted name runs: those of its packages, and its own."""
    parts = name.split(".")
    files = (module_file(".".join(parts[: count + 1]), folders) for count in range(len(parts)))
    return [file for file in files if file is not None]


def _imports_in(file: Path, import_path: list[Path]) -> Iterator[tuple[str, list[Path], bool]]:
    """For each import: the library's name or else the user's files, and whether it runs whenever the file does."""
    folders = [file.parent, module_name_of_file(file)[1], *import_path]
    for node, is_certain in _import_statements(parsed(file)):
        places = folders
        package = ""
        is_relative = isinstance(node, ast.ImportFrom) and node.level > 0
        if isinstance(node, ast.ImportFrom):
            package = node.module or ""
            if is_relative:
                places = list(file.parents[node.level - 1 : node.level])
        for alias in node.names:
            name = ".".join(part for part in (package, alias.name) if part not in ("", "*"))
            local_files = _local_files(name, places) if name else []
            yield "" if local_files or is_relative else name, local_files, is_certain


def _import_statements(module: ast.Module) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool]]:
    pending: list[tuple[ast.AST, bool]] = [(module, True)]
    for node, is_certain in pending:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield node, is_certain
        elif isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            pending += [(each, is_certain) for each in node.orelse]
        elif not (isinstance(node, ast.expr) or _handles_import_errors(node)):
            is_certain = is_certain and isinstance(node, (ast.Module, ast.ClassDef, ast.With, ast.Try))
            pending += [(each, is_certain) for each in ast.iter_child_nodes(node)]


def _handles_import_errors(node: ast.AST) -> bool:
    """Whether it is a `try` or a `with suppress` that goes on without a module."""
    caught: list[ast.expr | None] = []
    if isinstance(node, ast.Try):
        caught = [each.type for each in node.handlers if not isinstance(each.body[-1], ast.Raise)]
    elif isinstance(node, ast.With):
        caught = [each.context_expr for each in node.items]
    if None in caught:
        return True
    return any(getattr(part, "id", "") in _IMPORT_ERRORS for each in caught if each for part in ast.walk(each))
