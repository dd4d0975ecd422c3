"""Stepscope, installed outside the checkout.

In CI the wheel gets its dependencies from the index, which shows that they are all declared. Otherwise they are
borrowed from the tests' own environment, which is quicker and needs no network.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
SCRIPTS = "Scripts" if os.name == "nt" else "bin"

EXAMPLES = [
    (["example:guess"], ["42 found in 7 tries!"]),
    (["example:guess-forgetful"], ["42 found in 7 tries!"]),
    (["example:guess-human", "--answer", "50", "--answer", "25", "--answer", "42"], ["42 found in 3 tries!"]),
]


def output_of(*command, cwd):
    # A developer's PYTHONPATH could hide the installed copy.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the sources as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("core", "gui", "resources"):
        shutil.copytree(ROOT / name, folder / name)
    for path in ROOT.iterdir():
        if path.is_file() and path.name != ".git":
            shutil.copy(path, folder)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Sources"]):
        output_of(*git, *command, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_it_installs_outside_the_checkout_and_runs_the_examples(source, repository, tmp_path):
    home = tmp_path / "environment"
    venv.create(home, symlinks=os.name != "nt")
    python = home / SCRIPTS / "python"
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        output_of(*PIP, "wheel", "--no-deps", "--no-build-isolation", repository, cwd=tmp_path)
        (requirement,) = tmp_path.glob("stepscope-*.whl")
    if source == "wheel" and os.environ.get("CI"):
        options = ["--no-compile", "--constraint", ROOT / "constraints.txt"]
    else:
        options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    output_of(*PIP, "--python", python, "install", *options, requirement, cwd=tmp_path)

    for package in (ROOT / "core/stepscope", ROOT / "gui/stepscope_gui", ROOT / "resources/stepscope_resources"):
        where = output_of(python, "-c", f"import {package.name} as p; print(p.__file__)", cwd=tmp_path)
        assert Path(where.strip()).parent.samefile(packages / package.name)
    shipped = output_of("git", "ls-files", "core", "gui", "resources", cwd=repository).splitlines()
    assert [name for name in shipped if not (packages / name.partition("/")[2]).exists()] == []
    for arguments, outputs in EXAMPLES:
        result = json.loads(output_of(home / SCRIPTS / "stepscope", "run", *arguments, "--json", cwd=tmp_path))
        assert (result["status"], result["outputs"]) == ("finished", outputs)
