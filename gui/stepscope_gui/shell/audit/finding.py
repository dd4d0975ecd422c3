"""One finding of an audit, with the ways from it to its step and its code."""

import os

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.history.findings import Finding
from stepscope.values.display import shorten
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, button, column, row

_VALUES = ("Path", "Recorded", "Replayed")
_LONGEST_WORD = 60


def _breakable(text: str) -> str:
    """A label wraps only between words, and a value may have none."""
    words = (
        "\u200b".join(word[at : at + _LONGEST_WORD] for at in range(0, len(word), _LONGEST_WORD))
        for word in shorten(text, 3000).split(" ")
    )
    return " ".join(words)


class FindingCard(QWidget):
    """A card that shows one finding of an audit, with buttons that lead to its step and its code."""

    def __init__(self, session: Session, finding: Finding) -> None:
        super().__init__()
        self.finding = finding
        self._session = session
        grid = QGridLayout()
        grid.setColumnStretch(1, 1)
        grid.setHorizontalSpacing(14)
        for number, (name, text) in enumerate(each for each in finding.facts(240) if each[0] != "Code"):
            value = Label(_breakable(text), wrap=True)
            value.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            if name in _VALUES:
                value.setFont(theme.font(mono=True))
            grid.addWidget(Label(name, "dim"), number, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(value, number, 1, Qt.AlignmentFlag.AlignTop)
        self.go = button(f"Go to step {finding.step}", lambda: session.do(self._go), primary=True)
        ways = row(self.go)
        if finding.file:
            hint = f"{os.path.basename(finding.file)}, line {finding.line}"
            ways.addWidget(button("Show source", lambda: session.do(self._show_source), hint=hint))
        heading = Label(_breakable(finding.summary), bold=True, wrap=True)
        self.setLayout(column(heading, grid, row(ways, STRETCH), margins=(16, 10, 12, 12), gap=10))

    def _go(self, debugger: Debugger) -> None:
        run = self.finding.run
        tree = debugger.history.catalog.tree(run)
        selection = Selection.at(debugger.history.catalog, self.finding.checkpoint, [tree.current_segment(run)])
        debugger.history.select_branch(selection.segment, selection.checkpoint)
        self._session.pick_executor(self.finding.executor)

    def _show_source(self, debugger: Debugger) -> None:
        self._go(debugger)
        self._session.source_asked.emit(self.finding.file, self.finding.line)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), theme.tint("failed", 0.08))
        painter.fillRect(0, 0, 3, self.height(), theme.colour("failed"))
