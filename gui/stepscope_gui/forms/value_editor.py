"""Edit and fork: an editor that lies over the value that it changes, and forks from its checkpoint."""

from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QMainWindow, QWidget
from shiboken6 import isValid

from stepscope.debug.debugger import Debugger
from stepscope.history.document import CheckpointData
from stepscope.history.value_paths import ValuePath
from stepscope.values.data_frames import follow_to_cell
from stepscope_gui.forms.dialog import CommandDialog
from stepscope_gui.forms.value_field import ValueField
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, button, close_button, column, row, tip

_TALL_WIDTH = 560
_MARGIN = 4


class ScreenArea(NamedTuple):
    """Where a value is on the screen, and what it is called there."""

    view: QWidget
    area: QRect
    name: str


class ValueEditor(CommandDialog):
    """The editor of one value of a checkpoint. It is no window: it lies over the place where the value is shown."""

    def __init__(self, place: ScreenArea, session: Session, checkpoint: CheckpointData, path: ValuePath) -> None:
        debugger = session.debugger
        assert debugger is not None
        self._holder = _main_window_of(place.view)
        super().__init__(self._holder, session, "Edit and fork")
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAccessibleName("Edit and fork")
        self.setMinimumWidth(0)
        self.path = path
        self._view = place.view
        self._corner = place.view.mapTo(self._holder, place.area.topLeft()) + QPoint(_MARGIN, -_MARGIN)
        self._width = place.area.width() - 2 * _MARGIN
        self._debugger = debugger
        self._checkpoint = checkpoint.id
        self._in_place = not debugger.workflow.obstacle_to_restoring(checkpoint.id)
        self.field = ValueField(follow_to_cell(path.root_in(checkpoint), path.steps), _enums_of(debugger))
        self._lay_out(place.name, checkpoint.step)
        self.field.edited.connect(self.problem.hide)
        self.field.resized.connect(self.fit)
        session.opened.connect(self.reject)
        session.changed.connect(self._close_if_left)
        self._holder.installEventFilter(self)

    def _lay_out(self, name: str, step: int) -> None:
        title = ElidedLabel(name, bold=True)
        title.setToolTip(tip(str(self.path)))
        heading = row(title, Label(f"at step {step}", "dim"), STRETCH, self.field.as_json)
        heading.addWidget(close_button("Cancel", self.reject))
        key = "Ctrl+Enter" if self.field.is_tall else "Enter"
        as_new_run = partial(self.send, self._rehydrate)
        buttons = row(STRETCH)
        if self.field.is_tall:
            buttons.insertWidget(0, Label(f"{key} forks, Esc cancels", "dim", scale=0.9))
        hint = "Begin a new run from the edit, with new objects"
        buttons.addWidget(button("Fork as a new run", as_new_run, primary=not self._in_place, hint=hint))
        if self._in_place:
            hint = f"Take the live run to the edit, on a new branch ({key})"
            buttons.addWidget(button("Fork in place", self.send, primary=True, hint=hint))
        self.setLayout(column(heading, self.field, self.problem, buttons, margins=(10, 6, 8, 10)))

    def present(self) -> None:
        """In place of any other that is open."""
        for other in self._holder.findChildren(ValueEditor):
            if other.isVisible():
                other.reject()
        self.fit()
        self.show()
        self.raise_()
        self.fit()
        self.field.setFocus()

    def fit(self) -> None:
        """It begins at the value's row, and moves only as far as it must to stay within the window."""
        layout = self.layout()
        assert layout is not None
        layout.activate()
        room = self._holder.rect().adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        if self.field.is_tall:
            wanted = max(self._width, round(_TALL_WIDTH * theme.magnification()))
        else:
            wanted = min(self._width, _TALL_WIDTH)
        width = min(max(wanted, layout.minimumSize().width()), room.width())
        height = max(layout.totalHeightForWidth(width), layout.minimumSize().height())
        left = max(min(self._corner.x(), room.right() - width), room.left())
        top = max(min(self._corner.y(), room.bottom() - height), room.top())
        self.setGeometry(left, top, width, height)

    def event(self, event: QEvent) -> bool:
        is_handled = super().event(event)
        if event.type() == QEvent.Type.LayoutRequest and self.isVisible():
            self.fit()
        return is_handled

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and self.isVisible():
            self.fit()
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(theme.colour("accent"))
            painter.setBrush(theme.colour("panel"))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 7, 7)

    def _close_if_left(self) -> None:
        """With its checkpoint no longer in view it is only kept for what was typed."""
        selection = self.session.selection
        is_left = selection is None or selection.checkpoint != self._checkpoint
        if is_left and self.isVisible() and not (self.is_submitting or self.field.is_edited):
            self.reject()

    def done(self, result: int) -> None:
        if isValid(self._view) and self.isAncestorOf(self.window().focusWidget() or self):
            self._view.setFocus()
        super().done(result)

    async def _rehydrate(self) -> None:
        await self._debugger.workflow.rehydrate(self._checkpoint, {str(self.path): self.field.user_input()})

    async def submit(self) -> None:
        if self._in_place:
            await self._debugger.workflow.restore(self._checkpoint, {str(self.path): self.field.user_input()})
        else:
            await self._rehydrate()


def _main_window_of(widget: QWidget) -> QWidget:
    """The nearest, so that the editor is hidden along with Debug mode."""
    while not isinstance(widget, QMainWindow) and (parent := widget.parentWidget()) is not None:
        widget = parent
    return widget


def _enums_of(debugger: Debugger) -> dict[str, list[str]]:
    controller = debugger.workflow.controller
    loaded = controller.code.loaded if controller else None
    return loaded.enums if loaded else {}
