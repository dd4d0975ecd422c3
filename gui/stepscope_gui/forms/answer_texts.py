"""The fields for the texts of an answer: a line, a remark, or a long text with its preview and changes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut, QTextCursor
from PySide6.QtWidgets import QPushButton, QSizePolicy, QStackedLayout, QWidget

from stepscope.debug.review.offers import Offer, is_long, is_long_by_schema, is_remark
from stepscope.debug.text_changes import kept_length
from stepscope.values.display import shorten
from stepscope.values.schemas import Schema
from stepscope_gui.forms.fields import FieldError, JsonField, TextField
from stepscope_gui.forms.text_boxes import AnswerBox, LongTextBox, TextBox
from stepscope_gui.widgets.basics import (
    STRETCH,
    ElidedLabel,
    Label,
    boxed,
    button,
    column,
    is_enter,
    menu_text,
    restyle,
    row,
)
from stepscope_gui.widgets.changes_view import ChangesView
from stepscope_gui.widgets.reading_view import ReadingView
from stepscope_gui.widgets.status_pill import StatusPill

_KEYS_HINT = "Enter begins a new line, Ctrl+Enter sends"

_OFFER_KEY = "Alt+U"
_PAGES = {"Edit": "Alt+1", "Preview": "Alt+2", "Changes": "Alt+3"}
_EDIT, _PREVIEW, _CHANGES = range(3)
_REMARK_LINES = 4
_FEWEST_LINES = 13
_USUAL_LINES = 16
_OFFER_LINES = 7
_LONGEST_SOURCE = 20


def answer_text_field(name: str, schema: Schema, offer: Offer, *, is_nullable: bool = False) -> "AnswerTextField":
    """The kind of field that suits the text."""
    offer = offer.for_text()
    is_a_remark = is_remark(f"{offer.source} {name}")
    if is_long(offer.text) or is_long(schema.get("default")) or (is_long_by_schema(schema) and not is_a_remark):
        return LongTextField(name, schema, offer, is_nullable=is_nullable)
    return ShortTextField(name, schema, offer, _REMARK_LINES if is_a_remark else 1, is_nullable=is_nullable)


class AnswerTextField(TextField):
    """The base of an answer's text fields. It offers the request's text, and gives null for nothing if it may."""

    def __init__(self, name: str, schema: Schema, offer: Offer, editor: TextBox, *, is_nullable: bool) -> None:
        super().__init__(name, schema, editor)
        self.offer = offer
        self._blank: str | None = None if is_nullable else ""
        self._is_nullable = is_nullable
        self._needs_text = False
        source = shorten(offer.source.replace("_", " "), _LONGEST_SOURCE) or "text"
        self._offer_name = f"request's {source}"
        hint = f"It replaces what is here, and Ctrl+Z undoes that ({_OFFER_KEY})"
        self.offer_button = _keyless(button(menu_text(f"Use the {self._offer_name}"), self.use_offer, hint=hint))
        self._commands: dict[str, Callable[[], None]] = {_OFFER_KEY: self.use_offer} if offer.request_text else {}
        self._offer_key = Label(_native(_OFFER_KEY), "dim", scale=0.9)
        editor.installEventFilter(self)

    @property
    def can_offer(self) -> bool:
        return self.offer.request_text not in ("", self.editor.exact_text())

    @property
    def offer_advice(self) -> str:
        return f"Use the {self._offer_name} ({_native(_OFFER_KEY)})"

    def use_offer(self) -> None:
        if self.can_offer:
            self.editor.replace_text(self.offer.request_text)
            self.setFocus()

    def value(self) -> Any:
        text = self.editor.exact_text()
        if not text and (self._needs_text or (self._blank == "" and self._schema.get("minLength"))):
            raise FieldError(self, "enter a text.")
        return text or self._blank

    def clear_preselection(self) -> None:
        """Where "approve" was cleared, an empty text could be taken for the same."""
        had_text = not self.is_blank()
        super().clear_preselection()
        if had_text and self.is_blank() and not is_remark(self.name):
            self._needs_text = True

    def is_blank(self) -> bool:
        return super().is_blank() and not self._needs_text

    def set_value(self, data: Any) -> None:
        self._blank = None if self._is_nullable and data != "" else ""
        super().set_value(data)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The keys are taken before the window's own shortcuts can have them."""
        if not isinstance(event, QKeyEvent) or event.type() == QEvent.Type.KeyRelease:
            return False
        command = self._commands.get(QKeySequence(event.keyCombination()).toString())
        if command is None:
            return False
        event.accept()
        if event.type() == QEvent.Type.KeyPress:
            command()
        return True


