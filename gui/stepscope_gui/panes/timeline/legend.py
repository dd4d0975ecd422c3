"""Says which curve is which, and what each is at the selected step."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import tip
from stepscope_gui.widgets.painting import draw_text


class Legend(QWidget):
    """A plot's legend: one line of coloured texts."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: Sequence[tuple[str, str]] = []
        self.setFixedHeight(self.fontMetrics().height() + 2)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def show_entries(self, entries: Sequence[tuple[str, str]]) -> None:
        """Each is a text and its colour's role."""
        self.entries = entries
        self.setToolTip(tip("\n".join(text for text, _ in entries)))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        area = QRectF(self.rect())
        for text, role in self.entries:
            area.setLeft(area.left() + 16 + draw_text(painter, area, text, role, theme.font(0.92, mono=True)))
