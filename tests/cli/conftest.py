import io
import json
import os
import signal
import subprocess
import sys
from typing import NamedTuple

import pytest

from stepscope.cli.main import main
from stepscope.graph.importing import importing_afresh
from tests.versions import environments

environment = environments.environment


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def in_each_environment(environment):
    """Lets the versions' lane run this folder's tests."""


def _in_its_environment(request, arguments):
    """Other folders borrow the fixtures below, and have no environment but ours."""
    return request.node.funcargs.get("environment", environments.OURS).command(arguments)


@pytest.fixture
def windows():
    """What the window was asked to open."""
    return []


@pytest.fixture
def stepscope(request, capfd, monkeypatch, windows):
    """Gives a command within this process, which is quick, and takes back what a command keeps until exit."""
    monkeypatch.setattr(sys, "stdin", io.StringIO())

    def call(*arguments):
        capfd.readouterr()
        out = os.dup(1)
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            status = main(_in_its_environment(request, arguments), lambda *what: windows.append(what) or 0)
        finally:
            os.dup2(out, 1)
            os.close(out)
            signal.signal(signal.SIGINT, on_interrupt)
        return Result(status, *capfd.readouterr())

    yield call
    with importing_afresh(set()):
        pass


@pytest.fixture
def spawn(request):
    """Starts the command in a real process."""
    started = []

    def start(*arguments, python=(), **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-P", *python, "-m", "stepscope_gui", *_in_its_environment(request, arguments)]
        started.append(subprocess.Popen(command, encoding="utf-8", **streams | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def result_of(process):
    out, err = process.communicate()
    return Result(process.returncode, out, err)
