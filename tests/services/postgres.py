"""A PostgreSQL server that asks for a password, on a free port and with no socket file."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import psycopg

from tests.services.common import ServiceError, conda_program, free_port, running

USER = "tester"
PASSWORD = "s3cret/p@ss word"
NOBODY = 65534
_SYSTEM_INSTALLS = Path("/usr/lib/postgresql")


def _programs(folder):
    """The system's, else conda-forge's. Root's cache is closed to the user that runs them, so it uses `folder`."""
    if found := sorted(_SYSTEM_INSTALLS.glob("*/bin/initdb")):
        return found[-1].parent
    with mock.patch.dict(os.environ, {"STEPSCOPE_SERVICES": str(folder)} if os.geteuid() == 0 else {}):
        return conda_program("initdb", "postgresql").parent


class PostgresServer:
    """A server with a new, empty cluster, which a test may stop, restart and freeze."""

    def __init__(self, *, synced=False):
        """No test cuts the power, so only measurements need it to wait for the disk."""
        self._synced = synced
        # pytest's own folders are closed to other users.
        self._folder = Path(tempfile.mkdtemp(prefix="stepscope-postgres-"))
        self._programs = _programs(self._folder)
        self.port = free_port()
        self._as_user = []
        if os.geteuid() == 0:  # it refuses to run as root
            os.chown(self._folder, NOBODY, NOBODY)
            self._as_user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        (self._folder / "password").write_text(PASSWORD)
        command = [*self._as_user, self._programs / "initdb", "--no-sync", "--encoding=UTF8", "--locale=C"]
        command += ["--auth=scram-sha-256", f"--username={USER}", f"--pwfile={self._folder / 'password'}"]
        done = subprocess.run([*command, self._folder / "data"], cwd=self._folder, capture_output=True, text=True)
        if done.returncode:
            raise ServiceError(f"initdb failed:\n{done.stdout}{done.stderr}")
        self._numbers = itertools.count()
        self._running = contextlib.ExitStack()
        self._process = None
        self.start()

    def url(self, database="postgres", *, password=PASSWORD):
        secret = f":{quote(password, safe='')}" if password else ""
        return f"postgresql://{USER}{secret}@127.0.0.1:{self.port}/{database}"

    def sql(self, query, url=None):
        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else []

    def new_store(self):
        """The URL of an empty schema, which is made far sooner than a database."""
        name = f"store{next(self._numbers)}"
        self.sql(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    def is_up(self):
        with contextlib.suppress(psycopg.OperationalError):
            return bool(self.sql("SELECT 1"))
        return False

    def start(self):
        if self._process is None:
            command = [*self._as_user, self._programs / "postgres", "-D", self._folder / "data", "-p", str(self.port)]
            command += [
                "-c",
                "listen_addresses=127.0.0.1",
                "-c",
                "unix_socket_directories=",
                "-c",
                f"fsync={self._synced}",
            ]
            self._process = self._running.enter_context(running(command, self.is_up, self._folder / "log"))

    def stop(self, *, crash=False):
        """With `crash` it writes nothing more, and must recover from its log."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait()
            self._running.close()
            self._process = None

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        self.start()

    @contextlib.contextmanager
    def frozen(self):
        """It takes connections and queries but says nothing, as when the network between is gone."""
        clients = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
        pids = [self._process.pid, *(pid for (pid,) in self.sql(clients))]

        def send_signal(number):
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)

        send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            send_signal(signal.SIGCONT)

    def remove(self):
        self.stop(crash=True)
        shutil.rmtree(self._folder)
