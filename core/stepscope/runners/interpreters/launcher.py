"""The first program of a child process in a project's interpreter. It makes Stepscope importable there.

Usage: launcher.py SETTINGS ARGUMENTS, where SETTINGS is JSON from `Launch.command`.
It uses import hooks, so that `sys.path` and the environment variables stay as the project's code expects them.
"""

import contextlib
import importlib
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


class FolderFinder:
    """An import hook that finds top-level modules in some folders: those that are `only` named, or all `but` some."""

    def __init__(self, folders: Sequence[str], *, only: Sequence[str] = (), but: Sequence[str] = ()) -> None:
        self._folders = list(folders)
        self._only = only
        self._but = but

    def _serves(self, name: str) -> bool:
        return name not in self._but and (not self._only or name in self._only)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if path is None and self._serves(name):
            return PathFinder.find_spec(name, self._folders)
        return None

    def find_distributions(self, context: Any) -> Iterable[Any]:
        """A package may ask for its own version. A list of all that is installed has only the project's."""
        from importlib import metadata

        if context.name and self._serves(context.name):
            wanted = metadata.DistributionFinder.Context(name=context.name, path=self._folders)
            return metadata.MetadataPathFinder.find_distributions(wanted)
        return ()


def _take_modules(packages: Sequence[str]) -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}


@contextlib.contextmanager
def _using_private_copies(packages: Sequence[str], folders: Sequence[str]) -> Iterator[None]:
    """Afterwards, an import gives the project's copy, or fails. HTTP clients, for one, look for zstandard."""
    theirs = _take_modules(packages)
    finder = FolderFinder(folders, only=packages)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        _take_modules(packages)
        sys.modules.update(theirs)


def _import_ours(settings: dict[str, Any]) -> ModuleType:
    for package, folder in settings["ours"].items():
        _take_modules([package])  # a .pth file may have imported another Stepscope
        sys.meta_path.insert(0, FolderFinder([folder], only=[package]))
    sys.meta_path.append(FolderFinder(settings["folders"], but=settings["private"]))
    with _using_private_copies(settings["private"], settings["folders"]):
        return importlib.import_module(settings["module"])


def _report(error: Exception, folders: Sequence[str]) -> None:
    """As a StartFailure of the wire protocol, whose own module may be what cannot be imported."""
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1].filename
    advice = "A package in that environment may be too old or damaged."
    if isinstance(error, ModuleNotFoundError) or place.startswith(tuple(folders)):
        advice += f" If Stepscope's own packages are damaged, delete {folders[0]}."
    message = f"Stepscope cannot start in {sys.executable}: {type(error).__name__}: {error} (in {place}). {advice}"
    print("\n" + json.dumps({"type": "StartFailure", "message": message}))


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    try:
        program = _import_ours(given)
    except Exception as error:
        _report(error, given["folders"])
        sys.exit(1)
    program.main(sys.argv[2:])
elif __name__ == "__mp_main__":  # a worker of multiprocessing, which is about to import the user's workflow
    _import_ours(json.loads(sys.argv[1]))
