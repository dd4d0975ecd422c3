"""PgBouncer in front of a PostgreSQL server, with a database for each way of pooling."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.services.common import ServiceError, free_port, made_once, running
from tests.services.postgres import NOBODY, PASSWORD, USER

_DEBIAN_PACKAGES = ("pgbouncer", "libc-ares2", "libevent-2.1-7")
_POOLS = {
    "session": "pool_mode=session",
    "session_for_one": "pool_mode=session pool_size=1",
    "transaction": "pool_mode=transaction",
    "transaction_for_one": "pool_mode=transaction pool_size=1",
    "statement": "pool_mode=statement",
}


def _unpack_debian_packages(folder):
    """Installing them would need root, and would start a service."""
    if shutil.which("apt-get") is None:
        raise ServiceError("Put pgbouncer on the PATH. Only on Debian can the tests fetch it themselves.")
    folder.mkdir()
    with tempfile.TemporaryDirectory() as downloads:
        Path(downloads, "partial").mkdir()
        apt = ["apt-get", "-o", f"Dir::State::Lists={downloads}", "-o", f"Dir::Cache={downloads}"]
        for arguments in (["update"], ["download", *_DEBIAN_PACKAGES]):
            done = subprocess.run([*apt, *arguments], cwd=downloads, capture_output=True, text=True)
            if done.returncode:
                raise ServiceError(f"apt-get could not fetch pgbouncer:\n{done.stdout}{done.stderr}")
        for package in Path(downloads).glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)


def _command():
    """The system's, else Debian's."""
    if found := shutil.which("pgbouncer"):
        return [found]
    folder = made_once("pgbouncer", _unpack_debian_packages)
    libraries = os.pathsep.join({str(library.parent) for library in folder.rglob("lib*.so.*")})
    return ["env", f"LD_LIBRARY_PATH={libraries}", folder / "usr" / "sbin" / "pgbouncer"]


@contextlib.contextmanager
def pgbouncer(postgres, database, *, round_robin=False):
    """Yields a function from the name of a pool to its URL. All pools lead to `database`."""
    port = free_port()

    def url(pool):
        return f"postgresql://{USER}@127.0.0.1:{port}/{pool}"

    def is_up():
        with contextlib.suppress(psycopg.OperationalError):
            return bool(postgres.sql("SELECT 1", url("session")))
        return False

    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="stepscope-pgbouncer-") as name:
        folder = Path(name)
        (folder / "users").write_text(f'"{USER}" "{PASSWORD}"\n')
        server = f"host=127.0.0.1 port={postgres.port} dbname={database}"
        settings = [
            "[databases]",
            *(f"{pool} = {server} {options}" for pool, options in _POOLS.items()),
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {port}",
            "unix_socket_dir =",
            "auth_type = trust",
            f"auth_file = {folder / 'users'}",
            f"server_round_robin = {int(round_robin)}",
        ]
        if os.geteuid() == 0:  # it refuses to run as root
            os.chown(folder, NOBODY, NOBODY)
            settings.append("user = nobody")
        (folder / "pgbouncer.ini").write_text("\n".join(settings) + "\n")
        with running([*_command(), folder / "pgbouncer.ini"], is_up, folder / "log"):
            yield url
