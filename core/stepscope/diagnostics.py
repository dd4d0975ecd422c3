"""The diagnostic log: one file for each process, written only if STEPSCOPE_LOG_DIR names a folder.

It is meant for bug reports, so it holds ids, statuses, commands and the kinds of errors, but none of the user's values.
"""

import logging
import os
import platform
import sys
import time
import traceback
from pathlib import Path

from stepscope_resources.home import make_private_file

# Not from getLogger: the user's own logging set-up must neither switch this on nor receive its records.
log = logging.Logger("stepscope.diagnostics")
log.disabled = True

_FORMAT = "%(asctime)s [%(threadName)s] %(module)s: %(message)s"


def _start() -> None:
    folder = os.environ.get("STEPSCOPE_LOG_DIR")
    if not folder:
        return
    file = Path(folder).expanduser() / f"stepscope-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    try:
        make_private_file(file)
        handler = logging.FileHandler(file, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        print(f"STEPSCOPE_LOG_DIR is {folder}, where no log can be written: {error.strerror}.", file=sys.stderr)
        return
    handler.setFormatter(logging.Formatter(_FORMAT))
    log.addHandler(handler)
    log.disabled = False
    log.info("Stepscope %s, Python %s, %s", _version(), platform.python_version(), platform.platform())
    log.info("process %d, started by %d, in %s", os.getpid(), os.getppid(), sys.executable)


def log_error(doing: str, error: BaseException) -> None:
    """Logs an error's type and where it was raised. Its message is left out, as that may quote the user's data."""
    if log.disabled:
        return
    frames = traceback.extract_tb(error.__traceback__)
    places = "".join(f"\n    {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames)
    log.error("%s raised %s%s", doing, type(error).__name__, places, stacklevel=2)


def _version() -> str:
    from importlib import metadata  # late, since it is slow to import and the log is mostly off

    try:
        return metadata.version("stepscope")
    except metadata.PackageNotFoundError:
        return "(not installed)"


# On import, so that the window, commands, child processes, workers and users' programs all have one.
_start()
