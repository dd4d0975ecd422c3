"""Keeps a design and its file in step: saving, changes on disk, and work from before a crash."""

import os
from itertools import count
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from stepscope.adapters.targets import DESIGN_SUFFIXES, example_files
from stepscope.design.editing.storage import ChangedOnDisk, unsaved_designs
from stepscope.errors import StepscopeError
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.widgets import async_dialogs
from stepscope_resources.home import user_folder


def _untitled_folder() -> Path:
    """The folder of designs that have no file yet. It is never made."""
    return Path(os.path.realpath(user_folder() / "untitled"))


def untitled_path() -> Path:
    taken = unsaved_designs()
    paths = (
        _untitled_folder() / ("untitled.yaml" if number == 1 else f"untitled_{number}.yaml") for number in count(1)
    )
    return next(path for path in paths if path not in taken)


def example_name(path: Path) -> str:
    return next((name for name, file in example_files().items() if file.resolve() == path), "")


def is_own_file(path: Path) -> bool:
    """Whether a design can be saved where it is: not if it is untitled, or an example of the installation."""
    return path.parent != _untitled_folder() and not example_name(path)


class DesignSaver(QObject):
    """The link between the open design and its file: saving, reloading, conflicts and recovery."""

    moved = Signal()
    """The design has another file now."""

    def __init__(self, designer: Designer, window: QWidget) -> None:
        super().__init__(designer)
        self._designer = designer
        self._window = window
        self._discarded_text: str | None = None
        self.conflict = ""
        """How the file on disk differs from the one that the work began from."""
        designer.opened.connect(lambda: self._set_conflict(""))

    def _set_conflict(self, text: str) -> None:
        if text != self.conflict:
            self.conflict = text
            self._designer.status_changed.emit()

    def folder(self) -> Path:
        """Where a dialog for writing begins."""
        document = self._designer.document
        target = self._designer.session.target
        if document is not None and is_own_file(document.path):
            return document.path.parent
        if target and target.file and target.kind == "file":
            return target.file.parent
        return Path.cwd()

    async def save(self, *, overwrite: bool = False) -> bool:
        """Returns whether it is saved now."""
        self._designer.commit_requested.emit()
        document = self._designer.document
        if document is None or not is_own_file(document.path):
            return await self.save_as()
        try:
            document.save(overwrite=overwrite)
        except ChangedOnDisk:
            text = f"{document.path.name} was changed by another program. Saving would overwrite that change."
            answer = await async_dialogs.choice(self._window, "Changed on disk", text, "Save as…", "Overwrite")
            if answer == "Overwrite":
                return await self.save(overwrite=True)
            if answer:
                return await self.save_as()
            return False
        self.conflict = ""
        self._designer.show_notice("")
        return True

    async def save_as(self) -> bool:
        self._designer.commit_requested.emit()
        document = self._designer.document
        if document is None:
            return False
        proposal = self.folder() / document.path.name
        chosen = await async_dialogs.file_to_write(self._window, "Save the design", "Designs (*.yaml *.yml)", proposal)
        if not chosen:
            return False
        if not chosen.lower().endswith(DESIGN_SUFFIXES):
            raise StepscopeError(f"The name of a design ends in .yaml or .yml, unlike {os.path.basename(chosen)}.")
        document.save_as(Path(chosen), overwrite=True)  # the dialog has asked
        self.conflict = ""
        self._designer.notice = None
        self._designer.session.settings.add_recent(str(document.path))
        self.moved.emit()
        self._designer.refresh()
        return True

    def has_unsaved_work(self) -> bool:
        self._designer.commit_requested.emit()
        return self._designer.document is not None and self._designer.document.is_modified

    async def may_leave(self) -> bool:
        """Asks about unsaved work. It stays protected until `finish_discarding`, since opening may yet fail."""
        document = self._designer.document
        if document is None or not self.has_unsaved_work():
            return True
        text = f"{document.path.name} has changes that are not saved."
        answer = await async_dialogs.choice(self._window, "Save the design?", text, "Save", "Discard")
        self._discarded_text = document.text if answer == "Discard" else None
        if answer == "Save":
            return await self.save()
        return answer == "Discard"

    def finish_discarding(self) -> None:
        document = self._designer.document
        text = self._discarded_text
        self._discarded_text = None
        if document is not None and document.text == text:
            document.discard_recovery()

    def check_disk(self) -> None:
        """Reloads a file that changed on disk or, if that would lose work, reports a conflict."""
        document = self._designer.document
        if document is None or document.can_recover or not document.changed_on_disk():
            self._set_conflict("")
            return
        self._designer.commit_requested.emit()
        if not os.path.lexists(document.path):
            self._set_conflict(f"{document.path.name} is no longer on disk.")
        elif document.is_modified:
            self._set_conflict(f"{document.path.name} was changed by another program, and you have changes too.")
        else:
            self.reload()

    def reload(self) -> None:
        designer = self._designer
        designer.commit_requested.emit()
        if designer.document is not None:
            try:
                designer.document.reload()
            except StepscopeError as error:
                self._set_conflict(str(error))
                return
            self.conflict = ""
            designer.refresh()
            designer.show_notice(f"{designer.document.path.name} changed on disk, and was reloaded. Undo goes back.")

    def answer_recovery(self, *, is_wanted: bool) -> None:
        if (document := self._designer.document) is not None:
            if is_wanted:
                document.recover()
            else:
                document.discard_recovery()
            self._designer.show(document)
