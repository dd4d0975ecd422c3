"""A design that is open for editing, with its file: saving, reloading, and recovering unsaved work."""

from pathlib import Path
from typing import Self

from stepscope.design.editing import edits
from stepscope.design.editing.editor import HEADER, EditableDesign
from stepscope.design.editing.storage import DesignFile


class DesignDocument(EditableDesign):
    """A design that is open for editing, together with its file."""

    def __init__(self, file: DesignFile, text: str) -> None:
        super().__init__(text, file.path)
        self._file = file
        self._saved_text = text
        found = file.recovery()
        self._recovery = found if found and found.text != text else None
        self.recovery_error = ""
        """Why unsaved work is not protected against a crash, if it is not."""

    @classmethod
    def open(cls, path: Path) -> Self:
        """Raises DesignError only for a file that cannot be read as text."""
        file = DesignFile(path)
        file.read()
        return cls(file, file.content.text)

    @classmethod
    def new(cls, path: Path) -> Self:
        """An empty design. Nothing is written to `path` until it is saved."""
        return cls(DesignFile(path), HEADER)

    @property
    def is_modified(self) -> bool:
        return self.text != self._saved_text

    def changed_on_disk(self) -> bool:
        return self._file.has_changed()

    def save(self, *, overwrite: bool = False) -> None:
        """Raises ChangedOnDisk, unless `overwrite`."""
        self._file.write(self.text, overwrite=overwrite)
        self._on_saved()

    def save_as(self, path: Path, *, overwrite: bool = False) -> None:
        """In another folder, relative paths are adjusted, and the edits before that cannot be undone."""
        file = DesignFile(path)
        text = self.text
        if file.path == self.path:
            self.save(overwrite=overwrite)
            return
        if self._current.root is not None:
            text, _ = self._rewritten(lambda draft: edits.rebase(draft, self.path.parent, file.path.parent))
        file.content = self._file.content
        file.write(text, overwrite=overwrite)
        self._file.delete_recovery_copy()
        self._file = file
        self._move_to(file.path, text)
        self._on_saved()

    def reload(self) -> None:
        """Take the file as it is on disk. Undo brings back what was here."""
        self._file.read()
        self._commit("Reload", self._file.content.text)
        self._on_saved()

    def _on_saved(self) -> None:
        self._saved_text = self.text
        self._recovery = None
        self._saved_ids |= self.design.executors.keys()
        self._on_change()

    # Recovery

    def _on_change(self) -> None:
        """Keeps a copy of unsaved work, in case of a crash."""
        self.recovery_error = ""
        try:
            if self.is_modified:
                self._file.write_recovery_copy(self.text)
            elif self._recovery is None:
                self._file.delete_recovery_copy()
        except OSError as error:
            self.recovery_error = f"Unsaved work cannot be kept in {error.filename}: {error.strerror}."

    @property
    def can_recover(self) -> bool:
        """Whether unsaved work from before a crash was found when the document was opened."""
        return self._recovery is not None

    def recover(self) -> None:
        """If the file has changed since that work began, `changed_on_disk` says so and `save` refuses."""
        if self._recovery is not None:
            found = self._recovery
            self._recovery = None
            self._file.base = found.base
            self._commit("Recover", found.text)

    def discard_recovery(self) -> None:
        """Call when the user declines recovery, or closes without saving."""
        self._recovery = None
        self._file.delete_recovery_copy()
