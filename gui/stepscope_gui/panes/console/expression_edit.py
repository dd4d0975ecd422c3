"""The field in which an expression is typed, with completion."""

from collections.abc import Awaitable, Callable
from itertools import takewhile

from PySide6.QtCore import QEvent, QRect, QStringListModel, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCompleter, QLineEdit, QListView

from stepscope.debug.evaluation.completion import Completions
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import named

Completer = Callable[[str, int], Awaitable[Completions]]
"""Takes the text, and the cursor's position in it."""

_NARROWEST_LIST = 180
_OPENERS = "._\"'"


class ExpressionEdit(QLineEdit):
    """A line for an expression. Completions are offered as one types, Tab takes one, and Enter submits the text."""

    submitted = Signal(str)
    cancelled = Signal()
    """Esc was pressed while no completions showed."""
    arrow_pressed = Signal(int)
    """Likewise Up, with -1, or Down, with 1."""

    def __init__(self, session: Session, name: str, complete: Completer) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFont(theme.font(mono=True))
        self._session = session
        self._complete = complete
        self._offered = Completions()
        self._choices = QStringListModel(self)
        self._completer = QCompleter(self._choices, self)
        self._completer.setWidget(self)
        self._completer.activated.connect(self._insert)
        self.choice_list = named(QListView(uniformItemSizes=True), "Completions")
        self._completer.setPopup(self.choice_list)
        self.textEdited.connect(self._offer_as_typed)

    @property
    def choices(self) -> tuple[str, ...]:
        """Those that show."""
        return self._offered.choices if self.choice_list.isVisible() else ()

    @property
    def _position(self) -> int:
        """The cursor's. Qt counts in UTF-16, where an emoji takes two."""
        before = self.text().encode("utf-16-le", "surrogatepass")[: 2 * self.cursorPosition()]
        return len(before.decode("utf-16-le", "surrogatepass"))

    def _offer_as_typed(self) -> None:
        last = self.text()[: self._position][-1:]
        if last and (last.isalnum() or last in _OPENERS):
            self._session.spawn(self._offer(self.text(), self._position, takes_common_part=False))
        else:
            self.choice_list.hide()

    async def _offer(self, text: str, position: int, *, takes_common_part: bool) -> None:
        offered = await self._complete(text, position)
        if (text, position) != (self.text(), self._position) or not self.isVisible():
            return
        self._offered = offered
        typed = text[offered.start : position]
        if takes_common_part and len(common := _common_beginning(offered.choices)) > len(typed):
            self._insert(common)
            typed = common
        if offered.choices in ((), (typed,)):
            self.choice_list.hide()
        else:
            self._show_choices()

    def _show_choices(self) -> None:
        self._choices.setStringList(list(self._offered.choices))
        self.choice_list.setFont(self.font())
        longest = max(map(self.fontMetrics().horizontalAdvance, self._offered.choices))
        self._completer.complete(QRect(self.cursorRect().left(), 0, max(_NARROWEST_LIST, longest + 32), self.height()))

    def _insert(self, choice: str) -> None:
        text = self.text()
        before = text[: self._offered.start] + choice
        self.choice_list.hide()
        self.setText(before + text[self._position :])
        self.setCursorPosition(len(before.encode("utf-16-le", "surrogatepass")) // 2)

    @property
    def _highlighted(self) -> str:
        chosen = self.choice_list.selectionModel().selectedIndexes()
        return str(chosen[0].data()) if chosen and self.choices else ""

    def event(self, event: QEvent) -> bool:
        # Tab moves the focus before `keyPressEvent` sees it, and the list of completions passes its keys on to here.
        if event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent) and self._take_key(event):
            event.accept()
            return True
        is_escape = isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape
        if event.type() == QEvent.Type.ShortcutOverride and is_escape and self.text():
            event.accept()  # or the window's own shortcut would take it
            return True
        return super().event(event)

    def _take_key(self, event: QKeyEvent) -> bool:
        match event.key():
            case Qt.Key.Key_Tab if self.choices:
                self._insert(self._highlighted or self.choices[0])
            case Qt.Key.Key_Tab if self.text():
                self._session.spawn(self._offer(self.text(), self._position, takes_common_part=True))
            case Qt.Key.Key_Return | Qt.Key.Key_Enter if self._highlighted:
                self._insert(self._highlighted)
            case Qt.Key.Key_Return | Qt.Key.Key_Enter:
                self.choice_list.hide()
                if self.text().strip():
                    self.submitted.emit(self.text().strip())
            case Qt.Key.Key_Escape if self.choices:
                self.choice_list.hide()
            case Qt.Key.Key_Escape:
                self.cancelled.emit()
            case Qt.Key.Key_Up | Qt.Key.Key_Down if not self.choices:
                self.arrow_pressed.emit(-1 if event.key() == Qt.Key.Key_Up else 1)
            case _:
                return False
        return True


def _common_beginning(texts: tuple[str, ...]) -> str:
    alike = takewhile(lambda characters: len(set(characters)) == 1, zip(*texts, strict=False))
    return "".join(characters[0] for characters in alike)
