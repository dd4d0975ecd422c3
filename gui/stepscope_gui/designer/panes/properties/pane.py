"""Shows the sheet that goes with the selection."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QPushButton, QScrollArea

from stepscope.debug.control.matching import workflow_title
from stepscope.values.display import counted
from stepscope_gui.designer.panes.properties.executor_sheet import ExecutorSheet
from stepscope_gui.designer.panes.properties.fields import FormulaField
from stepscope_gui.designer.panes.properties.sheet import PropertySheet
from stepscope_gui.designer.panes.properties.sheets import edge_sheet, read_only_sheet, workflow_sheet
from stepscope_gui.designer.state.decorations import link_problems, node_problems
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.designer.state.edit_debouncer import EditDebouncer
from stepscope_gui.forms.fields import TextField
from stepscope_gui.widgets.basics import is_enter


class PropertiesPane(QScrollArea):
    """The pane that shows the property sheet of what is selected."""

    left = Signal()
    """The keyboard should go back to the canvas."""

    def __init__(self, designer: Designer) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Properties")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(280)
        self._designer = designer
        self._debouncer = EditDebouncer(designer, self)
        self.sheet = self._make_sheet()
        self.setWidget(self.sheet)
        designer.changed.connect(self._follow_change)
        designer.selected.connect(self._rebuild)
        designer.session.restyled.connect(self._rebuild)

    def _follow_change(self) -> None:
        is_stale = "Use" in self.sheet.fields  # a corrected `use` brings other fields
        if self._debouncer.is_committing and not is_stale:
            self._show_problems()
        else:
            self._rebuild()

    def _make_sheet(self) -> PropertySheet:
        designer = self._designer
        debouncer = self._debouncer
        document = designer.document
        ids, links = designer.selection
        if len(ids) + len(links) > 1:
            parts = [counted(len(each), noun) for each, noun in ((ids, "executor"), (links, "edge")) if each]
            advice = ""
            if designer.can_edit:
                advice = "Drag to move them together. The Edit menu copies and deletes them."
            return PropertySheet(designer, debouncer, " and ".join(parts), advice)
        if document is not None and designer.can_edit:
            if ids:
                return ExecutorSheet(designer, debouncer, document, ids[0])
            if links:
                return edge_sheet(designer, debouncer, document, links[0])
            return workflow_sheet(designer, debouncer, document.design)
        if ids and (node := designer.topology.node(ids[0])):
            return read_only_sheet(designer, debouncer, node)
        if links:
            edges = (edge for edge in designer.topology.edges if (edge.source, edge.target) == links[0])
            return PropertySheet(
                designer, debouncer, " → ".join(links[0]), "\n".join(f"{e.kind} {e.label}" for e in edges)
            )
        selection = designer.session.selection
        stored_target = selection.run.record.target if selection else None
        title = workflow_title(designer.topology, designer.session.target or stored_target)
        return PropertySheet(designer, debouncer, title, "Select a node to see what it takes and sends.")

    def _rebuild(self) -> None:
        self._debouncer.commit()
        if self.sheet.isAncestorOf(self.window().focusWidget()):
            self.left.emit()
        old = self.takeWidget()
        self.sheet = self._make_sheet()
        old.setParent(self)  # one of its fields may be the sender, so it must outlive this call
        old.hide()
        old.deleteLater()
        self.setWidget(self.sheet)
        self.setFocusProxy(self.sheet.first or self.sheet)
        self._show_problems()

    def _show_problems(self) -> None:
        document = self._designer.document
        ids, links = self._designer.selection
        found: list[str] = []
        if document is not None and len(ids) + len(links) == 1:
            if ids:
                found = node_problems(document).get(ids[0], [])
            else:
                found = link_problems(document).get(links[0], [])
        shown = [text for field in self.sheet.findChildren(FormulaField) if (text := field.fault.text())]
        self.sheet.problems.show_text("\n\n".join(each for each in found if not any(map(each.endswith, shown))))

    def focus_on(self, name: str = "") -> None:
        """Focuses a field by its name, or else the most useful one."""
        if field := self.sheet.fields.get(name, self.sheet.first):
            field.setFocus(Qt.FocusReason.TabFocusReason)
            if isinstance(field, TextField):
                field.editor.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        focused = self.focusWidget()
        if is_enter(event) and isinstance(focused, QPushButton):
            focused.click()
        elif is_enter(event) or event.key() == Qt.Key.Key_Escape:
            self._debouncer.commit()
            self.left.emit()
        else:
            super().keyPressEvent(event)
