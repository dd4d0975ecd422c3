"""The line recorder's own tests, on the other versions of Python. These need downloads."""

import os
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.interpreters.test_other_pythons import python_of
from tests.services.common import made_once

ROOT = Path(__file__).parents[2]
PACKAGES = ["filelock", "msgspec", "platformdirs", "pydantic", "pytest", "simpleeval", "zstandard"]
TESTS = ["test_recorded_values.py", "test_recorded_moments.py", "test_recorder_limits.py"]


@pytest.mark.parametrize("release", ["3.12", "3.13", "3.14"])
def test_lines_are_recorded_alike_on_each_version_of_python(service, release, tmp_path):
    def make(folder):
        subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", python, folder], check=True)
        pins = [f"{name}=={version(name)}" for name in PACKAGES]
        subprocess.run([find_uv_bin(), "pip", "install", "--quiet", "--python", folder, *pins], check=True)

    python = python_of(service, release)
    folder = made_once(f"recording-lines-{release}", make)
    options = ["-q", "--noconftest", "-c", os.devnull, "-p", "no:cacheprovider", "--basetemp", tmp_path / "tests"]
    command = [folder / "bin/python", "-m", "pytest", *options, *(ROOT / "tests/lines" / each for each in TESTS)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(str(ROOT / each) for each in ("core", "resources", ""))}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
