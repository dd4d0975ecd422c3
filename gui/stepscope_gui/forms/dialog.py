"""A dialog around a form. It blocks nothing, Enter sends it, and a refusal is explained in place."""

from collections.abc import Awaitable, Callable

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QScrollArea, QWidget
from shiboken6 import isValid

from stepscope.errors import StepscopeError
from stepscope.values.display import shorten
from stepscope_gui.forms.form import Form
from stepscope_gui.forms.options import OptionForm
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, boxed, button, column, row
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
        self.is_submitting = False
        self.problem = Label("", "failed", wrap=True)
        self.problem.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.problem.hide()

    async def submit(self) -> None:
        raise NotImplementedError

    @property
    def is_deleted(self) -> bool:
        """Whether Qt has deleted it, as it does with most dialogs once they are closed."""
        return not isValid(self)

    def send(self, command: Callable[[], Awaitable[None]] | None = None) -> None:
        if self.is_submitting:
            return
        # Set before the task starts, so that a second Enter in the meantime sends nothing.
        self.is_submitting = True
        task = self.session.spawn(self._attempt(command or self.submit))
        if self.cancels_when_closed:
            self.destroyed.connect(lambda: task.cancel())

    async def _attempt(self, command: Callable[[], Awaitable[None]]) -> None:
        if self.is_deleted:
            return
        try:
            await command()
        except StepscopeError as error:
            if self.is_deleted:
                raise  # so that the Session shows it
            self.explain(str(error))
        else:
            if not self.is_deleted:
                self.accept()
        finally:
            self.is_submitting = False

    def explain(self, problem: str) -> None:
        self.problem.show_text(shorten(problem, 1200))
        self.fit()
        focused = self.focusWidget()
        if problem and isinstance(focused, QLineEdit):
            focused.selectAll()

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
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        else:
            self.send()


class FormDialog(CommandDialog):
    """A command dialog around a Form, which resizes as the form grows."""

    def __init__(self, parent: QWidget, session: Session, title: str, form: Form, verb: str, cancel: str) -> None:
        super().__init__(parent, session, title)
        self.form = form
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._forms = column(self.form, gap=0)
        self._scroller.setWidget(boxed(self._forms))
        self._above = column(gap=4)
        self._below = column(gap=4)
        self.send_button = button(verb, self.send, primary=True)
        self.buttons = row(self.form.as_json, STRETCH, button(cancel, self.cancel), self.send_button)
        self.setLayout(
            column(self._above, self._scroller, self._below, self.problem, self.buttons, margins=DIALOG_MARGINS, gap=10)
        )
        self.is_edited = False
        self._refit = QTimer(self, singleShot=True)
        self._refit.timeout.connect(self.fit)
        self.form.edited.connect(self._on_edit)

    def cancel(self) -> None:
        self.reject()

    def _on_edit(self) -> None:
        self.is_edited = self.isVisible()
        self.problem.hide()
        self._refit.start(10)

    def add_above(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self._above.addWidget(widget)

    def add_form(self, form: OptionForm) -> None:
        """Under the first, with which it scrolls."""
        self._forms.addWidget(form)
        form.edited.connect(self._on_edit)

    def add_below(self, widget: QWidget) -> None:
        self._below.addWidget(widget)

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
        # A default is selected, to be typed over; a draft is not.
        focused = self.focusWidget()
        if isinstance(focused, QLineEdit):
            if self.is_edited:
                focused.end(False)
            else:
                focused.selectAll()
