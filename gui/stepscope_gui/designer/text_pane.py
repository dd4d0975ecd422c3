"""The design's file as text, which can be edited too. It is the way to mend what the canvas cannot draw."""

from PySide6.QtGui import QShowEvent, QTextCursor

from stepscope.errors import StepscopeError
from stepscope_gui.designer.designer import Designer
from stepscope_gui.designer.edit_debouncer import Typist
from stepscope_gui.panes.source.code_view import CodeView


class TextPane(CodeView):
    def __init__(self, designer: Designer) -> None:
        super().__init__()
        self.setAccessibleName("YAML")
        self.setUndoRedoEnabled(False)
        self._designer = designer
        self._typist = Typist(designer, self)
        self._series = object()
        self._is_filling = False
        self.installEventFilter(self._typist)
        self.document().contentsChange.connect(self._note_typing)
        designer.changed.connect(self._look)
        designer.selected.connect(self._follow_selection)
        designer.session.restyled.connect(self._look)

    def _text(self) -> str:
        return self.document().toRawText().replace("\u2029", "\n")

    def _note_typing(self, position: int, removed: int, added: int) -> None:
        if not self._is_filling:
            self._typist.note(self._commit)

    def _commit(self) -> None:
        try:
            self._designer.apply(lambda document: document.set_text(self._text()), self._series)
        except StepscopeError as error:
            self._designer.say(str(error), is_problem=True)

    def showEvent(self, event: QShowEvent) -> None:
        self._look()

    def _look(self) -> None:
        if not self.isVisible():
            return
        document = self._designer.document
        text = document.text if document else ""
        self.setReadOnly(document is None or document.can_recover)
        self.setPlaceholderText("" if document else "Only a design has YAML.")
        self._is_filling = True
        self.line = 0
        self.setExtraSelections([])
        self._highlighter.read(text, "yaml")
        if self._typist.is_committing or text == self._text():
            self._highlighter.rehighlight()
        else:
            position = self.textCursor().position()
            scrolled = self.verticalScrollBar().value()
            self.setPlainText(text)
            cursor = QTextCursor(self.document())
            cursor.setPosition(min(position, self.document().characterCount() - 1))
            self.setTextCursor(cursor)
            self.verticalScrollBar().setValue(scrolled)
            self._series = object()
        self._is_filling = False

    def _follow_selection(self) -> None:
        document = self._designer.document
        (ids, links) = self._designer.selection
        if document is not None and self.isVisible():
            lines = [document.design.executors[id].line for id in ids if id in document.design.executors]
            lines += [document.design.edges[arrow.edge].line for arrow in self._designer.arrows(links)]
            self.show_line(min(lines), "accent") if lines else self._look()

    def show_line(self, line: int, role: str = "failed") -> None:
        self._is_filling = True
        self._shown = ("", "")
        self.show_code(self._text(), "yaml", line, role)
        self._is_filling = False
