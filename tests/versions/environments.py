"""The environments of `dev.py test --versions`: projects as people have them, each with one version of a framework.

Each text file here pins one. Its first line names its Python. Those in `first/` have the first release of a line.
"""

import asyncio
import functools
import hashlib
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from uv import find_uv_bin

from stepscope.adapters.detection import detect
from stepscope.adapters.targets import parse_target
from stepscope.runners.interpreters.choosing import choose_interpreter
from tests.services.common import ServiceError, conda_program, made_once

HERE = Path(__file__).parent
_PATTERNS = {"": [], "last": ["*.txt"], "all": ["*.txt", "first/*.txt"]}
_LOADING_COMMANDS = ("run", "resume", "rehydrate", "check", "audit", "trace")


class Environment(NamedTuple):
    """The environment in which a test's workflows run."""

    python: str = sys.executable
    launch: object = None
    """How a runner starts it. None if it is the tests' own."""

    @property
    def is_ours(self):
        return self.launch is None

    def can_run(self, code):
        """Ours has the newest versions, with every feature."""
        return self.is_ours or _succeeds(self.python, code)

    def has(self, module):
        return self.can_run(f"import importlib.util as u; assert u.find_spec({module!r})")

    def skip_unless_installed(self, module):
        if not self.has(module):
            pytest.skip("it is for another framework")

    def skip_unless_it_can_load(self, target):
        for framework in detect(parse_target(target)).frameworks:
            self.skip_unless_installed(framework.module)

    def command(self, arguments):
        """The arguments of a `stepscope` command, so that any code that it loads runs here."""
        arguments = [str(each) for each in arguments]
        if self.is_ours or arguments[0] not in _LOADING_COMMANDS:
            return arguments
        command, target, *rest = arguments
        self.skip_unless_it_can_load(target)
        return [command, target, "--python", self.python, *rest]

    @property
    def has_typed_interrupts(self):
        check = "from langgraph.types import Interrupt; Interrupt(1, response_schema={}).response_schema.keys()"
        return self.can_run(check)


OURS = Environment()


@functools.cache
def _succeeds(python, code):
    return subprocess.run([python, "-I", "-c", code], capture_output=True).returncode == 0


def pin_files(which):
    return sorted(file for pattern in _PATTERNS[which] for file in HERE.glob(pattern))


CHOSEN = pin_files(os.environ.get("STEPSCOPE_TEST_VERSIONS", ""))
"""Empty outside this lane."""


def python_version_of(pins):
    return pins.read_text().splitlines()[0].removeprefix("# Python ")


def _uv(*arguments, **options):
    done = subprocess.run([find_uv_bin(), "--no-config", *arguments], capture_output=True, text=True, **options)
    if done.returncode:
        raise ServiceError(f"uv {arguments[0]} failed:\n{done.stderr}")
    return done.stdout.strip()


def _find_python(version):
    """One that is installed, also by pyenv, or else conda-forge's."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    path = os.pathsep.join([*map(str, pyenv.glob(f"versions/{version}.*/bin")), os.environ["PATH"]])
    try:
        return _uv("python", "find", "--system", "--no-project", version, env=os.environ | {"PATH": path})
    except ServiceError:
        return conda_program(f"python{version}", f"python={version}")


def set_up(pins):
    """It has nothing of Stepscope's, which reaches it as it does with --python."""

    def install(folder):
        _uv("venv", "--no-project", "--python", _find_python(python_version_of(pins)), folder)
        _uv("pip", "sync", "--python", folder, pins)

    folder = made_once(f"{pins.stem}-{hashlib.sha256(pins.read_bytes()).hexdigest()[:12]}", install)
    python = str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    chosen = asyncio.run(choose_interpreter(parse_target("example:guess"), python=python))
    assert chosen.launch is not None
    return Environment(python, chosen.launch)


@pytest.fixture(scope="session", params=CHOSEN or None, ids=lambda pins: pins.stem)
def environment(request):
    """The tests' own, or with `dev.py test --versions` each of that lane's in turn."""
    return set_up(request.param) if CHOSEN else OURS
