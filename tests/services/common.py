"""What services have in common: programs from conda-forge, a cache for downloads, and a process on a free port."""

import contextlib
import os
import random
import shutil
import socket
import subprocess
import time
from pathlib import Path

import platformdirs
from filelock import FileLock

_START_TIMEOUT_SECONDS = 180
# Below the ports that systems give to outgoing connections.
_PORTS = range(20_000, 32_000)


class ServiceError(Exception):
    """A service cannot be set up or started."""


def cache_folder():
    return Path(os.environ.get("STEPSCOPE_SERVICES") or platformdirs.user_cache_path("stepscope") / "services")


def set_up_lock(name):
    """A lock that makes one worker wait while another downloads the same thing."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    return FileLock(cache_folder() / f"{name}.lock")


def made_once(name, make):
    """The cache's entry of this name. `make(path)` writes it, unless an earlier call got to its end."""
    path = cache_folder() / name
    complete = path.with_name(f"{name}.whole")
    with set_up_lock(name):
        if not (complete.exists() and path.exists()):
            complete.unlink(missing_ok=True)
            shutil.rmtree(path, ignore_errors=True)
            make(path)
            complete.touch()
    return path


def conda_program(program, package):
    """The path of a program, which is installed in an environment of its own if need be."""

    def install(prefix):
        if shutil.which("micromamba") is None:
            raise ServiceError(
                f"{program} is installed from conda-forge with micromamba, which is not on the PATH. "
                "Install micromamba, or leave out --services to skip the tests that need real services."
            )
        command = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        done = subprocess.run([*command, "--prefix", prefix, package], capture_output=True, text=True)
        if done.returncode:
            raise ServiceError(f"micromamba could not install {package}:\n{done.stdout}{done.stderr}")

    return made_once(program, install) / "bin" / program


def free_port():
    """A port for a server. While a test has stopped the server, no other worker's connection will be given it."""
    for port in random.SystemRandom().sample(_PORTS, 100):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise ServiceError(f"No port from {_PORTS.start} to {_PORTS.stop} is free.")


@contextlib.contextmanager
def running(command, is_ready, log):
    """Runs a server from when `is_ready()` until the block ends. What it prints goes to the file `log`."""
    with open(log, "ab") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                printed = Path(log).read_text(errors="replace")[-2000:]
                raise ServiceError(f"{Path(command[0]).name} did not come up. It said:\n{printed}")
            time.sleep(0.05)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
