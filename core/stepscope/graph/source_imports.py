"""What users' files import, as their text shows. Nothing is run."""

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from stepscope.graph.importing import is_users_file
from stepscope.values.type_names import module_name_of_file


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


def imports_in(module: ast.Module, file: Path) -> Iterator[tuple[str, Path | None]]:
    """Each name that may be a module, at any depth of the code, with its file if that is one of the user's."""
    for name, folders in _imported_names(module, file):
        if name:
            yield name, module_file(name, folders) or users_module_file(name)


def _imported_names(module: ast.Module, file: Path) -> Iterator[tuple[str, list[Path]]]:
    """The names, each with the user's folders in which it would be found."""
    folders = [file.parent, module_name_of_file(file)[1]]
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            yield from ((each.name, folders) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            if node.level:
                places = list(file.parents[node.level - 1 : node.level])
            else:
                places = folders
            yield from ((".".join(filter(None, (node.module, each.name))), places) for each in node.names)
            yield node.module or "", places
