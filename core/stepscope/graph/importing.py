"""Imports users' files by path, and can forget them again so that the next import sees the code as it is now."""

import contextlib
import hashlib
import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from stepscope.errors import StepscopeError
from stepscope.graph.classes.living import replacing_classes
from stepscope.graph.loaded_sources import loaded_sources, read_for_loading
from stepscope.values.schemas import did_you_mean
from stepscope.values.type_names import Namespace, module_name_of_file

_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})
_OUR_PACKAGES = ("stepscope", "stepscope_gui", "stepscope_resources", "__main__", "__mp_main__")

_added_folders: list[str] = []
_user_modules: set[str] = set()
_user_namespaces: set[str] = set()
"""Packages without __init__.py. One that stayed would hide the next project's package of that name."""


class _ImportWatcher:
    """An import hook that finds nothing, but records the users' files that are imported, even if that fails."""

    files: set[str] | None = None
    """Those of the load in progress."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> None:
        if not _added_folders and self.files is None:
            return
        spec = PathFinder.find_spec(name, path)
        if spec is None:
            return
        if not spec.origin:
            folders = spec.submodule_search_locations
            if folders and all(is_users_file(name, os.path.join(folder, "__init__.py")) for folder in folders):
                _user_namespaces.add(name)
            return
        if not is_users_file(name, spec.origin):
            return
        if self.files is not None:
            self.files.add(spec.origin)
        with contextlib.suppress(OSError):
            read_for_loading(Path(spec.origin))
        # Python trusts bytecode by whole seconds and size, which a quick edit may leave unchanged.
        with contextlib.suppress(OSError):
            if spec.cached and os.stat(spec.cached).st_mtime_ns <= os.stat(spec.origin).st_mtime_ns:
                os.unlink(spec.cached)


_watcher = _ImportWatcher()


def search_in(folder: Path, *, last: bool = False) -> None:
    """Let `import` find the modules in a folder, as it would for a script there."""
    if str(folder) not in sys.path:
        sys.path.insert(len(sys.path) if last else 0, str(folder))
        _added_folders.append(str(folder))
    importlib.invalidate_caches()


def _file_of(module: object) -> str:
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else ""


def import_file(path: Path) -> ModuleType:
    """Import a file as a module, under a name of its own if its usual one is taken. Raises what the file raises."""
    path = path.resolve()
    name, folder = module_name_of_file(path)
    top = name.partition(".")[0]
    search_in(folder, last=top in sys.stdlib_module_names)  # a user's email.py must not hide the standard one
    search_in(path.parent, last=True)  # a script within a package may import its neighbours by their bare names
    is_taken = False
    if (imported := sys.modules.get(top)) is not None:
        imported_file = Path(_file_of(imported) or "/").resolve()
        is_taken = imported_file != path and not imported_file.is_relative_to(folder / top)
    if is_taken or top in sys.stdlib_module_names or "." in path.stem or path.suffix != ".py":
        name = f"_stepscope_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
    elif name != top or path.stem == "__init__":
        return importlib.import_module(name)
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
        assert spec is not None
        module = importlib.util.module_from_spec(spec)
        sys.modules[name] = module
        try:
            exec(compile(read_for_loading(path), str(path), "exec", dont_inherit=True), vars(module))
        except BaseException:
            sys.modules.pop(name, None)
            raise
    return sys.modules[name]


def import_in_folder(path: Path, folder: Path) -> ModuleType:
    """Import a file under the name that it has when `folder` is on the import path.

    Its relative imports then work even if no folder has an `__init__.py`. If that name leads elsewhere, this is
    `import_file`.
    """
    parts = path.relative_to(folder).with_suffix("").parts
    search_in(folder)
    if len(parts) == 1 or any("." in part for part in parts) or not _is_package_in(parts[0], folder):
        return import_file(path)
    search_in(path.parent, last=True)
    return importlib.import_module(".".join(parts).removesuffix(".__init__"))


def _is_package_in(name: str, folder: Path) -> bool:
    if name in sys.stdlib_module_names or name == "__main__":
        return False
    spec = importlib.util.find_spec(name)
    return spec is not None and str(folder / name) in (spec.submodule_search_locations or ())


def is_users_file(name: str, file: str) -> bool:
    is_library = file.startswith(_LIBRARIES) or "site-packages" in file or "dist-packages" in file
    return file.lower().endswith(".py") and not is_library and name.partition(".")[0] not in _OUR_PACKAGES


def is_users_namespace(namespace: Namespace) -> bool:
    """Whether these are the globals of one of the user's files, which may be running as a script."""
    file = namespace.get("__file__")
    return isinstance(file, str) and is_users_file(str(namespace.get("__name__")).removeprefix("__main__"), file)


def _is_users_folder(name: str, module: object) -> bool:
    return name in _user_namespaces and not _file_of(module)


def _loaded_user_modules() -> dict[str, ModuleType]:
    """The users' modules that the last load imported, and those that its handlers imported since."""
    folders = tuple(os.path.join(folder, "") for folder in _added_folders)
    return {
        name: module
        for name, module in list(sys.modules.items())
        if ((name in _user_modules or _file_of(module).startswith(folders)) and is_users_file(name, _file_of(module)))
        or _is_users_folder(name, module)
    }


@contextlib.contextmanager
def importing_afresh(files: set[str]) -> Iterator[None]:
    """Forget the last load, and add the users' files that the block imports to `files`.

    If the block fails, the last load is put back, so that a run of it can go on.
    """
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _watcher)
    old_modules = _loaded_user_modules()
    old_path = list(sys.path)
    old_folders = list(_added_folders)
    old_sources = dict(loaded_sources)
    loaded_sources.clear()
    _forget(old_modules)
    before = set(sys.modules)
    _watcher.files = files
    try:
        with replacing_classes(old_modules):
            yield
    except BaseException:
        _forget(_collect_new_modules(before, files))
        _restore_modules(old_modules)
        loaded_sources.update(old_sources)
        sys.path[:] = old_path
        _added_folders[:] = old_folders
        raise
    finally:
        _watcher.files = None
    _user_modules.update(_collect_new_modules(before, files))


def _collect_new_modules(before: set[str], files: set[str]) -> dict[str, ModuleType]:
    new = {
        name: module
        for name, module in list(sys.modules.items())
        if name not in before and (is_users_file(name, _file_of(module)) or _is_users_folder(name, module))
    }
    files.update(filter(None, map(_file_of, new.values())))
    return new


def _forget(modules: dict[str, ModuleType]) -> None:
    for name in modules:
        # A package that stays, such as one shared with a library, would go on handing out its old modules.
        package, _, attribute = name.rpartition(".")
        if package in sys.modules and package not in modules:
            vars(sys.modules[package]).pop(attribute, None)
        sys.modules.pop(name, None)
    _user_modules.clear()
    for folder in _added_folders:
        sys.path_importer_cache.pop(folder, None)
    sys.path[:] = [folder for folder in sys.path if folder not in _added_folders]
    _added_folders.clear()


def _restore_modules(modules: dict[str, ModuleType]) -> None:
    sys.modules.update(modules)
    _user_modules.update(modules)
    for name, module in modules.items():
        package, _, attribute = name.rpartition(".")
        if package in sys.modules and package not in modules:
            setattr(sys.modules[package], attribute, module)


def find_named(module: ModuleType, name: str) -> Any:
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            raise StepscopeError(f"it has no {name}.{did_you_mean(name, vars(module))}")
        found = getattr(found, part)
    return found
