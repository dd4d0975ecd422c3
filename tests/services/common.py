"""What services have in common: programs from conda-forge, a cache for downloads, and a process on a free port."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import platformdirs
from filelock import FileLock

_PATIENCE_SECONDS = 180


class ServiceError(Exception):
    """A service cannot be set up or started."""


def cache_folder():
    return Path(os.environ.get("STEPSCOPE_SERVICES") or platformdirs.user_cache_path("stepscope") / "services")


def made_once(name, make):
    """The cache's entry of this name. `make(path)` writes it, unless an earlier call got to its end."""
    path = cache_folder() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    whole = path.with_name(f"{name}.whole")
    with FileLock(path.with_name(f"{name}.lock")):
        if not (whole.exists() and path.exists()):
            whole.unlink(missing_ok=True)
            shutil.rmtree(path, ignore_errors=True)
            make(path)
            whole.touch()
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
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(command, is_ready, log):
    """Runs a server from when `is_ready()` until the block ends. What it prints goes to the file `log`."""
    with open(log, "ab") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                said = Path(log).read_text(errors="replace")[-2000:]
                raise ServiceError(f"{Path(command[0]).name} did not come up. It said:\n{said}")
            time.sleep(0.05)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
