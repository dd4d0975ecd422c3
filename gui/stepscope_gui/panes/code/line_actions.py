"""What a click on the code does, and what its context menu offers."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.debugger import Debugger
from stepscope.debug.lines.cursor import LineCursor
from stepscope.debug.lines.passes import LoopPass
from stepscope.errors import StepscopeError
from stepscope.runtime.lines.recorder.prints import compile_expression
from stepscope.runtime.lines.recording import LinePrint
from stepscope_gui.panes.code.editor import open_in_editor
from stepscope_gui.panes.code.locations import openable_steps
from stepscope_gui.panes.code.marks import Spot
from stepscope_gui.panes.code.view import AnnotatedCode
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.dialogs import ask_text
from stepscope_gui.widgets.menus import MenuEntries, pop_up

Entries = list[tuple[str, Callable[[], Any]]]


class LineActions:
    """The commands on one line of the file that a view shows: its runs, its passes, its breakpoint and its prints."""

    def __init__(self, session: Session, view: AnnotatedCode, show_prints: Callable[[], None]) -> None:
        self._session = session
        self._view = view
        self._show_prints = show_prints
        view.clicked.connect(self._click)
        view.print_opened.connect(lambda old: self.ask_for_print(old.line, old))
        view.menu_for = self._menu

    @property
    def _file(self) -> str:
        return self._view.shown.file

    @property
    def _cursor(self) -> LineCursor | None:
        lines = self._session.debugger and self._session.debugger.lines.current
        return lines.cursor if lines and lines.origin != "failure" else None

    def _place(self, line: int) -> str:
        return f"{os.path.basename(self._file)}, line {line}"

    def _go_to(self, moment: int | None) -> None:
        if moment is not None and (cursor := self._cursor) is not None:
            cursor.go_to(moment)

    def _click(self, spot: Spot) -> None:
        line = spot.line
        if spot.print is not None and spot.part == "remove print":
            self._remove_print(spot.print)
        elif spot.print is not None:
            self._show_prints()
        elif spot.part == "gutter":
            self.toggle_breakpoint(line)
        elif spot.part == "add print":
            self.ask_for_print(line)
        elif spot.part == "text":
            following = self._run_of(line, backward=False)
            self._go_to(self._run_of(line, backward=True) if following is None else following)
        elif spot.part == "choose pass":
            at = self._view.viewport().mapToGlobal(self._view.spots[spot].bottomLeft().toPoint())
            pop_up(self._view, self._pass_entries(line), at)
        elif (cursor := self._cursor) is not None and (loop := self._view.notes.passes.get(line)) is not None:
            cursor.go_to_pass(loop, loop.number + (1 if spot.part == "next pass" else -1))

    def _menu(self, spot: Spot) -> MenuEntries:
        line = spot.line
        if spot.print is not None:
            return [
                ("Show its values", self._show_prints),
                ("Edit the print…", partial(self.ask_for_print, line, spot.print)),
                ("Remove the print", partial(self._remove_print, spot.print)),
            ]
        entries: Entries = []
        if spot.part != "gutter":
            entries += self._run_entries(line) + self._pass_entries(line)
            if self._view.offers_prints:
                entries.append(("Add a print…", partial(self.ask_for_print, line)))
        entries += self._breakpoint_entries(line)
        return [*entries, ("Open in editor", partial(open_in_editor, self._view, self._session, self._file, line))]

    def _run_of(self, line: int, *, backward: bool) -> int | None:
        cursor = self._cursor
        return cursor.run_of(self._file, line, backward=backward) if cursor else None

    def _run_entries(self, line: int) -> Entries:
        runs = {"next": self._run_of(line, backward=False), "previous": self._run_of(line, backward=True)}
        return [
            (f"Go to the {which} run of this line", partial(self._go_to, moment))
            for which, moment in runs.items()
            if moment is not None
        ]

    def _pass_entries(self, line: int) -> Entries:
        loop = self._view.notes.passes.get(line)
        cursor = self._cursor
        if cursor is None or loop is None or not loop.count:
            return []
        return [
            ("First pass", partial(cursor.go_to_pass, loop, 1)),
            ("Last pass", partial(cursor.go_to_pass, loop, loop.count)),
            ("Go to pass…", partial(self._ask_for_pass, cursor, loop)),
        ]

    def _ask_for_pass(self, cursor: LineCursor, loop: LoopPass) -> None:
        def number_in(text: str) -> int:
            digits = text.strip().replace(",", "")
            if not (digits.isdecimal() and len(digits) < 20 and 1 <= int(digits) <= loop.count):
                raise StepscopeError(f"Type a whole number from 1 to {loop.count:,}.")
            return int(digits)

        ask_text(
            self._view,
            "Go to pass",
            f"Which pass of the loop in {self._place(loop.line)}? It has {loop.count:,}.",
            str(loop.number),
            lambda text: cursor.go_to_pass(loop, number_in(text)),
            check=number_in,
            verb="Go",
        )

    def _breakpoint_at(self, line: int) -> Breakpoint | None:
        debugger = self._session.debugger
        return debugger.breakpoints.lines_in(self._file, self._view.shown.source).get(line) if debugger else None

    def toggle_breakpoint(self, line: int) -> None:
        shown = self._view.shown
        if shown.language == "python":
            self._session.do(lambda debugger: debugger.breakpoints.toggle_line(shown.file, line, shown.source))

    def _breakpoint_entries(self, line: int) -> Entries:
        debugger = self._session.debugger
        if debugger is None or self._view.shown.language != "python":
            return []
        toggle = partial(self.toggle_breakpoint, line)
        ask = partial(self.ask_for_condition, line)
        old = self._breakpoint_at(line)
        if old is None:
            return [("Break before this line", toggle), ("Break here if…", ask)]
        is_enabled = debugger.breakpoints.enabled[old]
        return [
            ("Edit the condition…" if old.condition else "Add a condition…", ask),
            (
                "Disable the breakpoint" if is_enabled else "Enable the breakpoint",
                lambda: self._session.do(lambda debugger: debugger.breakpoints.set(old, not is_enabled)),
            ),
            ("Remove the breakpoint", toggle),
        ]

    def ask_for_condition(self, line: int) -> None:
        if self._view.shown.language != "python":
            self._session.report(StepscopeError("A line breakpoint needs a line of Python. Show such a file first."))
            return
        old = self._breakpoint_at(line)
        shown = self._view.shown

        def replace(debugger: Debugger, condition: str) -> None:
            debugger.breakpoints.set(debugger.breakpoints.at_line(shown.file, line, condition.strip(), shown.source))

        ask_text(
            self._view,
            "Breakpoint",
            f"Stop before {self._place(line)}, if this Python expression is true. Leave it empty to stop every time.",
            old.condition if old else "",
            lambda text: self._session.do(partial(replace, condition=text)),
            check=lambda text: text.strip() and compile_expression(text),
        )

    def ask_for_print(self, line: int, old: LinePrint | None = None) -> None:
        """With `old`, the new one takes its place."""
        if self._view.shown.language != "python":
            self._session.report(StepscopeError("A print needs a line of Python. Show such a file first."))
            return
        file = self._file
        selected = self._view.textCursor().selectedText().strip()

        def add(expression: str) -> None:
            self._session.do(partial(self._add_print, new=LinePrint(file, line, expression.strip()), old=old))

        ask_text(
            self._view,
            "Print",
            f"A Python expression to evaluate just before {self._place(line)} runs. The step is replayed with it.",
            old.expression if old else selected,
            add,
            check=compile_expression,
            verb="Save" if old else "Add",
        )

    async def _add_print(self, debugger: Debugger, new: LinePrint, old: LinePrint | None) -> None:
        if new == old:
            return
        if old is not None:
            debugger.replays.remove_print(old)
        await debugger.replays.add_print(new)
        if debugger.lines.current is None and (steps := openable_steps(debugger)):
            await debugger.replays.open(debugger.history.current_selection().checkpoint, before=steps[0].before)
        self._show_prints()

    def _remove_print(self, old: LinePrint) -> None:
        self._session.do(lambda debugger: debugger.replays.remove_print(old))
