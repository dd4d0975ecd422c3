"""A design's file on disk, and the copy of unsaved work that outlives a crash."""

import contextlib
import hashlib
import os
import shutil
from pathlib import Path

import msgspec

from stepscope.design.yaml.textfile import TextFile, check_size, decode, read_bytes
from stepscope.errors import StepscopeError
from stepscope.history.stores.files import replacing
from stepscope_resources.home import make_private_folder, user_folder


class ChangedOnDisk(StepscopeError):
    """The error for a save that would overwrite what someone else wrote."""


class RecoveryCopy(msgspec.Struct, frozen=True):
    """A copy of unsaved work, as it is kept in the user's folder."""

    path: bytes
    base: str
    """The digest of the file that the work began from."""
    text: str


def _digest(data: bytes | None) -> str:
    if data is None:
        return ""
    return hashlib.sha256(data).hexdigest()


def _write(path: Path, data: bytes, mode_of: Path | None = None) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        if mode_of is not None:
            shutil.copymode(mode_of, temporary)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _read_recovery(file: Path) -> RecoveryCopy | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=RecoveryCopy)
    except (OSError, msgspec.DecodeError):
        return None


def unsaved_designs() -> list[Path]:
    """The designs that have work to recover, including those that were never saved."""
    copies = map(_read_recovery, (user_folder() / "recovery").glob("*.json"))
    return sorted(Path(os.fsdecode(each.path)) for each in copies if each)


class DesignFile:
    """A design's file, which need not exist, and its recovery copy.

    `content` is the file as it was last read, and `base` its digest as last read or written.
    """

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self.content = TextFile()
        self.base = ""
        self._copy = user_folder() / "recovery" / f"{_digest(os.fsencode(self.path))[:32]}.json"

    def _on_disk(self) -> bytes | None:
        if os.path.lexists(self.path):
            return read_bytes(self.path)
        return None

    def read(self) -> None:
        data = read_bytes(self.path)
        self.content = decode(data, self.path)
        self.base = _digest(data)

    def has_changed(self) -> bool:
        """Compares content, so a file that was only touched has not changed."""
        try:
            return _digest(self._on_disk()) != self.base
        except StepscopeError:
            return True

    def write(self, text: str, *, overwrite: bool) -> None:
        exists = os.path.lexists(self.path)
        if exists and not overwrite and self.has_changed():
            if self.base:
                what = "was changed by another program"
            else:
                what = "already exists"
            raise ChangedOnDisk(f"{self.path} {what}. Reload it, overwrite it, or save under another name.")
        if exists and not os.access(self.path, os.W_OK):
            raise StepscopeError(f"{self.path} is read-only. Save under another name.")
        data = self.content.encode(text)
        check_size(data, self.path)
        try:
            _write(self.path, data, self.path if exists else None)
        except OSError as error:
            raise StepscopeError(f"{self.path} cannot be saved: {error.strerror}.") from None
        self.base = _digest(data)

    def recovery(self) -> RecoveryCopy | None:
        return _read_recovery(self._copy)

    def write_recovery_copy(self, text: str) -> None:
        """Raises OSError."""
        make_private_folder(self._copy.parent)
        _write(self._copy, msgspec.json.encode(RecoveryCopy(os.fsencode(self.path), self.base, text)))

    def delete_recovery_copy(self) -> None:
        with contextlib.suppress(OSError):
            self._copy.unlink()
