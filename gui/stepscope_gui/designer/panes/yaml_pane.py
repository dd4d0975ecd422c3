"""The design's file as text, which can be edited too. It is the way to fix what the canvas cannot draw."""

from PySide6.QtGui import QShowEvent, QTextCursor

from stepscope.errors import StepscopeError
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.designer.state.edit_debouncer import EditDebouncer
from stepscope_gui.widgets.code_view import CodeView


class YamlPane(CodeView):
    """The pane that shows and edits the design's YAML."""

    def __init__(self, designer: Designer) -> None:
        super().__init__()
        self.setAccessibleName("YAML")
        self.setUndoRedoEnabled(False)
        self._designer = designer
        self._debouncer = EditDebouncer(designer, self)
        self._merge_key = object()
        self._is_filling = False
        self.installEventFilter(self._debouncer)
        self.document().contentsChange.connect(self._on_typing)
        designer.changed.connect(self._refresh)
        designer.selected.connect(self._follow_selection)
        designer.session.restyled.connect(self._refresh)

    def _text(self) -> str:
        return self.document().toRawText().replace("\u2029", "\n")

    def _on_typing(self, position: int, removed: int, added: int) -> None:
        if not self._is_filling:
            self._debouncer.schedule(self._commit)

    def _commit(self) -> None:
        try:
            self._designer.apply(lambda document: document.set_text(self._text()), self._merge_key)
        except StepscopeError as error:
            self._designer.show_notice(str(error), is_problem=True)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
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
        if self._debouncer.is_committing or text == self._text():
            self._highlighter.rehighlight()
        else:
            position = self.textCursor().position()
            scrolled = self.verticalScrollBar().value()
            self.setPlainText(text)
            cursor = QTextCursor(self.document())
            cursor.setPosition(min(position, self.document().characterCount() - 1))
            self.setTextCursor(cursor)
            self.verticalScrollBar().setValue(scrolled)
            self._merge_key = object()
        self._is_filling = False

    def _follow_selection(self) -> None:
        document = self._designer.document
        ids, links = self._designer.selection
        if document is not None and self.isVisible():
            lines = [document.design.executors[id].line for id in ids if id in document.design.executors]
            lines += [document.design.edges[connection.edge].line for connection in self._designer.connections(links)]
            if lines:
                self.show_line(min(lines), "accent")
            else:
                self._refresh()

    def show_line(self, line: int, role: str = "failed") -> None:
        self._is_filling = True
        self._shown = ("", "")
        self.show_code(self._text(), "yaml", line, role)
        self._is_filling = False
