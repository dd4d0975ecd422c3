"""Real environments, and a package index in a folder, so that a set-up needs no network."""

import os
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from stepscope.runners.interpreters.packages import BASE, DEBUGPY

REPORTER = """
import importlib.util, os, sys
import stepscope as ss
{imports}

@ss.executor
async def report(message: str, ctx: ss.Context[None, object]) -> None:
    ctx.output({expression})

workflow = ss.WorkflowBuilder(report, default_input="go").build()
"""


def reporter(file, expression="sys.prefix", imports=""):
    """Writes a workflow whose output is the expression's value."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(REPORTER.format(expression=expression, imports=imports))
    return file


class Environment:
    """A virtual environment of the tests' own Python, without pip."""

    def __init__(self, folder):
        venv.create(folder, symlinks=os.name != "nt")
        self.folder = folder
        self.python = Path(sysconfig.get_path("scripts", "venv", {"base": str(folder)})) / "python"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))

    def add(self, module, text="", version=None):
        """With `version`, it is also listed as an installed package."""
        file = self.packages.joinpath(*module.split("."), "__init__.py")
        file.parent.mkdir(parents=True)
        file.write_text(text)
        if version:
            listing = self.packages / f"{module}-{version}.dist-info"
            listing.mkdir()
            (listing / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: {version}\n")
        return self

    def borrow_our_packages(self):
        (self.packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        return self


def listing_of(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def _pack(distribution, folder):
    """Makes a wheel again of a package that is installed here."""
    tag = next(
        line[5:] for line in distribution.read_text("WHEEL").splitlines() if line.startswith(("Tag: py3", "Tag: cp"))
    )
    name = canonicalize_name(distribution.name).replace("-", "_")
    with zipfile.ZipFile(folder / f"{name}-{distribution.version}-{tag}.whl", "w") as wheel:
        files = [file for file in distribution.files if ".." not in file.parts and file.suffix != ".pyc"]
        for file in files:
            if file.name == "RECORD":
                wheel.writestr(str(file), "".join(f"{each},,\n" for each in files))
            else:
                wheel.write(file.locate(), str(file))


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    pending = [*BASE.requirements, *DEBUGPY.requirements]
    packed = set()
    for requirement in map(Requirement, pending):
        name = canonicalize_name(requirement.name)
        if name not in packed and (requirement.marker is None or requirement.marker.evaluate({"extra": ""})):
            packed.add(name)
            _pack(metadata.distribution(name), folder)
            pending += metadata.requires(name) or []
    return folder


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def local_index(wheels, shared_cache, monkeypatch):
    """Set-ups take their packages from a folder, and share one cache."""
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_", "PYTHON"))]:
        if name != "PYTHONPATH":
            monkeypatch.delenv(name)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_FIND_LINKS", str(wheels))
    monkeypatch.setenv("UV_CACHE_DIR", str(shared_cache / "uv"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_cache))


@pytest.fixture
def empty_cache(local_index, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # which is quicker than filling a new cache
    return tmp_path / "cache" / "stepscope" / "interpreters"


@pytest.fixture
def project_venv(local_index, tmp_path):
    """A project's environment, in which the module `only_there` is installed."""
    return Environment(tmp_path / "project" / ".venv").add("only_there", "NAME = 'the project'")
