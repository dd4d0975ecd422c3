"""A status in a few words, as a pill."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import Label
from stepscope_gui.widgets.painting import CENTRE, draw_text


class StatusPill(Label):
    """A label in a rounded, tinted box, for a status."""

    def __init__(self) -> None:
        super().__init__(bold=True, scale=0.92)
        self._role = "dim"

    def show_status(self, text: str, role: str) -> None:
        if (text, role) != (self.text(), self._role):
            self._role = role
            self.setText(text)
            self.update()

    def sizeHint(self) -> QSize:
        return super().sizeHint() + QSize(28, 10)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.tint(self._role, 0.17))
        painter.drawRoundedRect(self.rect(), self.height() / 2, self.height() / 2)
        draw_text(painter, QRectF(self.rect()), self.text(), self._role, self.font(), CENTRE)
