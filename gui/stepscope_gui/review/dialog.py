"""The dialog for one request: what is asked, and a form for the answer."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QResizeEvent, QShortcut
from PySide6.QtWidgets import QDialog, QFrame, QLayout, QPlainTextEdit, QScrollArea, QSizePolicy, QTextEdit, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.graph.node_names import NodeNames
from stepscope.history.requests import StoredRequest
from stepscope.runtime.calls.in_doubt import is_about_changed_code
from stepscope_gui.forms.fields import Field
from stepscope_gui.panes.runs.labels import origin_of
from stepscope_gui.review.answering.panel import AnswerPanel
from stepscope_gui.review.kept_draft import KeptDraft
from stepscope_gui.review.repeat_guard import RepeatGuard
from stepscope_gui.review.request_view import RequestView
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, boxed, button, column, is_enter, row, tip
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS

_WIDTH = 440
_ROOMY = QSize(720, 760)
_LEAST_HEIGHT = 200
_SPARE_LINES = 2
"""A first size has room for a short problem."""
_SPARE_LINES_FOR_FIELDS = 6
"""A form of several fields may also unfold."""
_PROBLEM_SHARE = 0.3
_GAP = 8
_ALL_SPARE_HEIGHT = 1000


class RequestDialog(QDialog):
    """The dialog that shows one request, with a form for its answer. It blocks nothing, and never resizes itself."""

    dismissed = Signal()
    """By Esc or the window's frame, which leave all requests for later. The button leaves only this one."""

    def __init__(
        self, parent: QWidget, session: Session, debugger: Debugger, request: StoredRequest, guard: RepeatGuard
    ) -> None:
        super().__init__(parent)
        self._session = session
        self._debugger = debugger
        self._guard = guard
        self.request = request
        self.answer = AnswerPanel(session, debugger, request)
        self.form = self.answer.form
        self.problem = self.answer.problem
        self.view = RequestView(session, debugger, request, is_compact=True, in_form=self.form.shown_fields)
        self.kept_draft: KeptDraft | None = None
        """What it shows in place of the form, once the request was answered elsewhere."""
        self.remaining = Label("", "dim")
        self._content = column(self.view, self.answer, gap=10)
        self._scroller = _scrolling(boxed(self._content))
        self._problem_scroller = _scrolling(boxed(column(self.problem)))
        self._later = button("Later", super().reject, hint="Go on to the next request. Esc leaves them all for later.")
        self._review_button = button("Open in Review", self._open_in_review)
        self._review_button.setProperty("link", "plain")
        self._sending_buttons = [*self.answer.other_buttons, self.answer.send_button]
        self.answer.send_button.setToolTip(tip("Ctrl+Enter"))
        self._lay_out()
        self._share_height()
        for key in ("Ctrl+Return", "Ctrl+Enter"):
            QShortcut(QKeySequence(key), self, self._send_by_key)
        guard.watch(self._sending_buttons, self.form.edited)
        self.problem.changed.connect(self._fit_problem)
        self.answer.sent.connect(self.accept)

    def _lay_out(self) -> None:
        request = self.request
        catalog = self._debugger.history.catalog
        heading = _heading(request, NodeNames(self._debugger.topology).name(request.record.port))
        self.setWindowTitle(heading)
        run = catalog.runs.get(request.run)
        step = request.record.slot.partition(".")[0]
        where = f"{origin_of(run) if run else ''} · {catalog.run_name(request.run)} · step {step}"
        top = row(ElidedLabel(heading, bold=True, scale=1.2), self.remaining)
        top.setStretch(0, 1)
        under_top = row(ElidedLabel(where, "dim"), self._review_button)
        under_top.setStretch(0, 1)
        self._buttons = row(self.form.as_json, STRETCH, self._later, *self._sending_buttons)
        bottom = column(self._problem_scroller, self.answer.draft_status, self._buttons, gap=4)
        layout = column(column(top, under_top, gap=2), self._scroller, bottom, margins=DIALOG_MARGINS, gap=_GAP)
        layout.setStretch(1, 1)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        self.setLayout(layout)
        self._problem_scroller.hide()
        left, _, right, _ = DIALOG_MARGINS
        width = max(_scaled(_WIDTH), self._buttons.sizeHint().width() + left + right)
        self.setMinimumSize(width, _scaled(_LEAST_HEIGHT))
        QWidget.setTabOrder(self.answer.send_button, self._review_button)

    def _share_height(self) -> None:
        """Spare height goes to long texts, and stays under the form if there are none."""
        for part in (self.view, self.answer):
            self._content.setStretchFactor(part, int(_has_long_text(part)))
        if not _has_long_text(self._scroller):
            self._content.addStretch(1)

    def first_size(self) -> QSize:
        """A size that suits what it shows. It may be more than the screen has."""
        layout = self.layout()
        assert layout is not None
        self.ensurePolished()
        is_roomy = _has_long_text(self._scroller)
        left, _, right, _ = DIALOG_MARGINS
        width = max(self.minimumWidth(), _scaled(_ROOMY.width()) if is_roomy else 0)
        width = max(width, min(self._content.minimumSize().width() + left + right, _scaled(_ROOMY.width())))
        around = layout.sizeHint().height() - self._scroller.sizeHint().height()
        content = self._content.totalHeightForWidth(width - left - right)
        if content < 0:
            content = self._content.sizeHint().height()
        spare = _SPARE_LINES_FOR_FIELDS if self.form.field.findChildren(Field) else _SPARE_LINES
        height = around + content + spare * self.problem.fontMetrics().lineSpacing()
        return QSize(width, _scaled(_ROOMY.height()) if is_roomy else min(height, _scaled(_ROOMY.height())))

    def _fit_problem(self) -> None:
        """It takes its room from the request and the form, and scrolls if it is long."""
        left, _, right, _ = DIALOG_MARGINS
        needed = self.problem.heightForWidth(self.width() - left - right)
        self._problem_scroller.setFixedHeight(max(0, min(needed, round(self.height() * _PROBLEM_SHARE))))
        self._problem_scroller.setVisible(not self.problem.isHidden())
        layout = self.layout()
        focused = self.focusWidget()
        if layout is not None and focused is not None and not self.problem.isHidden():
            layout.activate()
            self._scroller.ensureWidgetVisible(focused, 0, _GAP)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_problem()

    def show_remaining(self, count: int, elsewhere: int) -> None:
        """`count` is how many requests it will go on through. Those `elsewhere` are only in Review."""
        self.remaining.show_text(f"{count:,} more waiting" if count else "")
        self._review_button.setToolTip(tip(f"Review also has {elsewhere:,} others that wait" if elsewhere else ""))

    def show_overtaken(self, request: StoredRequest) -> None:
        """Put the draft in the form's place. Keys that the user is still typing must press no button."""
        self.setWindowTitle("Answered elsewhere")
        self.kept_draft = KeptDraft(self._debugger, request, names_request=True)
        self.kept_draft.discarded.connect(self.accept)
        self._content.insertWidget(0, self.kept_draft, _ALL_SPARE_HEIGHT)
        self.kept_draft.show()
        self._scroller.setFocus()
        self.kept_draft.viewer.setFocus()
        self.problem.withdraw()
        parts = self.view, self.answer, self.answer.draft_status, self.form.as_json
        for widget in (*parts, *self._sending_buttons):
            widget.hide()
        self._later.setText("Close")
        self._later.setToolTip(tip("The draft stays in Review until you discard it."))

    def _open_in_review(self) -> None:
        self.answer.save_draft()
        self._session.review_asked.emit(self.request.id)

    def reject(self) -> None:
        self.dismissed.emit()
        super().reject()

    def _send_by_key(self, *, is_held: bool = False) -> None:
        if self.kept_draft is None and self._guard.allows_sending(is_held=is_held):
            self.answer.send()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not is_enter(event):
            super().keyPressEvent(event)
        else:
            self._send_by_key(is_held=event.isAutoRepeat())

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        """Under X11, a release comes before each repeat of a held key, even before one that is not marked as such."""
        if is_enter(event):
            self._guard.prolong()
        super().keyReleaseEvent(event)


def _scaled(pixels: int) -> int:
    return round(pixels * theme.magnification())


def _scrolling(content: QWidget) -> QScrollArea:
    scroller = QScrollArea(widgetResizable=True)
    scroller.setFrameShape(QFrame.Shape.NoFrame)
    scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    scroller.setWidget(content)
    return scroller


def _has_long_text(holder: QWidget) -> bool:
    texts: list[QWidget] = [*holder.findChildren(QPlainTextEdit), *holder.findChildren(QTextEdit)]
    expanding = (each for each in texts if each.sizePolicy().verticalPolicy() == QSizePolicy.Policy.Expanding)
    return any(each.isVisibleTo(holder) and each.minimumHeight() < each.maximumHeight() for each in expanding)


def _heading(request: StoredRequest, port: str) -> str:
    if is_about_changed_code(request.record):
        return "A tool's code has changed"
    return f"Call in doubt at {port}" if request.record.call else f"Request from {port}"
