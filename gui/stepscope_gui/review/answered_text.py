"""Shows a long text of an answer that was sent."""

from functools import partial

from PySide6.QtWidgets import QStackedWidget, QWidget

from stepscope.debug.review.answer_reading import AnsweredText
from stepscope_gui.widgets.basics import STRETCH, Label, button, column, restyle, row
from stepscope_gui.widgets.changes_view import ChangesView
from stepscope_gui.widgets.reading_view import ReadingView

_FEWEST_LINES = 12


class AnsweredTextView(QWidget):
    """A long text at reading size. If it is an edit of what was offered, it begins with the changes."""

    def __init__(self, answered: AnsweredText) -> None:
        super().__init__()
        self.preview = ReadingView(answered.label)
        self.preview.show_text(answered.text)
        self.changes: ChangesView | None = None
        self._pages = QStackedWidget()
        self._pages.addWidget(self.preview)
        self._pages.setMinimumHeight(_FEWEST_LINES * self.fontMetrics().lineSpacing())
        self.remark = Label("as it was offered" if answered.offered else "as it was answered", "dim")
        heading = row(Label(answered.label, bold=True), self.remark, STRETCH, gap=8)
        self.setLayout(column(heading, self._pages))
        if answered.offered and answered.offered != answered.text:
            self.changes = ChangesView()
            self.changes.show_changes(answered.offered, answered.text)
            self._pages.addWidget(self.changes)
            self.remark.setText(f"{self.changes.summary} to what was offered")
            names = ("Preview", "Changes")
            self._switches = [button(name, partial(self._show_page, index)) for index, name in enumerate(names)]
            heading.addLayout(row(*self._switches, gap=2))
            self._show_page(1)

    def _show_page(self, shown: int) -> None:
        self._pages.setCurrentIndex(shown)
        for index, switch in enumerate(self._switches):
            restyle(switch, "segment", "current" if index == shown else "other")
