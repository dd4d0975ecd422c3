"""The page of Review mode for a request that was answered."""

from stepscope.debug.debugger import Debugger
from stepscope.history.requests import StoredRequest
from stepscope_gui.review.request_page import RequestPage
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import Label


class AnsweredPage(RequestPage):
    """A request with the answer that it got."""

    def __init__(self, session: Session, debugger: Debugger, request: StoredRequest) -> None:
        super().__init__(session, debugger, request)
        self.side.addWidget(Label("The answer", bold=True))
        self.side.addStretch(1)
