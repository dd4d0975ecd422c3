"""The list of what is wrong with the design."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget

from stepscope_gui.designer.designer import Designer
from stepscope_gui.widgets.basics import Label
from stepscope_gui.widgets.table import Cell, Row, Table

_WIDEST_PLACE = 220


class ProblemsPane(QStackedWidget):
    def __init__(self, designer: Designer) -> None:
        super().__init__()
        self._designer = designer
        self.table = Table("Problems", (1, 0, 8))
        self.placeholder = Label("", "dim", wrap=True)
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.addWidget(self.placeholder)
        self.addWidget(self.table)
        self.setFocusProxy(self.table)
        designer.changed.connect(self._look)

    def _look(self) -> None:
        document = self._designer.document
        rows = [
            Row(
                [
                    Cell("✕", "failed"),
                    Cell(problem.message),
                    Cell(
                        f"{'line ' if problem.file == document.path else problem.file.name + ':'}{problem.line}", "dim"
                    ),
                ],
                problem,
                hint=problem.message,
            )
            for problem in (document.problems if document else ())
            if document
        ]
        self.table.set_rows(rows)
        places = (self.fontMetrics().horizontalAdvance(row.cells[2].text) for row in rows)
        self.table.setColumnWidth(2, min(max(places, default=0) + 16, _WIDEST_PLACE))
        self.placeholder.setText("No problems. Run (F5) tries it." if document else "Only designs are checked here.")
        self.setCurrentIndex(1 if rows else 0)
