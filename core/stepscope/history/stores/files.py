"""What the stores on disk share: safe file names, atomic writes, and locks that die with their process."""

import contextlib
import errno
import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from filelock import BaseFileLock, FileLock, Timeout

from stepscope.errors import StoreError
from stepscope.history.store import Lease, owned_elsewhere_error
from stepscope_resources.home import PRIVATE_FOLDER

# Long enough to outlast another process that is only looking whether the run is held.
_LOCK_TIMEOUT_SECONDS = 0.1
_MAX_NAME_LENGTH = 120


def absolute_path(path: str | os.PathLike[str]) -> Path:
    if path == ":memory:":
        raise StoreError("A store in memory has no path: use CheckpointManager.in_memory().")
    try:
        if os.fspath(path):
            return Path(path).expanduser().resolve()
    except (TypeError, ValueError, RuntimeError, OSError) as error:
        raise StoreError(f"{path!r} cannot be the path of a store: {error}.") from error
    raise StoreError("The path of a store cannot be empty.")


def file_name(text: str) -> str:
    """Distinct for distinct texts, even where file names ignore case, and never a path."""
    name = re.sub(r"[^a-z0-9_-]", lambda match: "".join(f"%{byte:02x}" for byte in match[0].encode()), text) or "%"
    if len(name) > _MAX_NAME_LENGTH:
        return "~" + hashlib.sha256(text.encode()).hexdigest()
    return name


def sync_folder(folder: Path) -> None:
    """Make the names in a folder outlast a power cut. Windows, and some network drives, have no way to."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def make_folder(folder: Path, mode: int) -> None:
    if not folder.is_dir():
        make_folder(folder.parent, mode)
        folder.mkdir(mode, exist_ok=True)
        sync_folder(folder.parent)


def folder_mode_like(file: Path) -> int:
    """The mode that opens a folder to those who may read `file`. A store that its user has shared stays shared."""
    mode = file.stat().st_mode & 0o666
    readers = mode & 0o444
    return PRIVATE_FOLDER | mode | readers >> 2


def status_of(path: str | Path) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_same_file(path: str | Path, known: os.stat_result) -> bool:
    now = status_of(path)
    return now is not None and os.path.samestat(now, known)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` if the block succeeds."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        os.replace(temporary, path)
        sync_folder(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes, folder_mode: int = 0o777) -> None:
    """`folder_mode` is that of any folder that must be made. The file is open to the same users."""
    make_folder(path.parent, folder_mode)
    opener = partial(os.open, mode=folder_mode & 0o666)
    with replacing(path) as temporary, open(temporary, "wb", opener=opener) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


_locks_of_this_process: WeakValueDictionary[Path, BaseFileLock] = WeakValueDictionary()
"""Those that any store here holds. Trying a lock takes a millisecond, and a window asks in every frame."""


class RunLocks:
    """The lock files of a store, one for each owned run. The system drops a lock however its process ends."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._held: dict[Lease, BaseFileLock] = {}

    def _lock(self, run: str) -> BaseFileLock:
        # Not thread-local: a lease may be released by another thread than took it.
        return FileLock(self.folder / file_name(run), thread_local=False)

    def acquire(self, run: str, folder_mode: int) -> BaseFileLock:
        self.folder.mkdir(folder_mode, exist_ok=True)
        lock = self._lock(run)
        try:
            lock.acquire(timeout=_LOCK_TIMEOUT_SECONDS, poll_interval=0.01)
        except Timeout:
            raise owned_elsewhere_error(run) from None
        return lock

    def register(self, lease: Lease, lock: BaseFileLock) -> Lease:
        self._held[lease] = lock
        _locks_of_this_process[self.folder / file_name(lease.run)] = lock
        return lease

    def holds(self, lease: Lease) -> bool:
        return lease in self._held

    def release(self, lease: Lease) -> None:
        if (lock := self._held.pop(lease, None)) is not None:
            if os.name == "posix":  # filelock notices a lock file that was unlinked under it
                with contextlib.suppress(OSError):
                    os.unlink(lock.lock_file)
            lock.release()

    def release_all(self) -> None:
        for lease in list(self._held):
            self.release(lease)

    def is_locked(self, run: str) -> bool:
        file = self.folder / file_name(run)
        if (ours := _locks_of_this_process.get(file)) is not None and ours.is_locked:
            return True
        if not file.exists():
            return False
        try:
            with self._lock(run).acquire(blocking=False):
                return False
        except Timeout:
            return True
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise
            return False  # a store that we may only read; its owner cannot be seen from here
