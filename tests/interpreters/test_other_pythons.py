"""Other versions of Python, and old packages. These need downloads."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.interpreters.environments import reporter
from tests.services.common import conda_program, made_once

# The oldest that runners/interpreters/packages.py allows, and older ones of those of which we use our own copy.
OLDEST = (
    "beautifulsoup4==4.11.1 filelock==3.0.12 httpx==0.23.0 msgspec==0.18.5 platformdirs==2.0.0 pydantic==2.7.0 "
    "ruamel.yaml==0.17.21 simpleeval==1.0.6 typing-extensions==4.6.1"
)


def python_of(service, version):
    with service(f"Python {version}"):
        return conda_program(f"python{version}", f"python={version}")


def environment_with(service, name, packages):
    def make(folder):
        subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", python, folder], check=True)
        subprocess.run([find_uv_bin(), "pip", "install", "--quiet", "--python", folder, *packages.split()], check=True)

    python = python_of(service, "3.12")
    return made_once(name, make)


def test_a_run_goes_on_in_another_version_of_python(stepscope, service):
    first, second = (python_of(service, version) for version in ("3.12", "3.14"))
    game = ["example:guess-human", "--json"]
    assert stepscope("run", *game, "--answer", 50, "--python", first).status == 3
    result = stepscope("resume", *game, "--answer", 25, "--python", second)
    assert result.status == 3
    assert "Python changed from cpython-312 to cpython-314" in result.err
    assert stepscope("audit", *game, "--python", second).json["findings"] == []
    result = stepscope("resume", *game, "--answer", 42, "--python", sys.executable)
    assert result.json["outputs"] == ["42 found in 3 tries!"]


def test_an_old_python_is_refused_by_its_version(stepscope, service):
    result = stepscope("run", "example:guess", "--python", python_of(service, "3.10"))
    assert result.status == 2
    assert "is Python 3.10." in result.err
    assert "Python 3.11 to 3.14" in result.err


@pytest.mark.parametrize(
    ("name", "packages"), [("oldest-packages", OLDEST), ("old-typing-extensions", "typing-extensions==4.9.0")]
)
def test_old_packages_work(stepscope, service, tmp_path, name, packages):
    python = ["--python", environment_with(service, name, packages), "--json"]
    for example in ("example:guess-human", "example:guess-designed"):
        assert stepscope("run", example, "--answer", 42, *python).json["status"] == "finished"
    target = reporter(tmp_path / "flow.py", "version('typing_extensions')", "from importlib.metadata import version")
    assert stepscope("run", target, *python).json["outputs"] == [packages.rpartition("==")[2]]


def test_a_postgresql_store_needs_nothing_in_the_project(stepscope, service, postgres, tmp_path):
    python = python_of(service, "3.12")
    target = reporter(tmp_path / "flow.py", "list(sys.version_info[:2])")
    result = stepscope("run", target, "--store", postgres.new_store(), "--python", python, "--json")
    assert result.json["outputs"] == [[3, 12]]
    fleet = ["--temporal", "unused", "--store", postgres.new_store()]
    assert "--python does not apply to a fleet" in stepscope("run", target, *fleet, "--python", python).err
