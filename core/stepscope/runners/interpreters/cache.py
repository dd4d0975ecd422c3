"""Installs our packages for another interpreter, once, in the user's cache."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version
from uv import find_uv_bin

from stepscope.runners.interpreters.interpreter import Interpreter, InterpreterError
from stepscope.runners.interpreters.packages import PackageSet
from stepscope.runners.interpreters.programs import run_program
from stepscope.values.display import shorten
from stepscope_resources.home import cache_folder, make_private_folder

# By this name, the rest of Stepscope knows that the files in it are not the user's.
_PACKAGES = "site-packages"
_TYPING = "typing-extensions"
_UNLIMITED = Version("4.16")
"""A set-up without a limit gets at least this version of it."""
_UNFINISHED = "unfinished-"
_ABANDONED_SECONDS = 3600
# These would add to what we ask for, or refuse it. Those that say where packages come from stay.
_PROJECT_SETTINGS = ("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE", "UV_REQUIRE_HASHES", "UV_RESOLUTION", "UV_PYTHON")


class Installation(NamedTuple):
    """One set of packages in the cache."""

    typing_extensions: Version
    """The version that they were installed with. They do not work with an older one."""
    folder: Path


async def installed(
    packages: PackageSet, interpreter: Interpreter, limit: Version | None, on_progress: Callable[[str], object]
) -> Installation:
    """These packages, for the interpreter. Only the first call needs the network.

    `limit` is the version of typing_extensions that they will run with, if that is not their own.
    """
    digest = hashlib.sha256(repr([interpreter.build, packages.requirements]).encode()).hexdigest()[:12]
    line = ".".join(interpreter.version.split(".")[:2])
    folder = cache_folder() / "interpreters" / f"{packages.name}-{line}-{digest}"
    try:
        if found := _fitting(folder, limit):
            return found
        on_progress(f"Setting up for Python {interpreter.version}, once: installing packages in {folder}…")
        requirements = [*packages.requirements, f"{_TYPING}<={limit}" if limit else f"{_TYPING}>={_UNLIMITED}"]
        return await _install(requirements, interpreter, folder)
    except OSError as error:
        raise InterpreterError(f"Stepscope cannot set up for {interpreter.executable} in {folder}: {error}.") from error


def _fitting(folder: Path, limit: Version | None) -> Installation | None:
    """So a project that upgrades its packages needs no new set-up. With no limit, one made for old ones is not used."""
    found = [Installation(Version(each.parent.name), each) for each in folder.glob(f"[0-9]*/{_PACKAGES}")]
    if limit is None:
        return max((each for each in found if each.typing_extensions >= _UNLIMITED), default=None)
    return max((each for each in found if each.typing_extensions <= limit), default=None)


async def _install(requirements: list[str], interpreter: Interpreter, folder: Path) -> Installation:
    """The packages get their place only when all are there. So it may be cut off, or run twice at once."""
    make_private_folder(folder)
    _remove_abandoned(folder)
    with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=folder, ignore_cleanup_errors=True) as work:
        target = Path(work, _PACKAGES)
        command = [find_uv_bin(), "pip", "install", "--quiet", "--color", "never", "--link-mode", "copy"]
        command += ["--only-binary", ":all:", "--python", interpreter.executable, "--target", str(target)]
        # In a folder of ours, so that it reads the user's settings of uv, but not the project's.
        done = await run_program([*command, *requirements], environment=_installer_variables(), folder=folder)
        if done.returncode:
            raise InterpreterError(
                f"Stepscope could not install the packages that it needs for {interpreter.executable}. "
                "This one-time set-up needs the network, or a mirror named in UV_DEFAULT_INDEX.\n"
                f"The installer said: {shorten(done.stderr.strip(), 1500)}"
            )
        (typing,) = metadata.distributions(name=_TYPING, path=[str(target)])
        place = folder / typing.version / _PACKAGES
        installation = Installation(Version(typing.version), place)
        make_private_folder(place.parent)
        try:
            target.rename(place)
        except OSError:
            if not place.is_dir():  # else another process was quicker
                raise
    return installation


def _installer_variables() -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name not in _PROJECT_SETTINGS}
    if "PIP_INDEX_URL" in variables and "UV_INDEX_URL" not in variables:
        variables.setdefault("UV_DEFAULT_INDEX", variables["PIP_INDEX_URL"])
    return variables


def _remove_abandoned(folder: Path) -> None:
    for work in folder.glob(f"{_UNFINISHED}*"):
        with contextlib.suppress(FileNotFoundError):  # its owner has just finished
            if time.time() - work.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(work, ignore_errors=True)
