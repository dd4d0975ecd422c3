"""Patches each library when the user's code imports it, so that none is imported for its hook alone."""

import importlib
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from stepscope.diagnostics import log_error
from stepscope.runtime.calls.hooks.threads import follow_tasks, follow_threads
from stepscope.runtime.calls.journal import is_recording_on

CLIENT_HOOKS: dict[str, str] = {
    "aiohttp": "stepscope.runtime.calls.hooks.aiohttp_client",
    "httpx": "stepscope.runtime.calls.hooks.httpx_client",
    "httpx2": "stepscope.runtime.calls.hooks.httpx_client",
}
"""For a library's module, our module whose `install(module)` patches it."""

hook_warnings: list[str] = []
"""About the libraries of this process that could not be patched."""


def install_hooks(framework_hooks: Mapping[str, str]) -> None:
    """`framework_hooks` is like CLIENT_HOOKS. Only the first call in a process does anything."""
    if not is_recording_on() or any(isinstance(each, _ImportWatcher) for each in sys.meta_path):
        return
    follow_threads()
    follow_tasks()
    watcher = _ImportWatcher({**CLIENT_HOOKS, **framework_hooks})
    sys.meta_path.insert(0, watcher)
    for name in list(watcher.hooks):
        if name in sys.modules:
            watcher.patch(sys.modules[name])


class _ImportWatcher(MetaPathFinder):
    """An import hook that patches some modules as soon as they have been run."""

    def __init__(self, hooks: dict[str, str]) -> None:
        self.hooks = hooks
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.hooks or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is not None and spec.loader is not None and name not in sys.modules:
            spec.loader = _PatchingLoader(spec.loader, self)
        return spec

    def patch(self, module: ModuleType) -> None:
        """A module that lacks what its hook needs must still be imported, as it is without Stepscope."""
        try:
            importlib.import_module(self.hooks[module.__name__]).install(module)
        except Exception as error:
            log_error(f"patching {module.__name__}", error)
            cause = str(error).removesuffix(".")
            hook_warnings.append(f"Calls through this version of {module.__name__} may not be recorded: {cause}.")


class _PatchingLoader(Loader):
    """A loader that has its module patched after the real loader has run it."""

    def __init__(self, loader: Loader, watcher: _ImportWatcher) -> None:
        self._loader = loader
        self._watcher = watcher

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__spec__.loader = self._loader
        module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._watcher.patch(module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)
