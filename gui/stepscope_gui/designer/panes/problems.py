"""The list of what is wrong with the design."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget

from stepscope.design.model.design import Problem
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.widgets.basics import Label
from stepscope_gui.widgets.table import Cell, Row, Table

_WIDEST_LOCATION = 220


def _problem_row(problem: Problem, design_file: Path) -> Row:
    if problem.file == design_file:
        location = f"line {problem.line}"
    else:
        location = f"{problem.file.name}:{problem.line}"
    return Row([Cell("✕", "failed"), Cell(problem.message), Cell(location, "dim")], problem, hint=problem.message)


class ProblemsPane(QStackedWidget):
    """The pane that lists the design's problems, each with its line."""

    def __init__(self, designer: Designer) -> None:
        super().__init__()
        self._designer = designer
        self.table = Table("Problems", (1, 0, 8))
        self.placeholder = Label("", "dim", wrap=True)
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.addWidget(self.placeholder)
        self.addWidget(self.table)
        self.setFocusProxy(self.table)
        designer.changed.connect(self._refresh)

    def _refresh(self) -> None:
        document = self._designer.document
        rows = []
        if document is not None:
            rows = [_problem_row(problem, document.path) for problem in document.problems]
        self.table.set_rows(rows)
        widths = (self.fontMetrics().horizontalAdvance(row.cells[2].text) for row in rows)
        self.table.setColumnWidth(2, min(max(widths, default=0) + 16, _WIDEST_LOCATION))
        if document:
            self.placeholder.setText("No problems. Run (F5) tries it.")
        else:
            self.placeholder.setText("Only designs are checked here.")
        self.setCurrentIndex(1 if rows else 0)
