"""Sets a project's environment variables and current folder. The variables that the user's shell set are kept."""

import contextlib
import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from stepscope.adapters.projects import text_of
from stepscope.errors import StepscopeError

_variables: dict[str, str] = {}
"""Those that were set here."""
_folders: list[Path] = []
"""The folder that was current at first, and then those of the projects that are loaded."""


def set_project_variables(source: Path | Mapping[str, Any], files: set[str]) -> list[str]:
    """Adds the dotenv file, if `source` is one, to `files`. Returns warnings."""
    if not isinstance(source, Path):
        _set(source)
        return []
    files.add(str(source))
    if not os.path.isfile(source):
        return [f"There is no file {source}, so no environment variables were read from it."]
    from dotenv.main import DotEnv
    from dotenv.parser import parse_stream

    text = text_of(source)
    # Without `override`, the shell's variables also win where a value refers to one, as in ${HOST}.
    _set(DotEnv(None, stream=io.StringIO(text), override=False).dict())
    unread = [each.original for each in parse_stream(io.StringIO(text)) if each.error]
    return [f"{source}, line {each.line}: python-dotenv cannot read this setting, and skips it." for each in unread]


def _set(variables: Mapping[str, Any]) -> None:
    for name, value in variables.items():
        if value is None or name in os.environ:
            continue
        try:
            os.environ[name] = str(value)
        except (ValueError, OSError) as error:
            raise StepscopeError(f"the environment variable {name!r} cannot be set: {error}.") from None
        _variables[name] = str(value)


def unset_project_variables() -> None:
    """Undo `set_project_variables`, except where the user's code has set a variable since."""
    for name, value in _variables.items():
        if os.environ.get(name) == value:
            del os.environ[name]
    _variables.clear()


def without_project_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """For a child process, which would take those of a project that is embedded here for the shell's."""
    return {name: value for name, value in variables.items() if _variables.get(name) != value}


def users_folder() -> Path:
    """The current folder, or the one that will be again once the loaded projects are closed."""
    return _folders[0] if _folders else Path.cwd()


@contextlib.contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Make it the current folder. Such blocks may overlap, as a workflow is loaded before the last one is closed."""
    if not _folders:
        _folders.append(Path.cwd())
    os.chdir(folder)
    _folders.append(folder)
    try:
        yield
    finally:
        del _folders[_folders.index(folder, 1)]
        current = _folders.pop() if len(_folders) == 1 else _folders[-1]
        with contextlib.suppress(FileNotFoundError):  # it was deleted meanwhile
            os.chdir(current)
