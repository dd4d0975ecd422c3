"""How another framework is described to the rest of Stepscope. Nothing here imports one until it is asked to."""

import contextlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from stepscope.errors import StepscopeError

_NOT_INSTALLED = "not installed"
_FIRST_BYTES = 2**18


@dataclass(frozen=True)
class Framework:
    """The description of another framework whose workflows Stepscope debugs.

    Its folder has two modules that are imported only when they are needed: `adapter`, which needs the framework, and
    `store_reader`, which does not.
    """

    name: str
    extra: str
    """The extra that installs it, and its name in checkpoints."""
    module: str
    """Its own top-level module, and the name of our folder for it."""
    distribution: str
    oldest: str
    tested: str
    """The oldest and the newest supported line, such as 1.3. They only word messages: the hooks look for features."""
    import_prefixes: tuple[str, ...]
    """A file that imports a module whose name begins so uses it."""
    workflow_types: tuple[str, ...]
    """A function that is declared to return one of these makes a workflow."""
    builder_suffixes: tuple[str, ...]
    """So does a function that uses a name which ends so."""
    find_store: Callable[[Path], Path | None]
    """The framework's own checkpoint store, if that is what a path is or belongs to."""
    config_types: tuple[str, ...] = ()
    """A factory's parameter of one of these types gets the run's config."""
    response_modules: tuple[str, ...] = ()
    """An output of a class from such a module is printed as its messages alone, since the rest is bookkeeping."""
    call_hooks: tuple[tuple[str, str], ...] = ()
    """Its modules that call models and tools, each with our module whose `install(module)` patches it."""

    @property
    def version(self) -> str:
        try:
            return metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            return _NOT_INSTALLED

    @property
    def is_too_old(self) -> bool:
        return _line_of(self.version) < _line_of(self.oldest)

    @property
    def _is_too_new(self) -> bool:
        return _line_of(self.version) > _line_of(self.tested)

    @property
    def _supported(self) -> str:
        return f"{self.name} {self.oldest} to {self.tested}"

    def _install_command(self, line: str) -> str:
        return f"pip install '{self.distribution}=={line}.*'"

    @property
    def _remedy(self) -> str:
        if self.is_too_old:
            return f"upgrade {self.name}: {self._install_command(self.oldest)}"
        return f"update Stepscope, or go back to the tested version: {self._install_command(self.tested)}"

    def warnings(self) -> list[str]:
        if not (self.is_too_old or self._is_too_new):
            return []
        return [
            f"Stepscope is tested with {self._supported}, not {self.version}. If something looks wrong, {self._remedy}"
        ]

    def cannot(self) -> dict[str, str]:
        """The reason for each feature that its workflows lack."""
        return {"fleet": "Only Stepscope's own workflows run on a fleet."}

    def changed(self, name: str) -> StepscopeError:
        """The error that the installed version lacks a name that the hooks need."""
        return StepscopeError(
            f"{self.name} {self.version} has no {name}, which Stepscope needs in order to follow a run. "
            f"Stepscope works with {self._supported}, so {self._remedy}"
        )

    def require(self, holder: Any, *names: str) -> None:
        """Raise unless `holder` has these private names, which another version may lack."""
        for name in names:
            if not hasattr(holder, name) and name not in getattr(holder, "__annotations__", ()):
                raise self.changed(f"{getattr(holder, '__name__', type(holder).__name__)}.{name}")

    def adapter_module(self) -> Any:
        """Has `is_built`, `is_builder`, `children_of` and `runnable_of`. Importing that installs the hooks."""
        if self.version == _NOT_INSTALLED or importlib.util.find_spec(self.module) is None:
            raise StepscopeError(
                f"it uses {self.name}, which is not installed for {sys.executable}. Choose an interpreter that has it "
                f"with --python, or install it beside Stepscope: pip install 'stepscope[{self.extra}]'"
            )
        try:
            return importlib.import_module(f"stepscope.adapters.{self.module}.adapter")
        except ImportError as error:
            if not (error.name or "").startswith(self.module):
                raise
            if isinstance(error, ModuleNotFoundError):
                raise self.changed(f"module {error.name}") from None
            raise self.changed(str(error).partition(" (")[0].removeprefix("cannot import name ")) from None

    def store_reader_module(self) -> Any:
        """Has `read_runs`, or for a store of threads `open_threads`. Both take what `find_store` gave.

        One that has `is_in_database` also opens the URL of a PostgreSQL database.
        """
        return importlib.import_module(f"stepscope.adapters.{self.module}.store_reader")


def _line_of(version: str) -> list[int]:
    """The major and the minor number."""
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def beginning_of(file: Path) -> bytes:
    """Enough of a file to tell its kind by. Empty if it cannot be read."""
    with contextlib.suppress(OSError), open(file, "rb") as opened:
        return opened.read(_FIRST_BYTES)
    return b""
