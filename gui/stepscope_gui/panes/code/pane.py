"""The code that matters at the selected checkpoint: the open lines, what failed, what was picked, or what just ran."""

import os
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from PySide6.QtCore import QPoint, QSize, Qt
from PySide6.QtWidgets import QPushButton, QSplitter, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.lines.selection import OpenLines
from stepscope.debug.lines.source_files import read_source
from stepscope.errors import StepscopeError
from stepscope.runtime.loading import saved_at
from stepscope.values.display import shorten
from stepscope_gui.panes.code.bars import BAR_MARGINS, ProgressBar, StepBar
from stepscope_gui.panes.code.commands import LineCommands, is_at_live_stop
from stepscope_gui.panes.code.editor import open_in_editor
from stepscope_gui.panes.code.line_actions import LineActions
from stepscope_gui.panes.code.locations import (
    Location,
    OpenableStep,
    failed_locations,
    handler_location,
    openable_steps,
    why_no_location,
    workflow_files,
)
from stepscope_gui.panes.code.marks import BreakpointSign, FileNotes, Mark
from stepscope_gui.panes.code.notes import PrintNotes, file_notes, mark_of
from stepscope_gui.panes.code.prints import PrintsPane
from stepscope_gui.panes.code.status import LinesStatus, status_of, whose_line
from stepscope_gui.panes.code.view import AnnotatedCode
from stepscope_gui.panes.console.pane import ConsolePane
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import (
    ElidedLabel,
    Label,
    action_button,
    boxed,
    button,
    close_button,
    column,
    named,
    restyle,
    row,
    tip,
)
from stepscope_gui.widgets.dialogs import ask_file
from stepscope_gui.widgets.dock import Tabs, reveal
from stepscope_gui.widgets.menus import pop_up
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.status_pill import StatusPill

_SAVED_SINCE = "The file was saved after this run began, so its lines may have moved."
_LONGEST_REMARKS = 330
_LEAST_SIZE = QSize(260, 90)
_SHARE_OF_RESULTS = 0.42


