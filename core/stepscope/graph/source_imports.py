"""What users' files import, as their text shows. Nothing is run."""

import ast
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path

from stepscope.graph.importing import is_users_file
from stepscope.values.type_names import module_name_of_file

_MAX_FILES = 300


def parsed(file: Path) -> ast.Module:
    """Empty if it cannot be read; loading it says why."""
    try:
        return ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def module_file(name: str, folders: list[Path]) -> Path | None:
    paths = (folder.joinpath(*name.split(".")) for folder in folders)
    options = (each for path in paths for each in (path.parent / f"{path.name}.py", path / "__init__.py"))
    return next((each for each in options if each.is_file()), None)


def users_module_file(name: str) -> Path | None:
    """The file of a module of the user's own, on the import path or installed as editable."""
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names:
        return None
    specs = (finder.find_spec(top, None) for finder in sys.meta_path if _is_safe_finder(finder))
    spec = next(filter(None, specs), None)
    places = []
    if spec:
        places = spec.submodule_search_locations or [spec.origin or ""]
    found = module_file(name, [Path(place).parent for place in places])
    return found if found and is_users_file(name, str(found)) else None


def _is_safe_finder(finder: object) -> bool:
    """Other finders may import things, or take note of what they are asked."""
    return finder is PathFinder or getattr(finder, "__module__", "").startswith("__editable__")


def follow_imports(file: Path, import_path: Sequence[Path] = ()) -> tuple[list[Path], set[str]]:
    """A file and the user's files that it imports, directly or not, and the names of all other imports."""
    files = [file]
    names = set()
    for each in files:
        for name, found in imports_in(parsed(each), each, import_path):
            if found is None:
                names.add(name)
            elif found not in files and len(files) < _MAX_FILES:
                files.append(found)
    return files, names


def outermost_package(file: Path) -> Path | None:
    """The folder up to which a file's relative imports reach, if that is further than `__init__.py` files lead."""
    files = [file]
    outermost = file
    for each in files:
        for node in ast.walk(parsed(each)):
            if isinstance(node, ast.ImportFrom) and 0 < node.level <= len(each.parents):
                folder = each.parents[node.level - 1]
                if folder in outermost.parents:
                    outermost = folder
                found = (module_file(name, [folder]) for name in _names_in(node) if name)
                files += [other for other in dict.fromkeys(found) if other and other not in files]
    root = module_name_of_file(file)[1]
    return outermost if root.is_relative_to(outermost) else None


def global_names(file: Path, *, only_assigned: bool = False) -> frozenset[str]:
    """The names that an existing file assigns, defines or imports for its module."""
    status = file.stat()
    return _global_names(file, (status.st_mtime_ns, status.st_size), only_assigned)


@lru_cache(maxsize=4096)
def _global_names(file: Path, stamp: tuple[int, int], only_assigned: bool) -> frozenset[str]:
    """Cached, since the window compares targets whenever it refreshes."""
    names: set[str] = set()
    others = set()
    pending: list[ast.AST] = [parsed(file)]
    for node in pending:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            others.add(node.name)
            names.update(name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            others.add(node.asname or node.name)
        else:
            pending += ast.iter_child_nodes(node)
    return frozenset(names if only_assigned else names | others)


def imports_in(module: ast.Module, file: Path, import_path: Sequence[Path] = ()) -> Iterator[tuple[str, Path | None]]:
    """Each name that may be a module, at any depth of the code, with its file if that is one of the user's."""
    for name, folders in _imported_names(module, file, import_path):
        if name:
            yield name, module_file(name, folders) or users_module_file(name)


def _imported_names(module: ast.Module, file: Path, import_path: Sequence[Path]) -> Iterator[tuple[str, list[Path]]]:
    """The names, each with the user's folders in which it would be found."""
    folders = [file.parent, module_name_of_file(file)[1], *import_path]
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            yield from ((each.name, folders) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            if node.level:
                places = list(file.parents[node.level - 1 : node.level])
            else:
                places = folders
            yield from ((name, places) for name in _names_in(node))


def _names_in(node: ast.ImportFrom) -> list[str]:
    """The module that it imports from, and each imported name, which may be a module within it."""
    return [*(".".join(filter(None, (node.module, each.name))) for each in node.names), node.module or ""]
