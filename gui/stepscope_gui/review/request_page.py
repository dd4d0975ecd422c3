"""The layout that Review mode has for any request: what it asks in the middle, and its answer on the right."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QLayout, QScrollArea, QSplitter, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.review.origin import origin_text
from stepscope.debug.review.wording import request_title
from stepscope.history.requests import StoredRequest
from stepscope_gui.review.request_view import RequestView
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, TopColumn, boxed, button, column, named, row

_WIDEST_READING = 900
_NARROWEST_READING = 320
_NARROWEST_SIDE = 280


def scrolling(layout: QLayout) -> QScrollArea:
    """An area without a frame or a colour of its own, which scrolls when `layout` does not fit."""
    content = boxed(layout)
    area = QScrollArea(widgetResizable=True)
    area.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
    area.setWidget(content)
    content.setAutoFillBackground(False)
    area.viewport().setAutoFillBackground(False)
    return area


class ReadingArea(QWidget):
    """The middle of Review mode, which has the darker background."""

    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self.setLayout(column(content))
        self.setMinimumWidth(_NARROWEST_READING)

    def paintEvent(self, event: QPaintEvent) -> None:
        QPainter(self).fillRect(event.rect(), theme.colour("background"))


class RequestPage(QSplitter):
    """The page for one request, at reading size. A subclass adds to `middle`, which scrolls, and fills `side`."""

    debugger_asked = Signal()
    """The user wants to see where it was asked."""

    def __init__(
        self, session: Session, debugger: Debugger, request: StoredRequest, in_form: frozenset[str] = frozenset()
    ) -> None:
        super().__init__(childrenCollapsible=False)
        self.request = request
        self.view = RequestView(session, debugger, request, is_compact=False, in_form=in_form)
        self.title = Label(request_title(request), bold=True, wrap=True, scale=1.45)
        self.title.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.origin = ElidedLabel(origin_text(debugger.history.catalog, request), "dim")
        link = button("Show in the debugger", self.debugger_asked.emit, hint="Where it was asked (Ctrl+G)")
        link.setProperty("link", "plain")
        link.setCursor(Qt.CursorShape.PointingHandCursor)
        heading = row(self.title, link, gap=16)
        heading.setStretch(0, 1)
        self.middle = TopColumn()
        self.middle.setContentsMargins(28, 18, 28, 18)
        self.middle.setSpacing(12)
        self.middle.addLayout(column(heading, self.origin))
        self.middle.addWidget(self.view)
        self._reading = boxed(self.middle)
        centred = row(STRETCH, self._reading, STRETCH, gap=0)
        centred.setStretch(1, 1000)  # so the margins get only what it cannot take
        self.scroller = named(scrolling(centred), "The request")
        self.scroller.setFocusPolicy(Qt.FocusPolicy.StrongFocus)  # for the keys that scroll
        self.scroller.setProperty("shows_focus", True)
        self.side = column(margins=(16, 18, 16, 18), gap=8)
        self._side = boxed(self.side)
        self.addWidget(ReadingArea(self.scroller))
        self.addWidget(self._side)
        self.setStretchFactor(0, 1)
        self._fit_type()
        session.restyled.connect(self._fit_type)

    def _fit_type(self) -> None:
        self._reading.setMaximumWidth(round(_WIDEST_READING * theme.magnification()))
        self._side.setMinimumWidth(round(_NARROWEST_SIDE * theme.magnification()))

    @property
    def side_width(self) -> int:
        return self.sizes()[1]

    def set_side_width(self, width: int) -> None:
        self.setSizes([max(self.width() - self.handleWidth() - width, 1), width])
