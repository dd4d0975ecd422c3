"""Installs our packages for another interpreter, once, in the user's cache."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from packaging.version import Version
from uv import find_uv_bin

from stepscope.runners.interpreters.interpreter import Interpreter, InterpreterError
from stepscope.runners.interpreters.packages import PackageSet
from stepscope.runners.interpreters.probe import version_of
from stepscope.runners.interpreters.programs import run_program
from stepscope.values.display import shorten
from stepscope_resources.home import cache_folder, make_private_folder

# By this name, the rest of Stepscope knows that the files in it are not the user's.
_PACKAGES = "site-packages"
_UNFINISHED = "unfinished-"
_ABANDONED_SECONDS = 3600
# These would add to what we ask for, or refuse it. Those that say where packages come from stay.
_PROJECT_SETTINGS = ("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE", "UV_REQUIRE_HASHES", "UV_RESOLUTION", "UV_PYTHON")


def interpreters_folder() -> Path:
    return cache_folder() / "interpreters"


async def installed(packages: PackageSet, interpreter: Interpreter, on_progress: Callable[[str], object]) -> Path:
    """The folder that has these packages for the interpreter. Only the first call needs the network."""
    requirements = [*packages.requirements, *_limits(interpreter)]
    digest = hashlib.sha256(repr([interpreter.build, requirements]).encode()).hexdigest()[:12]
    folder = interpreters_folder() / f"{packages.name}-{interpreter.version.rpartition('.')[0]}-{digest}"
    if not os.path.isdir(folder / _PACKAGES):
        on_progress(f"Setting up for Python {interpreter.version}, once: installing packages in {folder}…")
        try:
            await _install(requirements, interpreter, folder)
        except OSError as error:
            raise InterpreterError(
                f"Stepscope cannot set up for {interpreter.executable} in {folder}: {error}."
            ) from error
    return folder / _PACKAGES


def _limits(interpreter: Interpreter) -> list[str]:
    """Our packages will run with the project's typing_extensions, so they must not need a newer one."""
    theirs = interpreter.packages.get("typing-extensions")
    if theirs and Version(theirs) < Version(version_of("typing-extensions")):
        return [f"typing-extensions<={theirs}"]
    return []


async def _install(requirements: list[str], interpreter: Interpreter, folder: Path) -> None:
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
                f"Stepscope could not set up for {interpreter.executable}. The first time, it has to download some "
                "packages, so it needs the network. To use a mirror, set UV_DEFAULT_INDEX.\n"
                f"The installer said: {shorten(done.stderr.strip(), 1500)}"
            )
        try:
            target.rename(folder / _PACKAGES)
        except OSError:
            if not os.path.isdir(folder / _PACKAGES):  # else another process was quicker
                raise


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
