"""A real X server with a window manager, for windows that tests open."""

import ctypes
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def has_x_tools():
    return all(map(shutil.which, ("Xvfb", "openbox", "xdotool")))


def _spawn(*command, **options):
    """It ends with this process. Ending it earlier would make Qt abort."""
    prctl = ctypes.CDLL(None).prctl
    return subprocess.Popen(
        command, stderr=subprocess.DEVNULL, preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM), **options
    )


def start_screen(size="1600x1000"):
    """Returns the display's name, and the processes, which must be kept."""
    server = _spawn("Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-noreset", stdout=subprocess.PIPE)
    display = f":{int(server.stdout.readline())}"
    environment = {**os.environ, "DISPLAY": display}
    manager = _spawn("openbox", env=environment, stdout=subprocess.DEVNULL)
    for _ in range(200):
        if subprocess.run(["xdotool", "get_num_desktops"], env=environment, capture_output=True).returncode == 0:
            return display, (server, manager)
        time.sleep(0.05)
    raise RuntimeError("The window manager did not start.")


def run_on_screen(script):
    """For scripts that take pictures: awaits `script(app, home)` on a new screen, with an empty home folder."""
    display, _processes = start_screen()
    with tempfile.TemporaryDirectory(prefix="") as home:
        os.environ.update(DISPLAY=display, HOME=home, STEPSCOPE_HOME=f"{home}/.local/share/stepscope")
        os.environ["DBUS_SESSION_BUS_ADDRESS"] = "disabled:"  # no notification reaches the real desktop
        from PySide6.QtWidgets import QApplication

        from stepscope_gui.shell.startup.event_loop import asyncio_runner

        app = QApplication([])
        with asyncio_runner(app) as runner:
            runner.run(script(app, Path(home)))