class ShortTextField(AnswerTextField):
    """A field for a line or a remark. Once Enter no longer sends from it, it says so."""

    def __init__(self, name: str, schema: Schema, offer: Offer, lines: int, *, is_nullable: bool) -> None:
        self._box = AnswerBox(lines)
        super().__init__(name, schema, offer, self._box, is_nullable=is_nullable)
        self.keys = _keys_label()
        self.offer_button.setProperty("link", "plain")
        self._offering = boxed(row(self.offer_button, self._offer_key, STRETCH))
        self.parts.addWidget(self._offering)
        self.parts.addWidget(self.keys)
        self.parts.setSpacing(3)
        self.edited.connect(self._update)
        self._update()

    def _update(self) -> None:
        self._offering.setVisible(self.can_offer)
        self.keys.setVisible(self._box.takes_enter)

    def use_offer(self) -> None:
        super().use_offer()
        self.editor.moveCursor(QTextCursor.MoveOperation.End)

    def set_value(self, data: Any) -> None:
        super().set_value(data)
        self.editor.moveCursor(QTextCursor.MoveOperation.End)


class AnswerJsonField(JsonField):
    """A field for JSON in an answer. Like a text, it is not sent by Enter once it has several lines."""

    def __init__(self, name: str, schema: Schema, *, takes_text: bool) -> None:
        self._box = AnswerBox()
        super().__init__(name, takes_text=takes_text, schema=schema, editor=self._box)
        self.keys = _keys_label()
        self.keys.hide()
        self.parts.addWidget(self.keys)
        self.parts.setSpacing(3)
        self.edited.connect(lambda: self.keys.setVisible(self._box.takes_enter))

    def fill_room(self) -> None:
        """Take the height that there is, instead of that of the text."""
        self._box.stop_growing()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)


