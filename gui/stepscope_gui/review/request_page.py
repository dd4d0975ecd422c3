"""The layout that Review mode has for any request: what it asks in the middle, and its answer on the right."""

from PySide6.QtWidgets import QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.review.wording import request_title
from stepscope.history.requests import StoredRequest
from stepscope_gui.review.request_view import RequestView
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import ElidedLabel, boxed, column, row

_SIDE_WIDTH = 300


class RequestPage(QWidget):
    """One request at reading size. A subclass adds to `middle`, and fills `side`."""

    def __init__(
        self, session: Session, debugger: Debugger, request: StoredRequest, in_form: frozenset[str] = frozenset()
    ) -> None:
        super().__init__()
        self.request = request
        self.view = RequestView(session, debugger, request, is_compact=False, in_form=in_form)
        title = ElidedLabel(request_title(request), bold=True, scale=1.4)
        self.middle = column(title, self.view, margins=(28, 18, 28, 18), gap=10)
        self.side = column(margins=(16, 18, 16, 18), gap=8)
        side = boxed(self.side)
        side.setFixedWidth(_SIDE_WIDTH)
        self.setLayout(row(boxed(self.middle), side, gap=0))