class CodePane(Pane):
    """The pane that shows source code, and in it a step line by line. Under the code it has tabs of its own."""

    title = "Code"
    empty_text = "Select an executor on the graph to see its code."

    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__(session)
        self.commands = commands = LineCommands(session, actions)
        self.view = AnnotatedCode()
        self.console = ConsolePane(session)
        self.prints = PrintsPane(session)
        self.line_actions = LineActions(session, self.view, self._show_prints)
        self.steps = StepBar(commands)
        self.progress = ProgressBar(lambda: session.do(lambda debugger: debugger.replays.cancel()))
        self.heading = named(_link("", self._choose_file, "Show another file (Ctrl+Shift+F)"), "File")
        self.whose = ElidedLabel("", "dim")
        self.status = StatusPill()
        self.remarks = Label("", "changed", wrap=True, scale=0.9)
        self.remarks.setContentsMargins(12, 0, 12, 0)
        self.problem = Label("", "dim", wrap=True)
        self.problem.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._open = action_button(commands.open, icon=False)
        self._present = button("Back to the stop", self._go_to_the_stop, primary=True, hint="Where the live run waits")
        self._add_print = _link("Add a print…", commands.add_print.trigger, "On the line with the caret (Ctrl+P)")
        self._edit = _link("Open in editor", self._open_in_editor)
        self._close = close_button("Close the replay", commands.close.trigger)
        self._filter = boxed(row(self.prints.filter, margins=(0, 3, 12, 1)))
        self.below = Tabs()
        self.splitter = QSplitter(Qt.Orientation.Vertical)
        self._lay_out()
        self.reset()
        session.source_asked.connect(self._ask)
        session.changed.connect(self._offer_prints)
        commands.open_asked.connect(self._choose_step)
        commands.file_asked.connect(self._choose_file)
        commands.print_asked.connect(lambda: self.line_actions.ask_for_print(self.view.caret_line))
        commands.condition_asked.connect(lambda: self.line_actions.ask_for_condition(self.view.caret_line))

    def _lay_out(self) -> None:
        buttons = (self._add_print, self._edit, self._present, self._open, self._close)
        header = row(self.heading, self.whose, self.status, *buttons, margins=(8, 3, *BAR_MARGINS[2:]))
        header.setStretch(1, 1)
        header.addStrut(self._present.sizeHint().height())  # so that the code holds still as buttons come and go
        above = column(self.progress, self.steps, header, self.remarks, self.view, self.problem, gap=3)
        for filler in (self.view, self.problem):
            above.setStretchFactor(filler, 1)
        upper = QWidget(self.splitter)
        upper.setLayout(above)
        self.splitter.addWidget(self.below)
        self.splitter.setCollapsible(0, False)
        self.set_content(column(self.splitter), self.view)
        self.below.fill(self.console, self.prints, optional=[self.prints])
        self.console.first_used.connect(self._make_room_for_results)
        self.setMinimumSize(_LEAST_SIZE)  # or what its parts ask for would hold for all the bottom panes
        self.view.setMinimumHeight(40)
        self.below.setMinimumHeight(self.fontMetrics().height() * 2 + 44)  # the tabs and the console's prompt
        self.splitter.setStretchFactor(0, 1)
        self.below.setCornerWidget(self._filter)
        self.below.currentChanged.connect(self._offer_prints)
        self.below.currentChanged.connect(self._make_room_for_prints)
        self.reset_layout()

    def _make_room_for_prints(self) -> None:
        if self.below.currentWidget() is self.prints:
            self._make_room_for_results()

    def _make_room_for_results(self) -> None:
        total = sum(self.splitter.sizes())
        wanted = round(total * _SHARE_OF_RESULTS)
        if self.below.height() < wanted:
            self.splitter.setSizes([total - wanted, wanted])

    def reset_layout(self) -> None:
        """The console has only its prompt, until there is a result."""
        self.splitter.setSizes([self.window().height(), self.below.minimumHeight()])

    def reset(self) -> None:
        self._asked: Location | None = None
        """Where the user went, which holds until the selection moves."""
        self._selected: object = None
        self._executor = ""
        self._print_notes = PrintNotes()
        self._scrolled_for: object = None
        self.view.forget()

    def _offer_prints(self) -> None:
        lines = self.session.debugger and self.session.debugger.lines.current
        self.below.offer(self.prints, bool(lines and lines.origin == "replay"))
        self.below.set_count(self.prints, len(lines.cursor.recording.printed) if lines else 0)
        self._filter.setVisible(self.below.currentWidget() is self.prints)

    def _show_prints(self) -> None:
        self._offer_prints()
        reveal(self.prints)

    def _ask(self, file: str, line: int) -> None:
        debugger = self.session.debugger
        if debugger is None:
            return
        lines = debugger.lines.current
        stack = [Location(each.frame.file, each.line) for each in lines.cursor.stack()] if lines else []
        if lines is not None and (file, line) in stack:
            lines.cursor.select_frame(stack.index(Location(file, line)))
        self._follow_selection(debugger)
        self._asked = None if not file or (file, line) in stack else Location(file, line)
        self._scrolled_for = None
        self.force_refresh()

    def show_selected_line(self) -> None:
        self._asked = None
        self._scrolled_for = None
        self.force_refresh()

    def depends_on(self, debugger: Debugger) -> object:
        selection = debugger.history.selection
        return (
            super().depends_on(debugger),
            debugger.lines.position,
            self.session.executor,
            self.session.outdated,
            self.session.shows_internals,
            debugger.workflow.load_error,
            id(debugger.workflow.loaded),
            selection and selection.failures,
            debugger.replays.progress,
            debugger.line_stops.stopped is None,
            dict(debugger.breakpoints.enabled),
            dict(debugger.breakpoints.problems),
        )

    def _follow_selection(self, debugger: Debugger) -> None:
        """What was selected last decides what is shown."""
        lines = debugger.lines.current
        selection = debugger.history.selection
        selected = selection and selection.checkpoint, debugger.lines.position, debugger.workflow.load_error
        executor = self.session.executor
        if selected != self._selected:
            self._asked = None
        elif executor != self._executor:
            is_another = lines is not None and executor not in ("", lines.cursor.selected.frame.executor)
            self._asked = self._handler_location(debugger) if is_another else None
        self._selected = selected
        self._executor = executor

    def _handler_location(self, debugger: Debugger) -> Location | None:
        return handler_location(debugger, self.session.executor, shows_internals=self.session.shows_internals)

    def refresh(self, debugger: Debugger) -> str | None:
        self._follow_selection(debugger)
        lines = debugger.lines.current
        if debugger.workflow.load_error and lines is not None and lines.origin == "failure":
            lines = None  # the line that cannot be loaded is what to mend first
        failed = failed_locations(debugger, self.session.executor, shows_internals=self.session.shows_internals)
        location = self._asked
        if location is None and lines is not None:
            location = Location(lines.cursor.selected.frame.file, lines.cursor.selected.line)
        location = location or next(iter(failed), None) or self._handler_location(debugger)
        problem = "" if location else why_no_location(debugger, self.session.executor) or self.empty_text
        remarks: tuple[str, ...] = ()
        if location is not None:
            try:
                remarks = self._show_code(debugger, lines, location, "failed" if location in failed else "accent")
            except StepscopeError as error:
                problem = str(error)
        if problem:
            self.view.forget()
        self.view.setVisible(not problem)
        self.problem.show_text(problem)
        self._edit.setVisible(os.path.isfile(self.view.shown.file) and not (lines and lines.origin != "failure"))
        self._show_header(debugger, lines, location, remarks)
        return None

    def _show_code(self, debugger: Debugger, lines: OpenLines | None, at: Location, role: str) -> tuple[str, ...]:
        """Returns what the user should know about the text."""
        view = self.view
        source = lines.cursor.recording.sources.get(at.file) if lines else None
        remarks: tuple[str, ...] = ()
        if source is None:
            saved = saved_at(at.file)
            source = _read_source(at.file, saved)
            selection = debugger.history.selection
            if selection is not None and not debugger.workflow.load_error and saved > selection.segment.record.at:
                remarks = (_SAVED_SINCE,)
        prints = lines.cursor.recording.prints if lines else []
        view.show_file(at.file, source, [each for each in prints if each.file == at.file])
        view.mark = mark_of(lines, at.file) if lines else Mark()
        if not view.mark.line:
            view.mark = Mark(at.line, role)
        view.notes = file_notes(lines, at.file) if lines else FileNotes()
        view.print_notes = self._print_notes.at(lines.cursor.recording, lines.cursor.moment) if lines else {}
        view.offers_prints = lines is not None and lines.origin != "live"
        breakpoints = debugger.breakpoints
        view.breakpoints = {
            line: BreakpointSign(breakpoints.enabled[each], each.condition, breakpoints.problems.get(each, ""))
            for line, each in breakpoints.lines_in(at.file, source).items()
        }
        if self._scrolled_for != (at, self._selected):  # and not when only a breakpoint has changed
            self._scrolled_for = at, self._selected
            view.go_to(at.line, to_top=lines is None)
        view.repaint_marks()
        return remarks

    def _show_header(
        self, debugger: Debugger, lines: OpenLines | None, at: Location | None, remarks: tuple[str, ...]
    ) -> None:
        origin = lines and lines.origin
        can_move = lines is not None and origin != "failure"
        runs_code = is_at_live_stop(debugger)
        progress = debugger.replays.progress
        status = status_of(debugger, lines) if lines else LinesStatus()
        self.progress.show_progress(progress)
        self.steps.show_cursor(lines.cursor if lines and can_move else None, runs_code=runs_code)
        self.heading.setText(f"{_name_of(at, with_line=not can_move)} ▾".replace("&", "&&"))
        self.whose.setText(whose_line(lines) if lines else "")
        self.status.show_status(status.text, status.role)
        self.status.setToolTip(tip(status.hint))
        self.status.setVisible(bool(status.text))
        said = "\n".join((*status.remarks, *remarks))
        self.remarks.show_text(shorten(said.replace("\n", "  "), _LONGEST_REMARKS))
        self.remarks.setToolTip(tip(said))
        self._open.setVisible(not can_move and not progress and bool(openable_steps(debugger)))
        if self._open.isVisible():
            debugger.replays.prepare()
        restyle(self._open, "primary", origin == "failure")
        self._present.setVisible(debugger.line_stops.stopped is not None and not (runs_code and self._asked is None))
        self._add_print.setVisible(origin == "replay")
        self._close.setVisible(origin == "replay")

    def _go_to_the_stop(self) -> None:
        self.session.do(lambda debugger: debugger.line_stops.show())
        self.show_selected_line()

    def _open_in_editor(self) -> None:
        open_in_editor(self, self.session, self.view.shown.file, self.view.caret_line)

    def _choose_step(self) -> None:
        steps = openable_steps(self.session.debugger) if self.session.debugger else []
        if len(steps) == 1:
            self._replay(steps[0])
        else:
            under = self._open if self._open.isVisible() else self.heading
            pop_up(self, [(each.label, partial(self._replay, each)) for each in steps], _corner_of(under))

    def _replay(self, step: OpenableStep) -> None:
        def replay(debugger: Debugger) -> Any:
            checkpoint = debugger.history.current_selection().checkpoint
            return debugger.replays.open(checkpoint, step.executor, before=step.before)

        self.session.do(replay)

    def _choose_file(self) -> None:
        files = workflow_files(self.session.debugger) if self.session.debugger else {}
        folder = os.path.dirname(self.view.shown.file)
        entries: list[tuple[str, Callable[[], Any]]] = [
            (name, partial(self._ask, path, 0)) for path, name in files.items()
        ]
        another = partial(
            ask_file, self, "Show a file", "Python (*.py)", lambda path: self._ask(path, 0), folder=folder
        )
        pop_up(self, [*entries, ("Another file…", another)], _corner_of(self.heading))


def _link(text: str, pressed: Callable[[], Any], hint: str = "") -> QPushButton:
    made = button(text, pressed, hint=hint)
    made.setProperty("link", True)
    return made


def _corner_of(widget: QWidget) -> QPoint:
    return widget.mapToGlobal(widget.rect().bottomLeft())


def _name_of(at: Location | None, *, with_line: bool) -> str:
    if at is None:
        return "Show a file"
    name = shorten(os.path.basename(at.file), 40)
    return f"{name}, line {at.line}" if with_line and at.line else name


@lru_cache(maxsize=8)
def _read_source(file: str, saved: float) -> str:
    """`saved` is there for the cache's key."""
    return read_source(file)
