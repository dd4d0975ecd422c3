"""The field for a password or a key."""

from typing import Any

from PySide6.QtWidgets import QLineEdit

from stepscope.values.secrets import PLACEHOLDER
from stepscope_gui.forms.fields import Field
from stepscope_gui.widgets import theme


class SecretField(Field):
    """A field for text that shows dots until its button is clicked. A placeholder such as ${NAME} is no secret."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.editor = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
        self.reveal = self.editor.addAction(theme.icon("eye", "dim"), QLineEdit.ActionPosition.TrailingPosition)
        self.reveal.setToolTip("Show or hide the text")
        self.reveal.setCheckable(True)
        self.reveal.toggled.connect(self._show_or_hide)
        self.editor.textChanged.connect(self._show_or_hide)
        self.editor.textChanged.connect(lambda: self.edited.emit())
        self.set_editor(self.editor)

    def _show_or_hide(self) -> None:
        if self.reveal.isChecked() or PLACEHOLDER.fullmatch(self.editor.text()):
            self.editor.setEchoMode(QLineEdit.EchoMode.Normal)
        else:
            self.editor.setEchoMode(QLineEdit.EchoMode.Password)

    def value(self) -> Any:
        return self.editor.text()

    def set_value(self, data: Any) -> None:
        self.editor.setText(str(data))

    def is_blank(self) -> bool:
        return not self.editor.text()
