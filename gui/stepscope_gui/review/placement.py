"""Where a request's dialog goes, and how large it is."""

import re

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QSize
from PySide6.QtGui import QGuiApplication, QResizeEvent
from PySide6.QtWidgets import QWidget

from stepscope_gui.panes.conversation.pane import ConversationPane
from stepscope_gui.panes.graph_pane.graph import DebugGraph
from stepscope_gui.review.dialog import RequestDialog
from stepscope_gui.shell.settings import Settings

_SIZE_KEY = "request_dialog/size"
_PLACE_KEY = "request_dialog/place"
_GAP = 10
_LEAST_MOVE = 8
"""A window manager may shift a window by less."""


class DialogPlacement(QObject):
    """The placer of request dialogs: as the user last had one, or else clear of what the answer may depend on."""

    def __init__(
        self, settings: Settings, inspector: QWidget, conversation: ConversationPane, graph: DebugGraph
    ) -> None:
        super().__init__(inspector)
        self._settings = settings
        self._inspector = inspector
        self._conversation = conversation
        self._graph = graph
        self._dialog: RequestDialog | None = None
        self._given = QRect()
        """The position and the size that the dialog got here. Any other is the user's."""
        inspector.installEventFilter(self)

    @property
    def window(self) -> QWidget:
        return self._inspector.window()

    def place(self, dialog: RequestDialog) -> None:
        self._dialog = dialog
        saved = self._saved(_SIZE_KEY)
        size = QSize(*saved) if saved else dialog.first_size().boundedTo(self._inside().size() - self._frame())
        room = self.window.screen().availableGeometry().size() - self._frame()
        dialog.resize(size.boundedTo(room).expandedTo(dialog.minimumSize()))
        self._given.setSize(dialog.size())
        self._move(dialog)

    def remember(self) -> None:
        """Keep what the user has changed about the dialog, which is going."""
        dialog = self._dialog
        self._dialog = None
        if dialog is None or dialog.isMaximized():
            return
        if dialog.size() != self._given.size():
            self._settings.set(_SIZE_KEY, f"{dialog.width()} {dialog.height()}")
        if self._was_moved(dialog):
            offset = dialog.pos() - self.window.pos()
            self._settings.set(_PLACE_KEY, f"{offset.x()} {offset.y()}")

    def _was_moved(self, dialog: RequestDialog) -> bool:
        return (dialog.pos() - self._given.topLeft()).manhattanLength() > _LEAST_MOVE

    def _saved(self, key: str) -> tuple[int, int] | None:
        match = re.fullmatch(r"(-?[0-9]{1,5}) (-?[0-9]{1,5})", self._settings.text(key))
        return (int(match[1]), int(match[2])) if match else None

    def _frame(self) -> QSize:
        """A dialog has none until it shows, so the window's stands for it."""
        return self.window.frameGeometry().size() - self.window.size()

    def _inside(self) -> QRect:
        return self.window.geometry().adjusted(_GAP, _GAP, -_GAP, -_GAP)

    def _move(self, dialog: RequestDialog) -> None:
        size = dialog.size() + self._frame()
        if saved := self._saved(_PLACE_KEY):
            area = self._on_screen(QRect(self.window.pos() + QPoint(*saved), size))
        else:
            area = min(map(self._on_screen, self._candidates(size)), key=lambda each: self._covered(each, dialog))
        dialog.move(area.topLeft())
        self._given.moveTopLeft(area.topLeft())

    def _candidates(self, size: QSize) -> list[QRect]:
        """Best first: low and to the right, then beside the inspector, then further left, and then higher."""
        inside = self._inside()
        graph = _area(self._graph)
        lefts = [inside.right() + 1 - size.width(), _area(self._inspector).left() - _GAP - size.width(), graph.left()]
        tops = [inside.bottom() + 1 - size.height(), graph.top()]
        return [QRect(QPoint(max(left, inside.left()), top), size) for top in tops for left in lefts]

    def _covered(self, area: QRect, dialog: RequestDialog) -> tuple[int, ...]:
        """How much it would hide there, what matters most first. A conversation makes the inspector matter less."""
        inspector = QRect() if self._conversation.isVisible() else _area(self._inspector)
        node = self._node_area(dialog.request.record.port)
        kept_clear = _area(self._conversation.box.send_button), inspector, node, _area(self._conversation)
        overlaps = [area.intersected(each) for each in kept_clear]
        return tuple(each.width() * each.height() for each in overlaps)

    def _node_area(self, path: str) -> QRect:
        node = self._graph.graph.nodes.get(path)
        if node is None:
            return QRect()
        area = self._graph.mapFromScene(node.sceneBoundingRect()).boundingRect()
        return area.translated(self._graph.viewport().mapToGlobal(QPoint())).intersected(_area(self._graph))

    def _on_screen(self, area: QRect) -> QRect:
        room = (QGuiApplication.screenAt(area.center()) or self.window.screen()).availableGeometry()
        left = max(room.left(), min(area.left(), room.right() + 1 - area.width()))
        top = max(room.top(), min(area.top(), room.bottom() + 1 - area.height()))
        return QRect(QPoint(left, top), area.size())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The inspector widens to fit what it shows, which may arrive after a dialog was placed beside it."""
        dialog = self._dialog
        if dialog is None or not isinstance(event, QResizeEvent):
            return False
        is_in_use = self._was_moved(dialog) or dialog.answer.is_edited
        if not is_in_use and dialog.frameGeometry().intersects(_area(self._inspector)):
            self._move(dialog)
        return False


def _area(widget: QWidget) -> QRect:
    """On the screen. Empty if it is not shown."""
    return QRect(widget.mapToGlobal(QPoint()), widget.size()) if widget.isVisible() else QRect()
