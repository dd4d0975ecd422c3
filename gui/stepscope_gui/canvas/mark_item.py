"""The small marks that stand for a graph's entry and exit nodes."""

from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QPainter, QPen
from PySide6.QtWidgets import QStyle, QStyleOptionGraphicsItem, QWidget

from stepscope.graph.node_roles import EXIT, role_of
from stepscope.graph.topology import NodeInfo
from stepscope_gui.canvas.appearance import NodeAppearance
from stepscope_gui.canvas.node_item import NodeItem, draw_breakpoint
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import tip


class MarkItem(NodeItem):
    """A dot where a graph starts, or a ringed dot where it ends. One that has a badge is drawn with a halo."""

    SIZE = QSizeF(16, 16)

    def __init__(self, info: NodeInfo, box: QRectF) -> None:
        super().__init__(info, box, is_open=False)
        self.setRect(self.box.adjusted(-14, -14, 14, 14))
        self._describe()

    def _describe(self) -> None:
        what = "The end" if role_of(self.info) == EXIT else "The input"
        self.setToolTip(tip(f"{what} ({self.info.path})\n{self.appearance.badge}".strip()))

    def set_appearance(self, appearance: NodeAppearance) -> None:
        if appearance != self.appearance:
            self.appearance = appearance
            self._describe()
            self.update()

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        role = self.appearance.role
        centre = self.box.center()
        is_selected = bool(option.state & QStyle.StateFlag.State_Selected)
        colour = theme.colour("text" if is_selected else role or "dim")
        painter.setPen(Qt.PenStyle.NoPen)
        if role:
            painter.setBrush(theme.tint(role, 0.3, "background"))
            painter.drawEllipse(centre, 12, 12)
        is_exit = role_of(self.info) == EXIT
        radius = 4 if is_exit else 7
        painter.setBrush(colour)
        painter.drawEllipse(centre, radius, radius)
        if is_exit:
            painter.setPen(QPen(colour, 1.5))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawEllipse(centre, 7.25, 7.25)
        if self.appearance.has_breakpoint:
            draw_breakpoint(painter, self.box.topLeft())
