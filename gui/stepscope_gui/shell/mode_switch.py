"""The commands that lead from one mode to another, and the switch that begins each mode's toolbar."""

import asyncio

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QPushButton, QToolBar, QWidget

from stepscope.debug.review.waiting_counts import count_waiting
from stepscope.history.stores.postgres_timeouts import in_thread
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.mode_controller import Mode, ModeController
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import button, named, row, tip

_GAP_AFTER = 10
_HINTS: dict[Mode, str] = {
    "design": "Change the workflow",
    "debug": "Save, and look at the workflow's runs",
    "review": "Answer the requests of all runs in the store",
}


class ModeActions:
    """The QActions that switch modes. Ctrl+M leads to Debug mode, and from there to Design mode."""

    def __init__(self, session: Session, modes: ModeController, shared: Actions) -> None:
        self.modes = modes
        self.to: dict[Mode, QAction] = {
            "design": shared.add("&Design mode", modes.to_design),
            "debug": shared.add("De&bug mode", lambda: session.spawn(modes.to_debug()), "Ctrl+M"),
            "review": shared.add("Re&view mode", lambda: session.review_asked.emit(""), "Ctrl+3"),
        }
        modes.switched.connect(self._update)
        self._update()

    def _update(self) -> None:
        current = self.modes.mode
        self.to["design"].setShortcut(QKeySequence("Ctrl+M" if current == "debug" else "Ctrl+Shift+M"))
        for mode, action in self.to.items():
            action.setEnabled(current != "start")
            action.setVisible(mode != current or mode == "review")  # there, its key leads to the queue
            action.setToolTip(tip(f"{_HINTS[mode]} ({action.shortcut().toString()})"))


class ModeSwitch(QWidget):
    """The three-part button that switches between Design, Debug and Review. Review says how many requests wait."""

    def __init__(self, session: Session, actions: ModeActions, current: Mode) -> None:
        super().__init__()
        self._session = session
        self._modes = actions.modes
        self.segments = {mode: _segment(mode, action, mode == current) for mode, action in actions.to.items()}
        self.setLayout(row(*self.segments.values(), margins=(2, 2, 2 + _GAP_AFTER, 2), gap=0))
        session.changed.connect(self._follow_store)
        if current == "design":
            session.opened.connect(lambda: session.spawn(self._count_for_design()))
        self._follow_store()

    def put_on(self, toolbar: QToolBar) -> None:
        toolbar.insertWidget(toolbar.actions()[0], self)

    def _follow_store(self) -> None:
        if (debugger := self._session.debugger) is not None:
            self._show_count(debugger.history.catalog.waiting_count)

    async def _count_for_design(self) -> None:
        """A design opens without its store, which is only glanced at."""
        store = self._modes.design_store
        if self._session.debugger is not None or not store:
            return
        self._show_count(0)
        counting = asyncio.wrap_future(in_thread(lambda: count_waiting([store], store)))
        counts = await asyncio.shield(counting)  # a thread cannot be cancelled
        if store in counts and store == self._modes.design_store and self._session.debugger is None:
            self._show_count(counts[store].number)

    def _show_count(self, count: int) -> None:
        self.segments["review"].setText(f"Review {count:,}" if count else "Review")

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.colour("background"))
        painter.drawRoundedRect(self.rect().adjusted(0, 0, -_GAP_AFTER, 0), 8, 8)


def _segment(mode: Mode, action: QAction, is_current: bool) -> QPushButton:
    name = mode.capitalize()
    if is_current:
        segment = button(name, lambda: None)
        segment.setProperty("segment", "current")
        segment.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    else:
        segment = button(name, action.trigger)
        segment.setProperty("segment", "other")
        segment.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        segment.setToolTip(action.toolTip())
        action.changed.connect(lambda: segment.setToolTip(action.toolTip()))
    segment.setFont(theme.font(bold=True))
    return named(segment, name)
