"""Python interpreters and their environments: where they are, and what they say about themselves."""

import asyncio
import json
import os
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec

from stepscope.errors import StepscopeError
from stepscope.runners.interpreters import probe
from stepscope.runners.interpreters.programs import run_program
from stepscope.values.display import shorten

SUPPORTED_VERSIONS = ("3.11", "3.12", "3.13", "3.14")

_EXECUTABLES = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_ANSWER_SECONDS = 30
# With -c, the current folder is first on the import path, where a user's json.py would be run.
_RUN_FILE = "import sys; sys.path[:] = filter(None, sys.path); exec(open(sys.argv[1], 'rb').read())"


class InterpreterError(StepscopeError):
    """The error that an interpreter is missing, broken or not supported, or cannot be set up."""


class Interpreter(msgspec.Struct, frozen=True):
    """A Python interpreter with its environment, as `probe` describes it."""

    executable: str
    prefix: str
    """The environment's folder."""
    version: str
    build: str
    """Interpreters of one build can use the same compiled packages."""
    packages: dict[str, str]
    """The versions of those that it was asked about, and has."""
    missing: list[str]
    """The modules that it was asked about, and lacks."""

    @property
    def is_ours(self) -> bool:
        return _is_our_prefix(Path(self.prefix)) and self.version.startswith("{}.{}.".format(*sys.version_info))


def _is_our_prefix(folder: Path) -> bool:
    return os.path.realpath(folder) == os.path.realpath(sys.prefix)


def is_ours(path: str) -> bool:
    """Whether a path plainly names the interpreter that Stepscope itself runs in. Nothing is started."""
    return os.path.abspath(path) == sys.executable or _is_our_prefix(Path(path))


def is_environment(folder: Path) -> bool:
    """Also one whose interpreter is gone."""
    return any(os.path.lexists(folder / name) for name in ("pyvenv.cfg", *_EXECUTABLES))


def absolute(path: str) -> str:
    """A bare name may be a command on the PATH. Links stay, since a virtual environment's interpreter is one."""
    path = os.path.expanduser(path)
    if not os.path.lexists(path):
        path = shutil.which(path) or path
    return os.path.abspath(path)


def executable_at(path: str) -> Path:
    """`path` is an interpreter, or the folder of an environment."""
    file = Path(absolute(path))
    if os.path.isdir(file):
        inside = next(filter(os.path.lexists, (file / name for name in _EXECUTABLES)), None)
        if inside is None:
            raise InterpreterError(f"{file} is not a Python environment: it has no bin/python or Scripts/python.exe.")
        file = inside
    if not os.path.lexists(file):
        raise InterpreterError(f"There is no interpreter {file}.")
    if not os.path.exists(file):
        raise InterpreterError(
            f"The interpreter {file} is a link to {os.path.realpath(file)}, which is gone. Make the environment again."
        )
    return file


def environment_of(executable: Path) -> Path:
    """The folder by which people know an interpreter."""
    folder = executable.parent
    return folder.parent if folder.name in ("bin", "Scripts") else folder


def activated_variables(executable: Path) -> dict[str, str]:
    """This process's environment variables, as they would be with that interpreter's environment activated."""
    variables = dict(os.environ)
    variables.pop("PYTHONHOME", None)
    variables.pop("VIRTUAL_ENV", None)
    folders = [executable.parent]
    prefix = environment_of(executable)
    if os.path.isfile(prefix / "pyvenv.cfg"):
        variables["VIRTUAL_ENV"] = str(prefix)
    elif os.path.isdir(prefix / "conda-meta"):
        variables["CONDA_PREFIX"] = str(prefix)
        folders += filter(os.path.isdir, (prefix / "Library" / "bin", prefix / "Scripts"))  # on Windows
    variables["PATH"] = os.pathsep.join([*map(str, folders), variables.get("PATH", os.defpath)])
    return variables


async def describe(path: str, packages: Iterable[str], modules: Iterable[str]) -> Interpreter:
    """Start an interpreter to ask about it, and about these packages and modules. Raises unless it is supported."""
    executable = executable_at(path)
    question = json.dumps({"packages": list(packages), "modules": list(modules)})
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            interpreter = await _ask(executable, question)
    except TimeoutError:
        raise InterpreterError(f"The interpreter {executable} did not answer within {_ANSWER_SECONDS} s.") from None
    except OSError as error:
        raise InterpreterError(f"{executable} cannot be run as a Python interpreter: {error.strerror}.") from error
    if not interpreter.is_ours:
        _check_version(executable, interpreter.version)
    return interpreter


async def _ask(executable: Path, question: str) -> Interpreter:
    variables = activated_variables(executable)
    command = [str(executable), "-B", "-c", _RUN_FILE, probe.__file__]
    done = await run_program(command, input=question, environment=variables)
    for line in reversed(done.stdout.splitlines()):  # a sitecustomize may print too
        try:
            return msgspec.json.decode(line, type=Interpreter)
        except msgspec.DecodeError:
            continue
    # The probe is not written for old versions.
    named = await run_program([str(executable), "-V"], environment=variables)
    version = re.match(r"Python (\d\S+)", named.stdout + named.stderr)
    if version is None:
        said = shorten(named.stderr.strip().partition("\n")[0], 300)  # a shim of pyenv, for one, says why
        raise InterpreterError(f"{executable} is not a Python interpreter that works. {said}".strip())
    _check_version(executable, version[1])
    said = shorten(" ".join(done.stderr.strip().splitlines()[-3:]), 400) or f"exit status {done.returncode}"
    raise InterpreterError(f"The interpreter {executable} does not start: {said}")


def _check_version(executable: Path, version: str) -> None:
    if ".".join(version.split(".")[:2]) not in SUPPORTED_VERSIONS:
        raise InterpreterError(
            f"{executable} is Python {version}, which is not supported. "
            f"Stepscope runs your code on Python {SUPPORTED_VERSIONS[0]} to {SUPPORTED_VERSIONS[-1]}."
        )
