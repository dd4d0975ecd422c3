"""The lower part of the Calls pane: one call's heading, and its request and response side by side."""

from collections.abc import Callable
from datetime import date, datetime
from functools import partial

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QLayout, QPushButton, QSizePolicy, QSplitter, QStackedLayout, QWidget

from stepscope.debug.calls.origins import source_origin
from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.call_placer import CallRow
from stepscope.runtime.calls.apis.base import Json
from stepscope.runtime.calls.intercepted import SourceLine
from stepscope_gui.panes.calls.card_view import Card, CardView, Line, Span
from stepscope_gui.panes.calls.cards import ShowInFull, Unfold, as_text
from stepscope_gui.panes.calls.changes import change_cards
from stepscope_gui.panes.calls.contents import CallContents
from stepscope_gui.panes.calls.labels import (
    STATUS_MARKS,
    figures_text,
    joined,
    name_of,
)
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, boxed, button, column, menu_text, restyle, row
from stepscope_gui.widgets.dialogs import text_viewer, viewable
from stepscope_gui.widgets.kind_icons import paint_icon

READABLE = "Readable"
JSON = "JSON"
CHANGES = "Against the previous call"


class _Icon(QWidget):
    """The icon for a kind of call."""

    kind = "model"

    def sizeHint(self) -> QSize:
        side = self.fontMetrics().height() + 5
        return QSize(side, side)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            paint_icon(painter, QRectF(self.rect()), self.kind)


class _Side(QWidget):
    """The request or the response, as cards or as JSON."""

    def __init__(self, name: str, header: QLayout) -> None:
        super().__init__()
        self.cards = CardView(name)
        self.json = text_viewer(f"{name} as JSON", "")
        self.json.setFont(theme.font(mono=True))
        self.json.setMinimumSize(60, 20)
        self._data: Json = self
        self._pages = QStackedLayout()
        self._pages.addWidget(self.cards)
        self._pages.addWidget(self.json)
        self.setLayout(column(header, self._pages, gap=4))

    def show_cards(self, cards: list[Card], *, to_top: bool) -> None:
        self.cards.show_cards(cards, to_top=to_top)
        self._pages.setCurrentWidget(self.cards)

    def show_json(self, data: Json) -> None:
        if data is not self._data:
            self._data = data
            text = as_text(data, 2)
            shown = viewable(text)
            if len(shown) < len(text):
                shown += "\n…\nThis is only the beginning. Press Enter on the call in the list to copy all of it."
            self.json.setPlainText(shown)
        self._pages.setCurrentWidget(self.json)


