"""Shows cards above the graph."""

from collections.abc import Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractButton, QCheckBox, QLabel, QSizePolicy, QToolButton, QWidget

from stepscope.values.display import shorten
from stepscope_gui.panes.graph_pane.cards import Card
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import Label, button, close_button, column, named, row, tip
from stepscope_gui.widgets.dialogs import text_viewer, viewable

_LONGEST_SUMMARY = 300
_ICON_WIDTH = 16
_GAP = 8
_MOST_OF_WINDOW = 0.35


def _selectable(label: Label) -> Label:
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def _name_of(widget: QWidget) -> str:
    return widget.accessibleName() or str(widget.property("text"))


class _Details(QWidget):
    """The box with a card's lines."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self._card = card
        self._viewer = text_viewer("Details", "")
        self._viewer.setProperty("bare", True)
        self._viewer.setFont(theme.font(0.95, mono=True))
        layout = column(self._viewer, gap=2)
        if card.unfolded:
            libraries = QCheckBox("Show the frames of libraries")
            libraries.toggled.connect(self._show_lines)
            layout.addWidget(libraries)
        self.setLayout(layout)
        self._show_lines(False)

    def _show_lines(self, is_unfolded: bool) -> None:
        text = "\n".join(self._card.unfolded if is_unfolded else self._card.lines)
        self._viewer.setPlainText(viewable(text))
        lines = sum(1 + len(line) // 80 for line in text.split("\n"))
        self._viewer.setFixedHeight(min(lines, self._card.most_lines) * self._viewer.fontMetrics().lineSpacing() + 12)


def _details_button(details: QWidget) -> QToolButton:
    made = named(QToolButton(), "Details")
    made.setCheckable(True)
    made.setProperty("flat", True)
    made.setToolTip(tip("The input and the whole traceback"))

    def show(is_shown: bool) -> None:
        made.setIcon(theme.icon("chevron-up" if is_shown else "chevron-down"))
        details.setVisible(is_shown)

    made.toggled.connect(show)
    show(False)
    return made


class CardWidget(QWidget):
    """The widget that shows one Card."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        self._toggle: QToolButton | None = None
        icon = QLabel()
        icon.setPixmap(theme.icon(card.icon, card.role).pixmap(_ICON_WIDTH, _ICON_WIDTH))
        title = _selectable(Label(card.title[:600], wrap=True, bold=bool(card.lines) and card.role == "failed"))
        summary = shorten(" ".join(card.summary[: 2 * _LONGEST_SUMMARY].split()), _LONGEST_SUMMARY)
        self._title = title
        self._beside = _selectable(Label(summary))
        self._beside.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._below = _selectable(Label(summary, wrap=True))
        self._below.setIndent(_ICON_WIDTH + _GAP)
        self._texts = row(title, self._beside, gap=_GAP)
        self._texts.setStretch(1, 1)
        heading = row(icon, self._texts, gap=_GAP)
        heading.setStretch(1, 1)
        for index, (text, _) in enumerate(card.buttons):
            heading.addWidget(button(text, lambda index=index: self.card.buttons[index][1](), primary=index == 0))  # type: ignore[misc]
        if card.dismiss is not None:
            heading.addWidget(close_button("Dismiss", card.dismiss))
        layout = column(heading, self._below, margins=(14, 6, 10, 6), gap=2)
        self.setLayout(layout)
        self._beside.hide()
        self._below.hide()
        if card.lines:
            details = _Details(card)
            layout.addWidget(details)
            if card.summary:
                self._toggle = _details_button(details)
                self._toggle.toggled.connect(self._place_summary)
                heading.addWidget(self._toggle)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    def take_over_from(self, old: "CardWidget", focused: QWidget | None) -> None:
        """Keeps the user's place in the card that this one replaces: its open details, and the focus."""
        if self._toggle is not None and old._toggle is not None:
            self._toggle.setChecked(old._toggle.isChecked())
        if focused is None or not old.isAncestorOf(focused):
            return
        twins = [each for each in self.findChildren(type(focused)) if _name_of(each) == _name_of(focused)]
        if successors := twins or self.findChildren(QAbstractButton):
            successors[0].setFocus()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_summary()

    def _place_summary(self) -> None:
        """It goes below the title if it does not fit beside it, unless the open details begin with it."""
        if self._toggle is not None:
            widths = [each.fontMetrics().horizontalAdvance(each.text()) + _GAP for each in (self._title, self._beside)]
            fits = sum(widths) <= self._texts.geometry().width()
            self._title.setWordWrap(not fits)
            self._beside.setVisible(fits)
            self._below.setVisible(not fits and not self._toggle.isChecked())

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

    def minimumSizeHint(self) -> QSize:
        """Qt's own leaves out the lines that wrap, and would flatten the buttons to make room for them."""
        wrapped = min(self.heightForWidth(self.width()), round(self.window().height() * _MOST_OF_WINDOW))
        return super().minimumSizeHint().expandedTo(QSize(0, wrapped))

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.updateGeometry()

    def show_cards(self, cards: Sequence[Card]) -> None:
        if self._theme == theme.name() and [each.looks for each in cards] == [each.card.looks for each in self.widgets]:
            for widget, card in zip(self.widgets, cards, strict=True):
                widget.card = card
            return
        self._theme = theme.name()
        focused = self.window().focusWidget()
        replaced = {(each.card.role, each.card.icon): each for each in self.widgets}
        old_widgets = self.widgets
        self.widgets = [CardWidget(card) for card in cards]
        for widget in self.widgets:
            self._layout.addWidget(widget)
            if old := replaced.get((widget.card.role, widget.card.icon)):
                widget.take_over_from(old, focused)
        for widget in old_widgets:
            widget.hide()
            widget.deleteLater()
