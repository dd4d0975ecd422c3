"""The fields in which a model's request is edited: by its parts, or as JSON."""

import json
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QScrollArea, QStackedWidget, QVBoxLayout, QWidget

from stepscope.debug.calls.request_draft import RequestDraft
from stepscope.errors import ValueRefused
from stepscope.runtime.calls.apis.base import PromptMessage
from stepscope.values.changes import RawPath
from stepscope.values.display import counted, shorten
from stepscope_gui.forms.text_boxes import GrowingText, Paragraphs
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, boxed, button, column, named, restyle, row

_MESSAGES_AT_ONCE = 20
_LONGEST_FIXED_TEXT = 600


def tool_request_lines(message: PromptMessage) -> list[str]:
    return [f"{each.name}({json.dumps(each.arguments, ensure_ascii=False)})" for each in message.tool_requests]


class RequestEditor(QWidget):
    """The editor of a RequestDraft. Texts go into the draft as they are typed, and the rest with `apply`."""

    refused = Signal(str)
    """With why the other view cannot be shown, or with no text once it is."""

    def __init__(self, draft: RequestDraft) -> None:
        super().__init__()
        self.draft = draft
        self.model = named(QLineEdit(), "Model")
        self.options = named(Paragraphs(), "Options")
        self.json = named(QPlainTextEdit(tabChangesFocus=True), "Request as JSON")
        for editor in (self.options, self.json):
            editor.setFont(theme.font(mono=True))
        self.options.setPlaceholderText('As in {"temperature": 0}')
        self.texts: list[GrowingText] = []
        """Those of the instructions and messages that are shown, in order."""
        self._shown_messages = _MESSAGES_AT_ONCE
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        fields = column(_heading("Model"), self.model, self._scroller, _heading("Options"), self.options)
        self._pages = QStackedWidget()
        self._pages.addWidget(boxed(fields))
        self._pages.addWidget(self.json)
        self.switches = [
            button("Readable", partial(self._switch_to, 0)),
            button("JSON", partial(self._switch_to, 1), hint="The whole request: add messages, or edit tools"),
        ]
        self.setLayout(column(row(Label("Request", bold=True), STRETCH, *self.switches, gap=2), self._pages))
        self._show(0)

    def apply(self) -> None:
        """Raises ValueRefused."""
        if self._pages.currentWidget() is self.json:
            self.draft.set_json(self.json.document().toRawText().replace("\u2029", "\n"))
        else:
            self.draft.set_model(self.model.text())
            self.draft.set_options(self.options.exact_text().strip())

    def start_over(self, draft: RequestDraft) -> None:
        self.draft = draft
        self._show(self._pages.currentIndex())

    def _switch_to(self, page: int) -> None:
        try:
            self.apply()
        except ValueRefused as error:
            self.refused.emit(str(error))
        else:
            self.refused.emit("")
            self._show(page)

    def _show(self, page: int) -> None:
        self._pages.setCurrentIndex(page)
        for index, switch in enumerate(self.switches):
            restyle(switch, "segment", "current" if index == page else "other")
        if self._pages.currentWidget() is self.json:
            self.json.setPlainText(json.dumps(self.draft.request, ensure_ascii=False, indent=2))
            return
        self.model.setText(self.draft.model)
        options = self.draft.options
        self.options.setPlainText(json.dumps(options, ensure_ascii=False) if options else "")
        self._show_messages()

    def _show_messages(self) -> None:
        prompt = self.draft.prompt
        self.texts = []
        layout = column(margins=(0, 0, 4, 0), gap=4)
        for message in prompt.instructions:
            self._add_message(layout, message, "Instructions")
        hidden = max(len(prompt.messages) - self._shown_messages, 0)
        if hidden:
            layout.addWidget(button(f"Show earlier messages ({counted(hidden, 'message')} more)", self._show_more))
        for number, message in enumerate(prompt.messages[hidden:], hidden + 1):
            self._add_message(layout, message, f"{number} · {message.role.capitalize()}")
        layout.addStretch(1)
        if (old := self._scroller.takeWidget()) is not None:
            old.deleteLater()  # its button may be the one that was just pressed
        self._scroller.setWidget(boxed(layout))

    def _show_more(self) -> None:
        self._shown_messages *= 3
        self._show_messages()

    def _add_message(self, layout: QVBoxLayout, message: PromptMessage, title: str) -> None:
        layout.addWidget(_heading(title))
        if message.text_path is not None and (message.text or not message.tool_requests):
            layout.addWidget(self._text_box(message.text, message.text_path, title))
        elif message.text:
            layout.addWidget(Label(shorten(message.text, _LONGEST_FIXED_TEXT), wrap=True))
            layout.addWidget(Label("This is not one text. Edit it in the JSON.", "dim", wrap=True))
        for line in tool_request_lines(message):
            label = Label(shorten(line, _LONGEST_FIXED_TEXT), wrap=True)
            label.setFont(theme.font(mono=True))
            layout.addWidget(label)

    def _text_box(self, text: str, path: RawPath, title: str) -> GrowingText:
        box = named(Paragraphs(), title)
        box.setPlainText(text)

        def put_in_draft() -> None:
            # Qt changes some line breaks, which must not count as an edit.
            self.draft.set_text(path, text if box.exact_text() == shown else box.exact_text())

        shown = box.exact_text()
        box.textChanged.connect(put_in_draft)
        self.texts.append(box)
        return box


def _heading(text: str) -> Label:
    label = Label(text, "dim", bold=True, scale=0.9)
    label.setContentsMargins(0, 6, 0, 0)
    return label
