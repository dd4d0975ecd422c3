"""Sets a project's environment variables. Those that the user's shell set are kept."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stepscope.adapters.projects import text_of
from stepscope.errors import StepscopeError

_variables: dict[str, str] = {}
"""Those that were set here."""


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
