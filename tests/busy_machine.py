"""A pytest plugin that makes timing faults likely, on Linux: `python3 dev.py test -p tests.busy_machine`.

Each worker and the processes that it starts are suspended at random, and the simulated user never pauses.
"""

import contextlib
import os
import random
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

_LONGEST_GAP_SECONDS = 0.25
_STALL_SECONDS = (0.04, 0.04, 0.08, 0.08, 0.15, 0.3, 0.6)


@pytest.fixture(scope="session", autouse=True)
def stalls():
    # In a session of its own, Ctrl+C cannot end it while a process is suspended.
    command = [sys.executable, __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


@pytest.fixture(autouse=True)
def no_pauses(request, monkeypatch):
    if "qt_run" in request.fixturenames:
        monkeypatch.setattr("tests.gui.user.PAUSE_SECONDS", 0)
        monkeypatch.setattr("tests.gui.user.POLL_SECONDS", 0.001)


def _with_descendants(pid):
    found = [pid]
    with contextlib.suppress(OSError):  # it has ended
        for file in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in file.read_text().split():
                found += _with_descendants(int(child))
    return found


def _stall(pid):
    with contextlib.suppress(OSError):  # it has ended
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
        if state == "T":  # a test has suspended it
            return
        os.kill(pid, signal.SIGSTOP)
        time.sleep(random.choice(_STALL_SECONDS))
        os.kill(pid, signal.SIGCONT)


def _stall_until_input_ends(worker):
    while not select.select([sys.stdin], [], [], random.uniform(0, _LONGEST_GAP_SECONDS))[0]:
        others = [pid for pid in _with_descendants(worker) if pid != os.getpid()]
        _stall(random.choice([worker, *others]))


if __name__ == "__main__":
    _stall_until_input_ends(os.getppid())
