"""A dialog around a form. It blocks nothing, Enter sends it, and a refusal is explained in place."""

from collections.abc import Awaitable, Callable
from functools import partial

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QScrollArea, QWidget
from shiboken6 import isValid

from stepscope_gui.forms.form import Form
from stepscope_gui.forms.options import OptionForm
from stepscope_gui.forms.submission import ProblemLabel, Submission
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, boxed, button, column, is_enter, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS

_WIDTH = 440


class CommandDialog(QDialog):
    """A dialog that runs a command. It stays open, with the reason, if the command is refused."""

    cancels_when_closed = False
    """Otherwise a command that has begun is finished. One that changes a run must not be left half done."""

    def __init__(self, parent: QWidget, session: Session, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(round(_WIDTH * theme.magnification()))
        self.session = session
        self._submission = Submission(self, session)
        self.problem = ProblemLabel()

    async def submit(self) -> None:
        raise NotImplementedError

    @property
    def is_deleted(self) -> bool:
        """Whether Qt has deleted it, as it does with most dialogs once they are closed."""
        return not isValid(self)

    @property
    def is_submitting(self) -> bool:
        return self._submission.is_running

    def send(self, command: Callable[[], Awaitable[None]] | None = None) -> None:
        task = self._submission.start(partial(self._attempt, command or self.submit), self.explain)
        if task is not None and self.cancels_when_closed:
            self.destroyed.connect(lambda: task.cancel())

    async def _attempt(self, command: Callable[[], Awaitable[None]]) -> None:
        await command()
        if not self.is_deleted:
            self.accept()

    def explain(self, problem: str) -> None:
        self.problem.explain(problem)
        self.fit()

    def fit(self) -> None:
        layout = self.layout()
        assert layout is not None
        layout.activate()
        width = max(self.width() if self.isVisible() else 0, self.minimumWidth())
        if layout.hasHeightForWidth():
            height = layout.totalHeightForWidth(width)
        else:
            height = self.sizeHint().height()
        self.resize(width, height)
        room = self.screen().availableGeometry()
        if self.isVisible() and (overhang := self.frameGeometry().bottom() - room.bottom()) > 0:
            self.move(self.x(), max(self.y() - overhang, room.top()))

    def event(self, event: QEvent) -> bool:
        """Qt does not make a window taller for a field that grows, if it also holds text that wraps."""
        is_handled = super().event(event)
        is_to_be_laid_out = event.type() == QEvent.Type.LayoutRequest and self.isVisible()
        if (
            is_to_be_laid_out
            and (layout := self.layout())
            and layout.minimumHeightForWidth(self.width()) > self.height()
        ):
            self.fit()
        return is_handled

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not is_enter(event):
            super().keyPressEvent(event)
        else:
            self.send()


class FormDialog(CommandDialog):
    """A command dialog around a Form, which resizes as the form grows."""

    def __init__(self, parent: QWidget, session: Session, title: str, form: Form, verb: str) -> None:
        super().__init__(parent, session, title)
        self.form = form
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._forms = column(self.form, gap=0)
        self._scroller.setWidget(boxed(self._forms))
        self._above = column(gap=4)
        self.send_button = button(verb, self.send, primary=True)
        self.buttons = row(self.form.as_json, STRETCH, button("Cancel", self.reject), self.send_button)
        self.setLayout(column(self._above, self._scroller, self.problem, self.buttons, margins=DIALOG_MARGINS, gap=10))
        self._refit = QTimer(self, singleShot=True)
        self._refit.timeout.connect(self.fit)
        self.form.edited.connect(self._on_edit)

    def _on_edit(self) -> None:
        self.problem.hide()
        self._refit.start(10)

    def add_above(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self._above.addWidget(widget)

    def add_form(self, form: OptionForm) -> None:
        """Under the first, with which it scrolls."""
        self._forms.addWidget(form)
        form.edited.connect(self._on_edit)

    def fit(self) -> None:
        most = round(self.screen().availableGeometry().height() * 0.5)
        self._scroller.setFixedHeight(min(self._forms.sizeHint().height() + 2, most))
        super().fit()

    def present(self) -> None:
        self.fit()
        self.show()
        self.raise_()
        self.activateWindow()
        self.form.active.setFocus(Qt.FocusReason.TabFocusReason)
        focused = self.focusWidget()
        if isinstance(focused, QLineEdit):
            focused.selectAll()  # a default is there to be typed over
