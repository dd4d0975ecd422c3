"""The console: expressions at the selected checkpoint and line, or Python in a frame that is stopped."""

import re
from functools import partial
from itertools import count

from msgspec import UNSET
from PySide6.QtCore import Signal

from stepscope.debug.debugger import Debugger
from stepscope.debug.evaluation.completion import Completions, start_of_word
from stepscope.debug.evaluation.evaluator import Evaluator, Result
from stepscope.debug.evaluation.scope import Scope
from stepscope.errors import StepscopeError
from stepscope.values.tree import MISSING
from stepscope_gui.panes.console.evaluating import (
    complete_from_history,
    selected_place,
    selected_scope,
    slow_result,
)
from stepscope_gui.panes.console.expression_edit import ExpressionEdit
from stepscope_gui.panes.console.transcript import ConsoleEntry, Transcript
from stepscope_gui.panes.state.value_menu import value_menu
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import Label, button, column, restyle, row, tip
from stepscope_gui.widgets.menus import MenuEntries, copy
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.value_entry import ValueEntry

_MOST_ENTRIES = 50
_KEYS = "Enter evaluates, Tab completes, Up and Down bring back earlier lines."


class ConsolePane(Pane):
    """The pane that evaluates what is typed. Its newest entry follows the selection."""

    title = "Console"
    first_used = Signal()
    """Something was typed while there were no entries."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.entries: list[ConsoleEntry] = []
        self._numbers = count()
        self._typed: list[str] = []
        self._recalled = 0
        """The index in `_typed` of the line that shows. Past the end, that is the draft."""
        self._draft = ""
        self._evaluated_at: object = None
        self.transcript = Transcript()
        self.transcript.setMinimumHeight(1)  # so that the prompt is the last to lose room
        self.prompt = Label("›", "accent", bold=True)
        self.input = ExpressionEdit(session, "Expression", self._complete)
        self.input.setToolTip(tip(_KEYS))
        self.watch_button = button("Add to Watch", self._watch_newest, hint="Watch the expression that was typed last")
        self.clear_button = button("Clear", self.clear)
        for each in (self.watch_button, self.clear_button):
            each.setProperty("link", "other")
        line = row(self.prompt, self.input, self.watch_button, self.clear_button, margins=(12, 0, 8, 6))
        self.set_content(column(self.transcript, line, gap=2), self.input)
        self.input.submitted.connect(self._submit)
        self.input.cancelled.connect(self.input.clear)
        self.input.arrow_pressed.connect(self._recall)
        self.transcript.row_activated.connect(self._enter)
        self.transcript.menu_for = self._menu
        self._show()

    def reset(self) -> None:
        self.clear()

    def clear(self) -> None:
        for entry in self.entries:
            if not entry.is_python:
                entry.stop()
        self.entries = []
        self.transcript.forget()
        self._show()

    def depends_on(self, debugger: Debugger) -> object:
        return selected_place(debugger), _live_level(debugger)

    def refresh(self, debugger: Debugger) -> str | None:
        is_live = _live_level(debugger) is not None
        self.prompt.setText("Python ›" if is_live else "›")
        restyle(self.prompt, "tone", "changed" if is_live else "accent")
        if is_live:
            self.input.setPlaceholderText("Real Python in the stopped frame. It can change the run")
        elif debugger.lines.current is not None:
            self.input.setPlaceholderText("An expression, at this checkpoint and line")
        else:
            self.input.setPlaceholderText("An expression, at this checkpoint")
        if self.entries and self._evaluated_at != selected_place(debugger):
            self._evaluate(debugger, self.entries[-1])
            self._show()
        return None

    def _show(self) -> None:
        scroller = self.transcript.verticalScrollBar()
        was_at_end = scroller.value() == scroller.maximum()
        self.transcript.show_entries(self.entries)
        if was_at_end:
            self.transcript.scroll_to_newest()
        self.watch_button.setEnabled(bool(self.entries))
        self.clear_button.setEnabled(bool(self.entries))

    def _submit(self, text: str) -> None:
        debugger = self.session.debugger
        if debugger is None:
            return
        self._typed = [*(each for each in self._typed if each != text), text]
        self._recalled = len(self._typed)
        self.input.clear()
        if not self.entries:
            self.first_used.emit()
        level = _live_level(debugger)
        entry = ConsoleEntry(next(self._numbers), text, is_python=level is not None)
        self.entries = [*self.entries, entry][-_MOST_ENTRIES:]
        if level is not None:
            scope = selected_scope(debugger)
            entry.place = f"Python in {scope.line}" if scope else "Python"
            entry.task = self.session.spawn(self._run_python(debugger, entry, level))
        else:
            try:
                entry.evaluator = Evaluator(text)
            except StepscopeError as error:
                entry.result = Result(error=str(error))
            self._evaluate(debugger, entry)
        self._show()
        self.transcript.scroll_to_newest()

    def _evaluate(self, debugger: Debugger, entry: ConsoleEntry) -> None:
        if entry.evaluator is None:
            return
        entry.stop()
        self._evaluated_at = selected_place(debugger)
        scope = selected_scope(debugger)
        if scope is None:
            selection = debugger.history.selection
            entry.place = ""
            entry.result = Result(error=selection.problem if selection else "No checkpoint yet. Press Run (F5).")
            return
        entry.place = scope.place
        entry.remark = entry.evaluator.warning(scope)
        entry.result = entry.evaluator.quick_result(scope)
        if entry.result is None:
            entry.task = self.session.spawn(self._evaluate_slowly(entry, entry.evaluator, scope))

    async def _evaluate_slowly(self, entry: ConsoleEntry, evaluator: Evaluator, scope: Scope) -> None:
        self._finish(entry, await slow_result(self.session, evaluator, scope))

    async def _run_python(self, debugger: Debugger, entry: ConsoleEntry, level: int) -> None:
        try:
            evaluation = await debugger.line_stops.execute(entry.text, level)
        except StepscopeError as error:
            self._finish(entry, Result(error=str(error)))
            return
        entry.remark = evaluation.printed
        self._finish(entry, Result(MISSING if evaluation.value is UNSET else evaluation.value, evaluation.error))

    def _finish(self, entry: ConsoleEntry, result: Result) -> None:
        entry.result = result
        self._show()
        if entry in self.entries[-1:]:
            self.transcript.scroll_to_newest()

    async def _complete(self, text: str, position: int) -> Completions:
        debugger = self.session.debugger
        if debugger is None or (level := _live_level(debugger)) is None:
            return await complete_from_history(self.session, text, position)
        before = text[:position]
        if re.search(r"""\[["'][^"']*$|\]\.[\w.]*$""", before):  # the frame completes only dotted names
            return await complete_from_history(self.session, text, position)
        try:
            names = await debugger.line_stops.complete(before, level)
        except StepscopeError:  # the run has gone on meanwhile
            return Completions()
        return Completions(start_of_word(before), tuple(names))

    def _recall(self, direction: int) -> None:
        if self._recalled == len(self._typed):
            self._draft = self.input.text()
        self._recalled = max(0, min(self._recalled + direction, len(self._typed)))
        self.input.setText([*self._typed, self._draft][self._recalled])

    def _watch(self, entry: ConsoleEntry) -> None:
        self.session.do(lambda debugger: debugger.watches.add(entry.text))

    def _watch_newest(self) -> None:
        self._watch(self.entries[-1])

    def _enter(self, shown: ValueEntry) -> None:
        if shown.value is not MISSING:
            show_in_full(self, self.session, shown.link.text, shown.value)
        elif len(shown.key) == 1:
            self.transcript.set_open(shown, True)
            self.input.setText(shown.link.text)
            self.input.setFocus()

    def _menu(self, shown: ValueEntry) -> MenuEntries:
        entry: ConsoleEntry | None = shown.link
        if entry is None:
            return []
        result = entry.result or Result()
        value = result.value if shown.value is MISSING else shown.value
        entries = [] if value is MISSING else list(value_menu(self, self.session, entry.text, value))
        if result.error:
            entries.append(("Copy message", partial(copy, result.error)))
        return [
            *entries,
            ("Copy expression", partial(copy, entry.text)),
            ("Add to Watch", partial(self._watch, entry)),
            ("Clear console", self.clear),
        ]


def _live_level(debugger: Debugger) -> int | None:
    """The selected frame's level, if the cursor is on the line at which a live run is stopped."""
    lines = debugger.lines.current
    if lines is None or lines.origin != "live" or debugger.line_stops.stopped is None:
        return None
    return None if debugger.line_stops.is_looking_back else lines.cursor.level
