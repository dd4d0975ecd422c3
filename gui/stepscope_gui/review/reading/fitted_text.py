"""Text that is as high as it needs to be, so that only the page around it scrolls."""

import math
from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeyEvent, QTextCursor, QTextOption, QWheelEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QTextEdit

from stepscope_gui.widgets import theme

_USUAL_WIDTH = 360
_SCROLLING_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown, Qt.Key.Key_Space)


def leave_scrolling_to_page(view: QTextEdit) -> None:
    view.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)


class FittedText(QTextEdit):
    """Text that can be selected, but not edited or scrolled. `write` puts it in, and does so again for a new theme."""

    def __init__(self, name: str, write: Callable[[QTextCursor], None]) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, undoRedoEnabled=False)
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setProperty("fitted", True)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        leave_scrolling_to_page(self)
        policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.document().setDocumentMargin(0)
        self._write = write
        self._heights: dict[int, int] = {}
        self.write_again()

    def write_again(self) -> None:
        self.document().clear()
        self.document().setDefaultFont(theme.font())
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        self._write(cursor)
        cursor.endEditBlock()
        self.moveCursor(QTextCursor.MoveOperation.Start)
        self._heights = {}
        self.updateGeometry()

    def heightForWidth(self, width: int) -> int:
        if width not in self._heights:
            frame = 2 * self.frameWidth()
            measured = self.document().clone()
            measured.setTextWidth(max(width - frame, 1))
            self._heights[width] = math.ceil(measured.size().height()) + frame
        return self._heights[width]

    def sizeHint(self) -> QSize:
        return QSize(_USUAL_WIDTH, self.minimumSizeHint().height())

    def minimumSizeHint(self) -> QSize:
        return QSize(40, self.fontMetrics().height())

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _SCROLLING_KEYS:
            event.ignore()
        else:
            super().keyPressEvent(event)
