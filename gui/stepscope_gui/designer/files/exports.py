"""Writes what Design mode shows as Python, SVG, PNG or Mermaid."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QBuffer, QRectF, QSize
from PySide6.QtGui import QGuiApplication, QImage, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QGraphicsItem, QWidget

from stepscope.design.export.mermaid import to_mermaid
from stepscope.design.export.python import to_python
from stepscope.errors import StepscopeError
from stepscope.history.stores.files import replacing
from stepscope.values.display import counted
from stepscope_gui.designer.canvas.design_scene import DesignScene
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.widgets import async_dialogs, theme

_MARGIN = 24
_SHARPNESS = 2
_MOST_PIXELS = 40_000_000
_LONGEST_SIDE = 30_000
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _ExportScene:
    """The design drawn in a scene of its own, without the selection and the problems."""

    def __init__(self, designer: Designer) -> None:
        self._scene = DesignScene(designer)
        self._scene.deleteLater()
        self._scene.show_design(designer, with_problems=False)
        for item in self._scene.items():
            item.setCacheMode(QGraphicsItem.CacheMode.NoCache)  # a cache would turn text into pixels
        self.area = self._scene.bounds.adjusted(-_MARGIN, -_MARGIN, _MARGIN, _MARGIN)

    def paint(self, device: QPaintDevice, size: QSize) -> None:
        with QPainter(device) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
            whole = QRectF(0, 0, size.width(), size.height())
            painter.fillRect(whole, theme.colour("background"))
            self._scene.render(painter, whole, self.area)


def _svg(designer: Designer, file: Path) -> bytes:
    picture = _ExportScene(designer)
    buffer = QBuffer()
    svg = QSvgGenerator()
    size = picture.area.size().toSize()
    svg.setOutputDevice(buffer)
    svg.setResolution(round(QGuiApplication.primaryScreen().logicalDotsPerInch()))
    svg.setSize(size)
    svg.setViewBox(QRectF(0, 0, size.width(), size.height()))
    svg.setTitle("Workflow")
    svg.setDescription("Drawn with Stepscope")
    picture.paint(svg, size)
    return _NOT_IN_XML.sub("\ufffd", bytes(buffer.data().data()).decode(errors="replace")).encode()


def _png(designer: Designer, file: Path) -> bytes:
    picture = _ExportScene(designer)
    buffer = QBuffer()
    width = picture.area.width()
    height = picture.area.height()
    scale = min(_SHARPNESS, math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
    image = QImage((picture.area.size() * scale).toSize().expandedTo(QSize(1, 1)), QImage.Format.Format_RGB32)
    picture.paint(image, image.size())
    image.save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


def _mermaid(designer: Designer, file: Path) -> bytes:
    return to_mermaid(designer.document.topology if designer.document else designer.topology).encode()


def _python(designer: Designer, file: Path) -> bytes:
    document = designer.document
    assert document is not None
    if any(entry.file and entry.file.resolve() == file.resolve() for entry in document.entries.values()):
        raise StepscopeError(f"The design uses {file.name}. Export under another name.")
    return to_python(document.path, file.parent, document.text).encode()


class ExportFormat(NamedTuple):
    """A format that a design can be exported in."""

    name: str
    ending: str
    make: Callable[[Designer, Path], bytes]


PYTHON = ExportFormat("Python", "_workflow.py", _python)
FORMATS = (
    PYTHON,
    ExportFormat("SVG", ".svg", _svg),
    ExportFormat("PNG", ".png", _png),
    ExportFormat("Mermaid", ".mmd", _mermaid),
)


async def export(window: QWidget, designer: Designer, format: ExportFormat, folder: Path) -> None:
    designer.commit_requested.emit()
    document = designer.document
    if format is PYTHON and document is not None and document.problems:
        raise StepscopeError(f"Mend the design's {counted(len(document.problems), 'problem')} before exporting Python.")
    if document is None:
        stem = re.sub(r"\W", "_", designer.topology.name)
    else:
        stem = document.path.stem
    proposal = folder / f"{stem}{format.ending}"
    filters = f"{format.name} (*{proposal.suffix})"
    if chosen := await async_dialogs.file_to_write(window, f"Export {format.name}", filters, proposal):
        data = format.make(designer, Path(chosen))
        try:
            with replacing(Path(chosen)) as temporary:
                temporary.write_bytes(data)
        except OSError as error:
            raise StepscopeError(f"{chosen} cannot be written: {error.strerror}.") from None
        designer.show_notice(f"Exported to {chosen}.")
