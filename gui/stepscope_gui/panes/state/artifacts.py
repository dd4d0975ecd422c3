"""Previewing an artifact, and saving it to a file."""

from pathlib import Path

from PySide6.QtCore import QBuffer, QByteArray, Qt
from PySide6.QtGui import QImageReader, QPixmap
from PySide6.QtWidgets import QDialog, QLabel, QWidget

from stepscope.debug.agents.artifacts import ArtifactRef, artifact_in, save, size_text, text_of
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError
from stepscope.values.tree import Tree
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import ElidedLabel, Label, button, column, named, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS, ask_file, show_value, tell, text_viewer

_PICTURES = (b"png", b"jpeg", b"gif", b"webp", b"bmp")
_PICTURE_ROOM = 760, 520
_MOST_CHARACTERS = 100_000
_MOST_BYTES = 4096


def show_in_full(parent: QWidget, session: Session, name: str, tree: Tree, run: str = "") -> None:
    """An artifact's content, or any other value itself. `run` holds it, if the selected one does not."""
    if (artifact := artifact_in(tree)) is None:
        show_value(parent, name, tree)
    else:
        session.do(lambda debugger: ArtifactDialog(parent, artifact, _content(debugger, artifact, run)).show())


def save_artifact(parent: QWidget, session: Session, artifact: ArtifactRef) -> None:
    session.do(lambda debugger: _ask_to_save(parent, artifact, _content(debugger, artifact, "")))


def _content(debugger: Debugger, artifact: ArtifactRef, run: str) -> bytes:
    history = debugger.history
    tree = history.catalog.tree(run) if run else history.current_selection().tree
    return artifact.read(history.catalog.record_store, tree.root)


def _ask_to_save(parent: QWidget, artifact: ArtifactRef, data: bytes) -> None:
    def write(path: str) -> None:
        try:
            save(data, Path(path))
        except StepscopeError as error:
            tell(parent, "The artifact was not saved", str(error))

    ask_file(parent, "Save artifact", "All files (*)", write, save_as=artifact.file_name)


class ArtifactDialog(QDialog):
    """The dialog that previews an artifact, and offers to save it."""

    def __init__(self, parent: QWidget, artifact: ArtifactRef, data: bytes) -> None:
        super().__init__(parent.window())
        self.setWindowTitle(artifact.file_name)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.preview, remark = _preview(artifact, data)
        self.about = ElidedLabel(" · ".join(filter(None, (artifact.media_type, size_text(len(data)), remark))), "dim")
        saving = button("Save as…", lambda: _ask_to_save(self, artifact, data), primary=True)
        buttons = row(self.about, saving, button("Close", self.reject))
        buttons.setStretch(0, 1)
        self.setLayout(column(self.preview, buttons, margins=DIALOG_MARGINS, gap=10))
        self.resize(700, 480)


def _preview(artifact: ArtifactRef, data: bytes) -> tuple[QWidget, str]:
    """Markup is shown as its text, so that a preview runs nothing and fetches nothing."""
    buffer = QBuffer()
    buffer.setData(QByteArray(data))
    reader = QImageReader(buffer)
    reader.setAutoTransform(True)
    if artifact.media_type.startswith("image/") and reader.format().data() in _PICTURES:
        image = reader.read()
        if image.isNull():
            return Label(f"The picture cannot be shown: {reader.errorString()}.", "failed", wrap=True), ""
        label = named(QLabel(), artifact.name)
        remark = f"{image.width():,} × {image.height():,}"
        if image.width() > _PICTURE_ROOM[0] or image.height() > _PICTURE_ROOM[1]:
            fitting = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
            image = image.scaled(*_PICTURE_ROOM, *fitting)
        label.setPixmap(QPixmap.fromImage(image))
        label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        return label, remark
    text = text_of(data, artifact.media_type)
    remark = ""
    if text is None:
        lines = (f"{at:04x}  {data[at : at + 16].hex(' ')}" for at in range(0, min(len(data), _MOST_BYTES), 16))
        text = "\n".join(lines)
        if len(data) > _MOST_BYTES:
            remark = f"the first {_MOST_BYTES:,} bytes"
    elif len(text) > _MOST_CHARACTERS:
        remark = f"the first {_MOST_CHARACTERS:,} characters"
    viewer = text_viewer(artifact.name, text[:_MOST_CHARACTERS])
    viewer.setFont(theme.font(mono=True))
    return viewer, remark
