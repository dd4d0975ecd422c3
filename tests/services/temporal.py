"""Temporal's development server, with its data in a file so that it can be restarted."""

import contextlib
import subprocess

from tests.services.common import conda_program, free_port, running

# By default it hands out only some ten activities a second.
_QUICKER = ("history.transferProcessorMaxPollRPS=1000", "history.timerProcessorMaxPollRPS=1000")
SHORT_HISTORIES = "limit.historyCount.suggestContinueAsNew=100"


class TemporalServer:
    """A development server on a free port, which a test may stop and restart."""

    def __init__(self, folder, settings=()):
        self._program = conda_program("temporal", "temporalio-cli")
        self._folder = folder
        self._port = free_port()
        self._settings = [*_QUICKER, *settings]
        self.address = f"127.0.0.1:{self._port}"
        self._running = contextlib.ExitStack()
        self._process = None
        self.start()

    def cli(self, *arguments):
        options = ["--address", self.address, "--disable-config-file", "--disable-config-env"]
        return subprocess.run([self._program, *arguments, *options], capture_output=True, text=True)

    def is_up(self):
        return self.cli("workflow", "count", "--command-timeout", "2s").returncode == 0

    def start(self):
        if self._process is None:
            command = [self._program, "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
            command += ["--port", str(self._port), "--db-filename", self._folder / "temporal.db"]
            command += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL"]
            command += [word for each in self._settings for word in ("--dynamic-config-value", each)]
            self._process = self._running.enter_context(running(command, self.is_up, self._folder / "temporal.log"))

    def stop(self):
        if self._process is not None:
            self._process.kill()
            self._running.close()
            self._process = None

    def restart(self):
        self.stop()
        self.start()