class CallDetails(QWidget):
    """The view of one call."""

    followed = Signal(object)
    """With the Origin of a link."""
    unfolded = Signal()
    """Other messages may have come into view."""

    def __init__(self, session: Session, commands: QLayout, setting: QWidget) -> None:
        super().__init__()
        self.session = session
        self.contents: CallContents | None = None
        self._status = ""
        self._mode = READABLE
        self._icon = _Icon()
        self._icon.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.name = ElidedLabel(bold=True, scale=1.05)
        self.source = _text_button("", self._show_source)
        self.facts = ElidedLabel("", "dim")
        self.made = ElidedLabel("", "dim", scale=0.9)
        self.made.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._modes = {mode: _text_button(mode, partial(self._choose, mode)) for mode in (READABLE, JSON, CHANGES)}
        self.request = _Side("Request", row(Label("Request", "dim", bold=True), STRETCH, *self._modes.values(), gap=2))
        self.response = _Side("Response", row(Label("Response", "dim", bold=True), STRETCH, self.made))
        self.made.setMinimumHeight(self.source.sizeHint().height())
        sides = QSplitter(Qt.Orientation.Horizontal, childrenCollapsible=False, handleWidth=10)
        sides.setStyleSheet("QSplitter::handle { background: transparent; }")
        for side in (self.request, self.response):
            sides.addWidget(side)
            side.cards.followed.connect(self._follow)
        sides.setSizes([600, 400])
        title = row(self._icon, self.name, commands)
        title.setStretch(1, 1)
        facts = row(self.source, self.facts, setting)
        facts.setStretch(1, 1)
        layout = column(boxed(column(title, facts, gap=0)), sides, margins=(12, 6, 12, 4), gap=2)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setMinimumSize(60, 40)  # a hidden tab's minimum would widen the whole window

    def show_call(self, contents: CallContents, call_row: CallRow, status: str, remark: str) -> None:
        is_other = contents is not self.contents
        self.contents = contents
        self._status = status
        call = contents.call
        self._icon.kind = call.kind
        self._icon.update()
        self.name.setText(name_of(call))
        self.source.setVisible(bool(call.record.file))
        self.source.setText(menu_text(source_origin(SourceLine(call.record.file, call.record.line)).label))
        figures = figures_text(call)
        self.facts.setText(joined(f"{call.record.executor}, step {call_row.step}", figures))
        self.facts.short_text = figures
        self.made.setText(_how_made(call, status, remark))
        self.made.short_text = remark or status
        restyle(self.made, "tone", "dim" if status == "done" else STATUS_MARKS[status][1])
        self.show_sides(to_top=is_other)

    def show_problem(self, text: str) -> None:
        self.contents = None
        for label in (self.name, self.facts, self.made):
            label.setText("")
        self.source.hide()
        self.request.show_cards([Card(lines=[Line([Span(text, "failed")])], outline="failed")], to_top=True)
        self.response.show_cards([], to_top=True)

    def show_sides(self, *, to_top: bool = False) -> None:
        contents = self.contents
        if contents is None:
            return
        call = contents.call
        mode = READABLE if self._mode == CHANGES and call.kind != "model" else self._mode
        self._modes[CHANGES].setVisible(call.kind == "model")
        for name, each in self._modes.items():
            restyle(each, "link", "current" if name == mode else "other")
        if mode == JSON:
            self.request.show_json(call.request)
        elif mode == CHANGES:
            self.request.show_cards(change_cards(contents), to_top=to_top)
        else:
            self.request.show_cards(contents.request_cards(), to_top=to_top)
        if mode == JSON and call.attempt.is_done:
            self.response.show_json(call.response)
        else:
            self.response.show_cards(contents.response_cards(self._status), to_top=to_top)

    def _choose(self, mode: str) -> None:
        self._mode = mode
        self.show_sides(to_top=True)
        self.unfolded.emit()

    def _show_source(self) -> None:
        if self.contents is not None:
            record = self.contents.call.record
            self.followed.emit(source_origin(SourceLine(record.file, record.line)))

    def _follow(self, target: object) -> None:
        if isinstance(target, Unfold) and self.contents is not None:
            self.contents.maker.unfolded[target.key] += 1
            self.show_sides()
            self.unfolded.emit()
        elif isinstance(target, ShowInFull):
            show_in_full(self, self.session, self.name.text(), target.text)
        else:
            self.followed.emit(target)


def _text_button(text: str, pressed: Callable[[], None]) -> QPushButton:
    made = button(text, pressed)
    made.setProperty("link", "plain")
    made.setCursor(Qt.CursorShape.PointingHandCursor)
    return made


def _how_made(call: CallView, status: str, remark: str) -> str:
    at = datetime.fromtimestamp(call.record.at)
    when = f"{at:%H:%M:%S}" if at.date() == date.today() else f"{at:%Y-%m-%d %H:%M}"
    if status == "done":
        return f"{remark if remark not in ('', 'miss') else 'made'} at {when}"
    if status == "reused" and call.outcome is not None and call.outcome.source == "cache":
        return "↺ reused from the cache"
    if status == "reused":
        return f"↺ reused · made at {when}"
    return f"{STATUS_MARKS[status][0]} {status} · began at {when}"
