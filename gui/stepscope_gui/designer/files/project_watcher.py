"""The Python files and other designs around a design: finding executors in them, and noticing their changes."""

import asyncio
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope.design.checking.catalogue import catalogue_in_parts
from stepscope.design.editing.document import DesignDocument
from stepscope.design.editing.skeleton import write_skeleton
from stepscope.design.model.builtin_entries import BUILTINS
from stepscope.design.model.names import split_use
from stepscope.runtime.loading import Stamps, stamps_of
from stepscope_gui.designer.files.saving import DesignSaver, is_own_file
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.designer.state.edit_commands import EditCommands
from stepscope_gui.panes.code.editor import open_in_editor
from stepscope_gui.widgets import async_dialogs

_PROMPT = "The name of its class. It is written into a new file beside the design."


def _used_files(document: DesignDocument) -> list[str]:
    specs = document.design.executors.values()
    names = [parts[0] for spec in specs if (parts := split_use(spec.use))]
    names += [spec.arguments["file"] for spec in specs if spec.use == "workflow" and "file" in spec.arguments]
    return [str(document.path.parent / name) for name in names if "\0" not in name]


class ProjectWatcher(QObject):
    """A watcher of the files around a design. It finds executors in them, and notices when a used one changes."""

    found = Signal(object)
    """The palette's entries."""

    def __init__(self, designer: Designer) -> None:
        super().__init__(designer)
        self._designer = designer
        self._used: Stamps = {}
        self._search: asyncio.Task[None] | None = None
        designer.changed.connect(self._record_used_files)

    def _record_used_files(self) -> None:
        document = self._designer.document
        self._used = stamps_of(_used_files(document) if document else [])

    def check_used_files(self) -> None:
        document = self._designer.document
        if document is not None and stamps_of(self._used) != self._used:
            self._designer.commit_requested.emit()
            document.refresh()
            self._designer.refresh()
            self.search()

    def search(self) -> None:
        """Looks for executors in the background, since a folder may hold thousands of files."""

        async def search_in(folder: Path) -> None:
            self.found.emit(
                [entry async for part in iterate_cooperatively(catalogue_in_parts(folder)) for entry in part]
            )

        if self._search is not None:
            self._search.cancel()
        document = self._designer.document
        if document is not None and is_own_file(document.path):
            self._search = self._designer.session.spawn(search_in(document.path.parent))
        else:
            self.found.emit(list(BUILTINS.values()))

    async def new_executor(self, window: QWidget, saving: DesignSaver, edit_commands: EditCommands) -> None:
        document = self._designer.document
        if document is None or not (is_own_file(document.path) or await saving.save_as()):
            return
        if name := await async_dialogs.line_of_text(window, "New Python executor", _PROMPT, "MyExecutor"):
            entry = write_skeleton(document.path.parent, name)
            edit_commands.add(entry.use)
            self.search()
            open_in_editor(window, self._designer.session, str(entry.file), entry.line)