class LongTextField(AnswerTextField):
    """A field for a long text, with its own heading and three pages: Edit, Preview and Changes.

    Until a text that the request offers is used, that is shown above the editor.
    """

    def __init__(self, name: str, schema: Schema, offer: Offer, *, is_nullable: bool) -> None:
        super().__init__(name, schema, offer, LongTextBox(), is_nullable=is_nullable)
        default = schema.get("default")
        self._first_text = offer.prefilled_text or (default if isinstance(default, str) else "")
        self._original = offer.text or self._first_text
        self._is_offer_used = False
        self._shows_offer = bool(offer.request_text) and not self._first_text
        self._extra_lines = _OFFER_LINES if self._shows_offer else 0
        if self._shows_offer:
            self.editor.setPlaceholderText(f"Type here, or start from the {self._offer_name}")
        self.title = ElidedLabel(name, bold=True)
        self.description = Label("", "dim", wrap=True, scale=0.92)
        self.badge = StatusPill()
        self.badge.show_status("edited", "changed")
        self.preview = ReadingView(f"Preview of {name}")
        self.changes = ChangesView(f"Changes to {name}")
        self.offered = ReadingView(f"The {self._offer_name}")
        self.keys = ElidedLabel("", "dim", scale=0.9)
        self._pages = QStackedLayout()
        self._switches: list[QPushButton] = []
        self._offering = row(self._offer_key, self.offer_button)
        self._footer = row(self.keys)
        self._offer_heading = row(ElidedLabel(f"The {self._offer_name}", "dim"), STRETCH)
        self._offer_part = boxed(column(self._offer_heading, self.offered))
        self._lay_out()
        self.edited.connect(self._on_edit)
        self._show_offer()
        self.show_page(_EDIT)
        self.badge.hide()

    def _lay_out(self) -> None:
        self.parts.removeWidget(self.editor)
        for index, (page, (name, key)) in enumerate(zip(self._views, _PAGES.items(), strict=True)):
            self._commands[key] = partial(self._turn_to, index)
            self._switches.append(_keyless(button(name, self._commands[key], hint=f"{name} ({_native(key)})")))
            self._pages.addWidget(page)
        for view in (self.preview, self.changes, self.offered):
            view.installEventFilter(self)
        self.offered.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.description.hide()
        self._footer.setStretch(0, 1)
        self._offering_part = boxed(self._offering)
        heading = row(self.title, self.badge, STRETCH, row(*self._switches, gap=2), gap=8)
        self.parts.addWidget(self._offer_part, 2)
        self.parts.addLayout(heading)
        self.parts.addWidget(self.description)
        self.parts.addLayout(self._pages, 1)
        self.parts.addLayout(self._footer)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    @property
    def _views(self) -> tuple[QWidget, ...]:
        return self.editor, self.preview, self.changes

    def set_heading(self, title: str, description: str) -> None:
        self.title.setText(title)
        self.description.show_text(description)

    def sizeHint(self) -> QSize:
        return QSize(
            self.minimumSizeHint().width(), (_USUAL_LINES + self._extra_lines) * self.fontMetrics().lineSpacing()
        )

    def minimumSizeHint(self) -> QSize:
        """The same whatever it holds."""
        height = (_FEWEST_LINES + self._extra_lines) * self.fontMetrics().lineSpacing()
        return super().minimumSizeHint().expandedTo(QSize(0, height))

    def take_keys_of_window(self) -> None:
        """For the main text of an answer, whose keys are to work wherever the focus is."""
        for key, command in self._commands.items():
            QShortcut(QKeySequence(key), self, command)

    @property
    def shown_texts(self) -> list[str]:
        """Those that it lets a person read before anything is done."""
        return [self._first_text or self.offer.request_text]

    def use_offer(self) -> None:
        """In the editor, where it can be undone."""
        if self.can_offer:
            self.show_page(_EDIT)
        super().use_offer()

    def _turn_to(self, index: int) -> None:
        self.show_page(index)
        self.setFocus()

    def show_page(self, index: int) -> None:
        self._pages.setCurrentIndex(index)
        self.setFocusProxy(self._views[index])
        for number, switch in enumerate(self._switches):
            restyle(switch, "segment", "current" if number == index else "other")
        self._fill_page()

    def _fill_page(self) -> None:
        """Only the page in view, so that typing costs nothing for the others."""
        index = self._pages.currentIndex()
        hint = _KEYS_HINT if index == _EDIT else "Enter edits, Ctrl+Enter sends"
        if index == _PREVIEW:
            self.preview.show_text(self.editor.exact_text())
        elif index == _CHANGES:
            self.changes.show_changes(self._original, self.editor.exact_text())
            if self.changes.count:
                hint = f"{self.changes.summary} · ] goes to the next, Ctrl+Enter sends"
        self.keys.setText(hint)

    def _on_edit(self) -> None:
        text = self.editor.exact_text()
        self.badge.setVisible(bool(self._original) and text not in (self._original, self._first_text))
        if text in ("", self.offer.request_text):
            self._is_offer_used = bool(text)
        self._show_offer()
        self._fill_page()

    def _show_offer(self) -> None:
        is_to_be_read = self._shows_offer and not self._is_offer_used
        if is_to_be_read:
            self.offered.show_text(self.offer.request_text)
        place = self._offer_heading if is_to_be_read else self._footer
        if place.indexOf(self._offering_part) < 0:
            place.addWidget(self._offering_part)
            restyle(self.offer_button, "link", None if is_to_be_read else "plain")
            restyle(self.offer_button, "primary", is_to_be_read)
        self._offer_part.setVisible(is_to_be_read)
        self._offering_part.setVisible(self.can_offer)

    def set_value(self, data: Any) -> None:
        super().set_value(data)
        self._note_whether_offer_is_used()

    def restore_draft(self, data: Any) -> None:
        super().restore_draft(data)
        self._note_whether_offer_is_used()

    def _note_whether_offer_is_used(self) -> None:
        """A text that keeps half of the request's began as that."""
        offered = self.offer.request_text
        if self._shows_offer:
            self._is_offer_used = 2 * kept_length(offered, self.editor.exact_text()) >= len(offered)
            self._show_offer()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter in a page that is only read goes to the editor. It must not send either."""
        if is_enter(event) and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._turn_to(_EDIT)
        else:
            super().keyPressEvent(event)


def _keys_label() -> Label:
    return Label(_KEYS_HINT, "dim", wrap=True, scale=0.9)


def _keyless(made: QPushButton) -> QPushButton:
    """A button that has a key of its own, and that Tab passes on its way to the next field."""
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return made


def _native(key: str) -> str:
    return QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText)
