"""Where on the screen the controls are that a lesson can name."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QTabWidget, QToolButton, QWidget

from stepscope.debug.lessons.model import PANES, RENAMED_PANES, Instruction
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.debug_mode import DebugMode
from stepscope_gui.shell.mode_controller import Mode
from stepscope_gui.shell.mode_switch import ModeSwitch
from stepscope_gui.widgets.dock import reveal
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import Table
from stepscope_gui.widgets.value_entry import ValueEntry
from stepscope_gui.widgets.value_tree import ValueTree

if TYPE_CHECKING:
    from stepscope_gui.shell.window import MainWindow

_NAMES_OF_REVIEW = [name for name in PANES if RENAMED_PANES.get(name, name) == "review"]
"""To a lesson, Review mode is a pane."""
_MOST_ROWS_SEARCHED = 2000
_SHARE_OF_BOTTOM = 0.42
_HOLDERS = {"checkpoint": "checkpoints", "value": "state", "bypass": "calls"}


class WidgetArea(NamedTuple):
    """A rectangle within a widget."""

    widget: QWidget
    area: QRect


class ControlLocator:
    """The locator of the controls that a lesson can name. It brings them into view and says where they are."""

    def __init__(self, window: "MainWindow", debug: DebugMode, a: Actions) -> None:
        self._window = window
        self._debug = debug
        self.panes: dict[str, Pane] = {
            name: getattr(debug, RENAMED_PANES.get(name, name)) for name in PANES if name not in _NAMES_OF_REVIEW
        }
        self.actions = {"run": a.go, "step": a.step, "step-back": a.step_back, "kill": a.kill, "restore": a.restore}
        self.actions |= {"rehydrate": a.rehydrate, "fork": a.edit, "back-to-live": a.present}

    def _pane_of(self, control: Instruction) -> Pane | None:
        return self.panes.get(_HOLDERS.get(control.word, control.word))

    def visible_panes(self) -> list[str]:
        if self._window.modes.mode == "review":
            return _NAMES_OF_REVIEW
        return [name for name, pane in self.panes.items() if pane.isVisible()]

    def show_pane(self, name: str) -> None:
        self._enter_mode_of(name)
        if name in self.panes:
            reveal(self.panes[name])

    def _enter_mode_of(self, word: str) -> None:
        """Design mode may hold the learner's own work, so there the way back is only pointed at."""
        modes = self._window.modes
        if word in _NAMES_OF_REVIEW and modes.mode == "debug":
            self._window.session.review_asked.emit("")
        elif word not in _NAMES_OF_REVIEW and modes.mode == "review":
            self._window.session.spawn(modes.to_debug())

    def make_room(self) -> None:
        """The same plain layout for every learner, with the most room for the graph."""
        debug = self._debug
        debug.reset_layout()
        debug.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.BottomDockWidgetArea)  # for tables in large type
        for tabs in (debug.left, debug.right, debug.bottom):
            tabs.bring_to_front([])
        debug.docks[2].hide()

    def bring_into_view(self, control: Instruction | None, *, is_to_be_opened: bool) -> None:
        debug = self._debug
        pane = control and self._pane_of(control)
        if control and not (is_to_be_opened and control.word in _NAMES_OF_REVIEW):
            self._enter_mode_of(control.word)
        debug.docks[2].setVisible(pane is not None and debug.bottom.isAncestorOf(pane))
        if pane and not is_to_be_opened:
            reveal(pane)
            pane.force_refresh()
        debug.resizeDocks([debug.docks[2]], [round(debug.height() * _SHARE_OF_BOTTOM)], Qt.Orientation.Vertical)
        debug.below.hide()
        debug.graph_pane.point_at(control.rest if control and control.word == "node" else "")
        if control and control.word == "value":
            debug.state.tree.open_the_way_to(partial(_is_value, control.rest))
        if control and (found := self._row(control)):
            found[0].bring_into_view(found[1])

    def area_of(self, control: Instruction) -> WidgetArea | None:
        if control.word in _NAMES_OF_REVIEW:
            if self._window.modes.mode != "review":
                return self._way_to("review")
            return WidgetArea(self._window.review.queue, self._window.review.queue.rect())
        if not self._debug.isVisible():
            return self._way_to("debug")
        pane = self._pane_of(control)
        if pane is not None and not pane.isVisible():
            return _tab_of(pane)
        if found := self._row(control):
            table, number = found
            height = table.rowHeight(number)
            if isinstance(table, ValueTree):
                height *= table.rows_under(number) + 1
            area = QRect(0, table.rowViewportPosition(number), table.viewport().width(), height)
            return WidgetArea(table.viewport(), area)
        if control.word == "bypass":
            box = self._debug.calls.bypass
            return WidgetArea(box, box.rect())
        if control.word == "node":
            canvas = self._debug.graph_pane.graph
            node = canvas.graph.nodes.get(control.rest)
            if node is None:
                return None
            return WidgetArea(canvas.viewport(), canvas.mapFromScene(node.sceneBoundingRect()).boundingRect())
        if pane is not None:
            return WidgetArea(pane, pane.rect())
        return self._button_of(self.actions[control.word])

    def _way_to(self, mode: Mode) -> WidgetArea | None:
        ways = (switch.segments[mode] for switch in self._window.findChildren(ModeSwitch))
        return next((WidgetArea(each, each.rect()) for each in ways if each.isVisible()), None)

    def _row(self, control: Instruction) -> tuple[Table, int] | None:
        def first(table: Table, fits: Callable[[Any], bool]) -> tuple[Table, int] | None:
            numbers = range(min(table.rows.rowCount(), _MOST_ROWS_SEARCHED))
            return next(((table, number) for number in numbers if fits(table.rows.row(number))), None)

        if control.word == "checkpoint":
            return first(self._debug.checkpoints.table, lambda row: row.id and row.summary.step == int(control.rest))
        if control.word == "value":
            return first(self._debug.state.tree, partial(_is_value, control.rest))
        return None

    def _button_of(self, action: QAction) -> WidgetArea | None:
        """Or, if it has none in view, its menu."""
        for each in self._debug.findChildren(QToolButton):
            if each.defaultAction() is action and each.isVisible():
                return WidgetArea(each, each.rect())
        bar = self._window.menuBar()
        # Not by QAction.menu(), after which older PySide6 takes the entries of that menu for deleted.
        holders = [each.menuAction() for each in action.associatedObjects() if isinstance(each, QMenu)]
        menus = [each for each in bar.actions() if each in holders]
        return WidgetArea(bar, bar.actionGeometry(menus[0])) if menus else None


def _is_value(name: str, row: ValueEntry) -> bool:
    return name in (str(row.value_path), row.name)


def _tab_of(pane: Pane) -> WidgetArea | None:
    holder = pane.parentWidget()
    while holder is not None and not isinstance(holder, QTabWidget):
        holder = holder.parentWidget()
    if holder is None:
        return None
    return WidgetArea(holder.tabBar(), holder.tabBar().tabRect(holder.indexOf(pane)))
