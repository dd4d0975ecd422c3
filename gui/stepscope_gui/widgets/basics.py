"""Labels, buttons and layouts. Qt guesses at rich text, so all that shows users' text is told not to."""

import html
from collections.abc import Callable
from typing import Any, TypeVar

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence, QPainter, QPaintEvent, QShortcut
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from stepscope.values.display import shorten
from stepscope_gui.widgets import theme

W = TypeVar("W", bound=QWidget)

STRETCH = None
ICON_SIZE = QSize(16, 16)
_LONGEST_TIP = 1500


def tip(text: str) -> str:
    """A tooltip that shows `text` as it is."""
    if not text:
        return ""
    return f'<p style="white-space: pre-wrap">{html.escape(shorten(text, _LONGEST_TIP))}</p>'


def menu_text(text: str) -> str:
    return text.replace("&", "&&").replace("\t", " ")


def is_enter(event: QKeyEvent) -> bool:
    return event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Set a property that the style sheet looks at."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


class Label(QLabel):
    """A label that always shows plain text. Its `tone` is one of the theme's colours."""

    def __init__(
        self, text: str = "", tone: str = "", *, bold: bool = False, wrap: bool = False, scale: float = 1
    ) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setProperty("tone", tone)
        self.setFont(theme.font(scale, bold=bold))
        self.setWordWrap(wrap)
        if wrap:
            self.setMinimumWidth(1)

    def show_text(self, text: str) -> None:
        """Sets the text, and hides the label while that is empty."""
        self.setText(text)
        self.setVisible(bool(text))


class ElidedLabel(Label):
    """A label of one line, which is cut short with an ellipsis when there is no room."""

    short_text = ""
    """Shown instead, if the text does not fit."""

    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(tip(text))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setPen(theme.colour(self.property("tone") or "text"))
        area = self.contentsRect()
        is_cramped = self.short_text and self.fontMetrics().horizontalAdvance(self.text()) > area.width()
        text = self.short_text if is_cramped else self.text()
        painter.drawText(
            area,
            self.alignment(),
            self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, area.width() + 1),
        )


class _Button(QPushButton):
    """A button that Enter presses too."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_enter(event):
            self.click()
        else:
            super().keyPressEvent(event)


def button(text: str, pressed: Callable[[], Any], *, primary: bool = False, hint: str = "") -> QPushButton:
    made = _Button(text, autoDefault=False)
    made.setProperty("primary", primary)
    made.setToolTip(tip(hint))
    made.clicked.connect(lambda: pressed())
    return made


def action_button(action: QAction, *, primary: bool = False, icon: bool = True) -> QToolButton:
    made = QToolButton()
    made.setDefaultAction(action)
    if icon:
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    else:
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
    made.setProperty("primary", primary)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setIconSize(ICON_SIZE)
    return made


def add_key(widget: QWidget, key: str, command: Callable[[], object]) -> None:
    """The key works only while the widget has the focus."""
    shortcut = QShortcut(QKeySequence(key), widget, command)
    shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)  # PySide ignores it as a keyword of the constructor


def named(widget: W, name: str) -> W:
    """Give a widget without a label of its own a name for screen readers."""
    widget.setAccessibleName(name)
    return widget


def close_button(name: str, pressed: Callable[[], Any]) -> QToolButton:
    return icon_button("close", name, pressed)


class _IconButton(QToolButton):
    """A button whose icon follows the theme."""

    def __init__(self, icon: str) -> None:
        super().__init__()
        self._icon = icon
        self._theme = ""

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._theme != theme.name():
            self._theme = theme.name()
            self.setIcon(theme.icon(self._icon, "dim"))
        super().paintEvent(event)


def icon_button(icon: str, name: str, pressed: Callable[[], Any], key: str = "") -> QToolButton:
    made = named(_IconButton(icon), name)
    made.setIcon(theme.icon(icon, "dim"))
    made.setToolTip(tip(f"{name} ({key})" if key else name))
    made.setProperty("flat", True)
    made.clicked.connect(lambda: pressed())
    return made


def combo(name: str) -> QComboBox:
    """A box whose entries, however long, do not widen its pane."""
    made = named(QComboBox(), name)
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    made.setMinimumContentsLength(8)
    made.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return made


def _filled(
    layout: QBoxLayout, parts: tuple[QWidget | QLayout | None, ...], margins: tuple[int, ...], gap: int
) -> None:
    layout.setContentsMargins(*margins)
    layout.setSpacing(gap)
    for part in parts:
        if part is STRETCH:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)


def row(*parts: QWidget | QLayout | None, margins: tuple[int, ...] = (0, 0, 0, 0), gap: int = 6) -> QHBoxLayout:
    layout = QHBoxLayout()
    _filled(layout, parts, margins, gap)
    return layout


def column(*parts: QWidget | QLayout | None, margins: tuple[int, ...] = (0, 0, 0, 0), gap: int = 6) -> QVBoxLayout:
    layout = QVBoxLayout()
    _filled(layout, parts, margins, gap)
    return layout


class TopColumn(QVBoxLayout):
    """A column that stays at the top of its room, unless a part of it expands.

    Aligning an ordinary one to the top would cut wrapped text short, since Qt then gives it at most its size hint.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setContentsMargins(0, 0, 0, 0)

    def setGeometry(self, room: QRect) -> None:
        area = QRect(room)
        if not self.expandingDirections() & Qt.Orientation.Vertical:
            needed = self.heightForWidth(room.width()) if self.hasHeightForWidth() else self.sizeHint().height()
            area.setHeight(min(needed, room.height()))
        super().setGeometry(area)


def boxed(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


PANE_MARGINS = (12, 6, 12, 2)
