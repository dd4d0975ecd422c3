"""The rows above the code: moving by lines, and the progress of a replay."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QMouseEvent
from PySide6.QtWidgets import QProgressBar, QSlider, QStyle, QToolButton, QWidget

from stepscope.debug.lines.cursor import LineCursor
from stepscope_gui.panes.code.commands import LineCommands
from stepscope_gui.widgets.basics import ElidedLabel, Label, action_button, button, named, restyle, row

BAR_MARGINS = (12, 5, 12, 0)


class _LineSlider(QSlider):
    """A slider whose handle goes straight to where it is clicked."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            x = round(event.position().x()) - 6
            self.setValue(QStyle.sliderValueFromPosition(self.minimum(), self.maximum(), x, self.width() - 12))
        super().mousePressEvent(event)


def _button(action: QAction, text: str) -> QToolButton:
    action.setIconText(text)
    made = action_button(action, icon=False)
    made.setProperty("narrow", True)
    return named(made, action.text().replace("&", ""))


class StepBar(QWidget):
    """The buttons that move by lines, the slider over all lines, and where it stands."""

    def __init__(self, commands: LineCommands) -> None:
        super().__init__()
        backward = (
            _button(commands.out_back, "◂ Out"),
            _button(commands.into_back, "◂ Into"),
            _button(commands.line_back, "◂ Line"),
        )
        self._forward = (
            _button(commands.line, "Line ▸"),
            _button(commands.into, "Into ▸"),
            _button(commands.out, "Out ▸"),
        )
        self.slider = named(_LineSlider(Qt.Orientation.Horizontal), "Line")
        self.slider.setMinimumWidth(40)
        self.slider.setProperty("filled", True)
        self.position = Label("", "dim")
        self.position.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        buttons = row(row(*backward, gap=2), row(*self._forward, gap=2), gap=8)
        layout = row(buttons, self.slider, self.position, margins=BAR_MARGINS, gap=10)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._cursor: LineCursor | None = None
        self.slider.valueChanged.connect(self._slide)

    def show_cursor(self, cursor: LineCursor | None, *, runs_code: bool = False) -> None:
        self._cursor = None  # so that setting the slider moves nothing
        self.setVisible(cursor is not None)
        if cursor is None:
            return
        recording = cursor.recording
        self.slider.setRange(recording.first, recording.end - 1)
        self.slider.setPageStep(max(len(recording.lines) // 20, 1))
        self.slider.setValue(cursor.moment)
        # As wide as it ever gets, so that the slider holds still under the pointer.
        widest = f"line {recording.end:,} of {recording.end:,}".translate(str.maketrans("123456789", "0" * 9))
        self.position.setFixedSize(self.position.fontMetrics().size(0, widest) + QSize(4, 0))
        self.position.setText(f"line {cursor.moment + 1:,} of {recording.end:,}")
        for each in self._forward:
            restyle(each, "primary", runs_code)
        self._cursor = cursor

    def _slide(self, moment: int) -> None:
        if self._cursor is not None:
            self._cursor.go_to(moment)


class ProgressBar(QWidget):
    """What a replay is doing, with a way to cancel it."""

    def __init__(self, cancel: Callable[[], Any]) -> None:
        super().__init__()
        self.label = ElidedLabel()
        busy = named(QProgressBar(maximum=0, textVisible=False), "Replaying")
        busy.setFixedSize(90, 4)
        layout = row(busy, self.label, button("Cancel", cancel), margins=BAR_MARGINS, gap=10)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def show_progress(self, text: str) -> None:
        self.label.setText(text)
        self.setVisible(bool(text))
