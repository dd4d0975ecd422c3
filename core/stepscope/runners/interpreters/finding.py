"""Finds the environments in which a target may be meant to run. Nothing is started."""

import os
import stat
from pathlib import Path

from stepscope.adapters.targets import Target
from stepscope.runners.interpreters.interpreter import is_environment

_FOLDER_NAMES = (".venv", "venv")
_ACTIVE_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX")


def environments_for(target: Target) -> list[str]:
    """Their folders: the project's, from the target upwards, and then the active ones."""
    start = target.file.parent if target.file else target.folder
    near = [folder / name for folder in (start, *start.parents) for name in _FOLDER_NAMES]
    found = [folder for folder in near if is_environment(folder) and not _is_a_strangers(folder)]
    found += [Path(os.environ[name]) for name in _ACTIVE_VARIABLES if os.environ.get(name)]
    return list(dict.fromkeys(map(os.path.abspath, found)))


def _is_a_strangers(environment: Path) -> bool:
    """In a folder such as /tmp, anybody can leave a program for us to start."""
    is_shared = os.name == "posix" and environment.parent.stat().st_mode & stat.S_IWOTH
    return bool(is_shared) and environment.lstat().st_uid not in (os.getuid(), environment.parent.stat().st_uid)
