"""Shows cards above the graph."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QPlainTextEdit, QSizePolicy, QWidget

from stepscope_gui.panes.graph_pane.cards import Card
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import Label, button, close_button, column, row
from stepscope_gui.widgets.dialogs import text_viewer


class CardWidget(QWidget):
    """The widget that shows one Card."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        icon = QLabel()
        icon.setPixmap(theme.icon(card.icon, card.role).pixmap(16, 16))
        title = Label(card.title[:600], wrap=True, bold=bool(card.lines) and card.role == "failed")
        title.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        heading = row(icon, title, gap=8)
        heading.setStretch(1, 1)
        for index, (text, _) in enumerate(card.buttons):
            heading.addWidget(button(text, lambda index=index: self.card.buttons[index][1](), primary=index == 0))  # type: ignore[misc]
        if card.dismiss is not None:
            heading.addWidget(close_button("Dismiss", card.dismiss))
        layout = column(heading, margins=(14, 6, 10, 6), gap=2)
        if card.lines:
            layout.addWidget(self._details("\n".join(card.lines)))
        self.setLayout(layout)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    def _details(self, text: str) -> QPlainTextEdit:
        details = text_viewer("Details", text)
        details.setProperty("bare", True)
        details.setFont(theme.font(0.95, mono=True))
        lines = sum(1 + len(line) // 80 for line in text.split("\n"))
        details.setFixedHeight(min(lines, self.card.most_lines) * details.fontMetrics().lineSpacing() + 12)
        return details

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), theme.tint(self.card.role, 0.11))
        painter.fillRect(0, 0, 3, self.height(), theme.colour(self.card.role))
        painter.fillRect(0, self.height() - 1, self.width(), 1, theme.colour("line"))


class CardStack(QWidget):
    """A column of cards. Its widgets are made anew only when what they show changes."""

    def __init__(self) -> None:
        super().__init__()
        self.widgets: list[CardWidget] = []
        self._layout = column(gap=0)
        self._theme = ""
        self.setLayout(self._layout)

    def show_cards(self, cards: Sequence[Card]) -> None:
        if self._theme == theme.name() and [each.looks for each in cards] == [each.card.looks for each in self.widgets]:
            for widget, card in zip(self.widgets, cards, strict=True):
                widget.card = card
            return
        self._theme = theme.name()
        for widget in self.widgets:
            widget.hide()
            widget.deleteLater()
        self.widgets = [CardWidget(card) for card in cards]
        for widget in self.widgets:
            self._layout.addWidget(widget)
