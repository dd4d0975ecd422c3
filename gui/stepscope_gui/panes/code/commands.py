"""The commands of the Code tab, as actions for its buttons, the Lines menu and their keys."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction

from stepscope.debug.debugger import Debugger
from stepscope.debug.lines.cursor import LineCursor
from stepscope.debug.lines.selection import OpenLines
from stepscope_gui.panes.code.locations import openable_steps
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session

Way = Literal["over", "into", "out"]


def is_at_live_stop(debugger: Debugger) -> bool:
    """Whether the selected line is the one before which the live run stands, so that moving on runs code."""
    lines = debugger.lines.current
    stops = debugger.line_stops
    return lines is not None and lines.origin == "live" and stops.stopped is not None and not stops.is_looking_back


def _destination(lines: OpenLines, way: Way, backward: bool) -> int | None:
    cursor = lines.cursor
    find = {"over": cursor.next_line, "into": cursor.next_of_any, "out": cursor.out}[way]
    moment = find(backward=backward)
    last = cursor.recording.end - 1
    if moment is None and not backward and cursor.moment < last:  # the frame lasts to the end
        return last
    return moment


class LineCommands(QObject):
    """The actions that open a step line by line and move in it. `update` enables those that can be used now."""

    used = Signal()
    """One of them was, so the Code tab is wanted."""
    open_asked = Signal()
    print_asked = Signal()
    condition_asked = Signal()
    file_asked = Signal()

    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__(actions.window)
        self._session = session
        self._actions = actions
        self._moves: dict[QAction, tuple[Way, bool]] = {}
        add = self._add
        move = self._add_move
        self.open = add(
            "&Open line by line", self.open_asked.emit, "F7", "Replay this step, and move through its lines"
        )
        self.close = add("&Close the replay", self._close, "Shift+F7", "Close the replay")
        self.line = move("&Line", "over", False, "Alt+Down", "The next line of this function")
        self.line_back = move("Line &back", "over", True, "Alt+Up", "The line before, in this function")
        self.into = move("&Into", "into", False, "Alt+Right", "Into the function that this line calls")
        self.out = move("O&ut", "out", False, "Alt+Left", "On to the caller's next line")
        self.into_back = move("Back i&nto", "into", True, "Alt+Shift+Right", "Back into the call that has just ended")
        self.out_back = move("Back ou&t", "out", True, "Alt+Shift+Left", "Back to the line that called this function")
        self.first = add("&First line", partial(self._jump, _first), "Alt+Home")
        self.last = add("L&ast line", partial(self._jump, _last), "Alt+End")
        self.next_pass = add("Ne&xt pass", partial(self._move_by_passes, 1), "Alt+PgDown")
        self.previous_pass = add("P&revious pass", partial(self._move_by_passes, -1), "Alt+PgUp")
        self.add_print = add("Add a &print…", self.print_asked.emit, "Ctrl+P", "See a value at every pass of a line")
        self.condition = add("Brea&k on this line if…", self.condition_asked.emit, "Shift+F9")
        self.choose_file = add("&Show a file…", self.file_asked.emit, "Ctrl+Shift+F", "Show another file")
        self.entries = (
            *(self.open, self.close, None),
            *(self.line, self.into, self.out, self.line_back, self.into_back, self.out_back, None),
            *(self.next_pass, self.previous_pass, self.first, self.last, None),
            *(self.add_print, self.condition, self.choose_file),
        )
        session.changed.connect(self.update)
        self.update()

    def _add(self, text: str, command: Callable[[], Any], key: str, hint: str = "") -> QAction:
        def show_and_do() -> None:
            self.used.emit()
            command()

        return self._actions.add(text, show_and_do, key, hint=hint)

    def _add_move(self, text: str, way: Way, backward: bool, key: str, hint: str) -> QAction:
        action = self._add(text, lambda: self._session.do(partial(_move, way=way, backward=backward)), key, hint)
        self._moves[action] = way, backward
        return action

    def _jump(self, find: Callable[[LineCursor], int | None]) -> None:
        lines = self._session.debugger and self._session.debugger.lines.current
        if lines and (moment := find(lines.cursor)) is not None:
            lines.cursor.go_to(moment)

    def _move_by_passes(self, passes: int) -> None:
        lines = self._session.debugger and self._session.debugger.lines.current
        if lines and (loop := lines.cursor.loop()) is not None:
            lines.cursor.go_to_pass(loop, loop.number + passes)

    def _close(self) -> None:
        self._session.do(lambda debugger: debugger.lines.show(None))

    def update(self) -> None:
        debugger = self._session.debugger
        lines = debugger.lines.current if debugger else None
        if lines is not None and lines.origin == "failure":  # it has only the one line
            lines = None
        is_live = debugger is not None and is_at_live_stop(debugger)
        for action, (way, backward) in self._moves.items():
            can_move = lines is not None and _destination(lines, way, backward) is not None
            action.setEnabled(can_move or (is_live and not backward))
        for action, find in ((self.first, _first), (self.last, _last)):
            action.setEnabled(lines is not None and find(lines.cursor) != lines.cursor.moment)
        loop = lines and lines.cursor.loop()
        self.next_pass.setEnabled(loop is not None and loop.number < loop.count)
        self.previous_pass.setEnabled(loop is not None and loop.number > 1)
        is_replay = lines is not None and lines.origin == "replay"
        can_open = debugger is not None and not debugger.replays.progress and bool(openable_steps(debugger))
        self.open.setEnabled(can_open)
        self.close.setEnabled(is_replay)
        self.add_print.setEnabled(is_replay or (can_open and lines is None))
        for action in (self.condition, self.choose_file):
            action.setEnabled(debugger is not None)


def _move(debugger: Debugger, way: Way, backward: bool) -> Any:
    if is_at_live_stop(debugger) and not backward:
        return debugger.line_stops.step(way)
    lines = debugger.lines.current
    if lines is not None and (moment := _destination(lines, way, backward)) is not None:
        lines.cursor.go_to(moment)
    return None


def _first(cursor: LineCursor) -> int:
    return cursor.recording.first


def _last(cursor: LineCursor) -> int:
    return cursor.recording.end - 1
