"""Reading an artifact, and saving it or a picture to a file."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from stepscope.debug.agents.artifacts import ArtifactRef, save
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.dialogs import ask_file, tell


def read_artifact(debugger: Debugger, artifact: ArtifactRef, run: str = "") -> bytes:
    """`run` holds it, if the selected one does not."""
    history = debugger.history
    tree = history.catalog.tree(run) if run else history.current_selection().tree
    return artifact.read(history.catalog.record_store, tree.root)


def save_artifact(parent: QWidget, session: Session, artifact: ArtifactRef, run: str = "") -> None:
    session.do(lambda debugger: ask_to_save(parent, artifact.file_name, read_artifact(debugger, artifact, run)))


def ask_to_save(parent: QWidget, file_name: str, data: bytes) -> None:
    def write(path: str) -> None:
        try:
            save(data, Path(path))
        except StepscopeError as error:
            tell(parent, "The file was not saved", str(error))

    ask_file(parent, "Save as", "All files (*)", write, save_as=file_name)
