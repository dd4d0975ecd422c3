"""The workflow's breakpoints, and the way to add one of any kind."""

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QComboBox, QLineEdit

from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.breakpoints.parsing import KINDS, KINDS_WITHOUT_TEXT, parse_breakpoint, warning_about
from stepscope.debug.breakpoints.stopped_calls import NOT_ON_A_FLEET
from stepscope.debug.breakpoints.stopped_lines import NO_LINES_ON_A_FLEET, remark_on_line
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError
from stepscope_gui.panes.breakpoints.examples import example_of
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import PANE_MARGINS, Label, add_key, button, column, named, restyle, row
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import Cell, Row, Table

_KEYS = "Space switches it on or off, F2 edits it, Delete removes it."
_ADVICE = "No breakpoints yet. Add one above, click beside a line in Code, or select a node or an edge and press F9."


class BreakpointsPane(Pane):
    """The pane that lists the breakpoints, and adds, edits and removes them."""

    title = "Breakpoints"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.kind = named(QComboBox(), "Kind of breakpoint")
        for kind, (name, _) in KINDS.items():
            self.kind.addItem(name, kind)
        self.text = named(QLineEdit(), "Breakpoint")
        self.text.setFont(theme.font(mono=True))
        self.add_button = button("Add", self._add, primary=True)
        self.remark = Label("", "failed", wrap=True, scale=0.92)
        self.table = Table("Breakpoints", (2, 0, 0, 2))
        header = column(row(self.kind, self.text, self.add_button), self.remark, margins=PANE_MARGINS, gap=4)
        self.set_content(column(header, self.table, gap=2), self.text)
        self.kind.currentIndexChanged.connect(self._check)
        self.text.textChanged.connect(self._check)
        self.text.returnPressed.connect(self._add)
        self.table.clicked.connect(self._click)
        self.table.doubleClicked.connect(self._show_line)
        self.table.menu_for = lambda each: [
            ("Enable or disable", self._toggle),
            ("Edit", self._edit),
            ("Remove", self._remove),
            *([("Show in Code", self._show_line)] if each is not None and each.kind == "line" else []),
        ]
        add_key(self.table, "Space", self._toggle)
        add_key(self.table, "Delete", self._remove)
        add_key(self.table, "F2", self._edit)

    def depends_on(self, debugger: Debugger) -> object:
        return dict(debugger.breakpoints.enabled), dict(debugger.breakpoints.problems), debugger.topology

    def refresh(self, debugger: Debugger) -> str | None:
        rows = [
            Row(
                [
                    Cell("☑" if enabled else "☐", "failed" if enabled else "dim"),
                    Cell(f"Break {each}", "text" if enabled else "dim", True, names=(each.subject, each.target)),
                    Cell(debugger.breakpoints.problems.get(each, ""), "changed"),
                    Cell("✕", "dim"),
                ],
                each,
                hint=f"Break {each}\n{debugger.breakpoints.problems.get(each, '')}\n{_KEYS}",
            )
            for each, enabled in debugger.breakpoints.enabled.items()
        ]
        self.table.setColumnHidden(2, not debugger.breakpoints.problems)
        self.table.set_rows(rows or [Row([Cell(_ADVICE, "dim")], is_heading=True)])
        self._check()
        return None

    def _check(self) -> Breakpoint | None:
        """Explains what is wrong with the text as it is typed."""
        debugger = self.session.debugger
        kind = self.kind.currentData()
        text = self.text.text().strip()
        topology = debugger.topology if debugger else None
        checkpoint = debugger.history.checkpoint_data if debugger else None
        files = debugger.workflow.loaded.files if debugger and debugger.workflow.loaded else {}
        self.text.setPlaceholderText(example_of(kind, topology, checkpoint))
        self.text.setReadOnly(kind == "failure")
        breakpoint = None
        remark = ""
        if debugger is not None and (text or kind in KINDS_WITHOUT_TEXT):
            try:
                breakpoint = parse_breakpoint(kind, text, debugger.topology, files)
                remark = warning_about(breakpoint, debugger.history.checkpoint_data)
                if breakpoint.on_call is not None and debugger.workflow.fleet:
                    remark = NOT_ON_A_FLEET
                if breakpoint.kind == "line":
                    remark = (
                        NO_LINES_ON_A_FLEET
                        if debugger.workflow.fleet
                        else remark_on_line(breakpoint, text, debugger.workflow.loaded)
                    )
            except StepscopeError as error:
                remark = str(error)
        self.remark.show_text(remark)
        restyle(self.remark, "tone", "changed" if breakpoint else "failed")
        restyle(self.text, "wrong", bool(remark) and not breakpoint)
        self.add_button.setEnabled(breakpoint is not None)
        return breakpoint

    def _add(self) -> None:
        if breakpoint := self._check():
            self.session.do(lambda debugger: debugger.breakpoints.set(breakpoint))
            self.text.clear()

    def _click(self, index: QModelIndex) -> None:
        if index.column() == 0:
            self._toggle()
        elif index.column() == 3:
            self._remove()

    def _show_line(self) -> None:
        if (each := self.table.subject) and each.kind == "line":
            self.session.source_asked.emit(each.subject, each.line)

    def _toggle(self) -> None:
        if each := self.table.subject:
            self.session.do(lambda debugger: debugger.breakpoints.set(each, not debugger.breakpoints.enabled.get(each)))

    def _remove(self) -> None:
        if each := self.table.subject:
            self.session.do(lambda debugger: debugger.breakpoints.remove(each))

    def _edit(self) -> None:
        if each := self.table.subject:
            self._remove()
            self.kind.setCurrentIndex(self.kind.findData(each.kind))
            self.text.setText(each.as_typed)
            self.text.setFocus()
