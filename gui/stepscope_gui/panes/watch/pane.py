"""The Watch list: expressions whose values follow the selection, with what changed marked."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtWidgets import QSizePolicy

from stepscope.debug.debugger import Debugger
from stepscope.debug.evaluation.evaluator import Evaluator, Result
from stepscope.debug.evaluation.scope import Scope
from stepscope.debug.evaluation.trace import plotted_number
from stepscope.errors import StepscopeError
from stepscope.values.tree import MISSING
from stepscope_gui.panes.console.evaluating import (
    PENDING,
    complete_from_history,
    selected_place,
    selected_scope,
    slow_result,
)
from stepscope_gui.panes.console.expression_edit import ExpressionEdit
from stepscope_gui.panes.state.value_menu import value_menu
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import Label, add_key, column, restyle, row
from stepscope_gui.widgets.menus import MenuEntries, copy
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.value_entry import ValueEntry, Wording
from stepscope_gui.widgets.value_tree import ValueTree

_MOST_ROWS_SHOWN = 9
_SHARE_OF_WINDOW = 0.25
_KEYS = "F2 edits it, Delete removes it, Ctrl+Up and Ctrl+Down move it."


@dataclass
class _NoValue(ValueEntry):
    """The row of a watch that has no value here. Its `remark` says why."""

    @property
    def is_heading(self) -> bool:
        return False

    @property
    def hint(self) -> str:
        return f"{self.name}\n{self.remark}\n{_KEYS}"


class WatchPane(Pane):
    """The pane that lists the watches, and adds, edits, moves and removes them. It is as tall as its rows."""

    title = "Watch"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._evaluators: dict[str, Evaluator] = {}
        self._rows: dict[str, ValueEntry] = {}
        self._edited = ""
        """The watch that the input will replace."""
        self.tree = ValueTree("Watches", Wording(is_exact=True))
        self.input = ExpressionEdit(session, "Watch expression", partial(complete_from_history, session))
        self.remark = Label("", "failed", wrap=True, scale=0.92)
        header = column(row(Label("Watch", bold=True), self.input, gap=10), self.remark, margins=(12, 6, 12, 4), gap=2)
        self.set_content(column(header, self.tree, gap=0), self.input)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.input.submitted.connect(self._submit)
        self.input.cancelled.connect(self._end_editing)
        self.input.textEdited.connect(lambda: self._show_remark(""))
        self.tree.row_activated.connect(self._enter)
        self.tree.menu_for = self._menu
        self.tree.rows.rowsInserted.connect(self._fit)
        self.tree.rows.rowsRemoved.connect(self._fit)
        for key, command in (
            ("F2", self._edit),
            ("Delete", self._remove),
            ("Ctrl+Up", partial(self._move, -1)),
            ("Ctrl+Down", partial(self._move, 1)),
        ):
            add_key(self.tree, key, partial(self._on_selected, command))
        self._end_editing()

    def reset(self) -> None:
        self._evaluators = {}
        self._rows = {}
        self.tree.forget()
        self._end_editing()

    def depends_on(self, debugger: Debugger) -> object:
        watches = debugger.watches
        return watches.expressions, watches.unreadable, watches.expressions and selected_place(debugger)

    def refresh(self, debugger: Debugger) -> str | None:
        self.stop_work()
        texts = debugger.watches.expressions
        scope = selected_scope(debugger) if texts else None
        parent = debugger.history.current_selection().parent() if scope else None
        scope_before = scope._replace(checkpoint=parent) if scope and parent else scope
        self._evaluators = {text: each for text, each in self._evaluators.items() if text in texts}
        self._rows = {text: self._quick_row(text, scope, scope_before) for text in texts}
        slow = [text for text, each in self._rows.items() if each.remark == PENDING]
        if slow and scope and scope_before:
            self.start_work(self._evaluate_slowly(slow, scope, scope_before))
        self.tree.set_roots(self._rows.values())
        if not self.input.property("wrong"):
            self._show_remark("")
        return None

    def _quick_row(self, text: str, scope: Scope | None, scope_before: Scope | None) -> ValueEntry:
        try:
            evaluator = self._evaluators.get(text) or self._evaluators.setdefault(text, Evaluator(text))
        except StepscopeError as error:  # in a file that was edited by hand
            return _NoValue(text, remark=str(error))
        if scope is None or scope_before is None:
            return _NoValue(text, remark="no checkpoint")
        old = evaluator.quick_result(scope_before)
        new = evaluator.quick_result(scope)
        return _NoValue(text, remark=PENDING) if new is None or old is None else _row(text, new, old)

    async def _evaluate_slowly(self, texts: list[str], scope: Scope, scope_before: Scope) -> None:
        for text in texts:
            evaluator = self._evaluators[text]
            new = await slow_result(self.session, evaluator, scope)
            old = new if new.error else await slow_result(self.session, evaluator, scope_before)
            self._rows[text] = _row(text, new, old)
            self.tree.set_roots(self._rows.values())

    def _fit(self) -> None:
        height = self.tree.verticalHeader().defaultSectionSize()
        most = max(3, min(_MOST_ROWS_SHOWN, int(self.window().height() * _SHARE_OF_WINDOW / height)))
        count = min(self.tree.rows.rowCount(), most)
        self.tree.setVisible(count > 0)
        self.tree.setFixedHeight(count * height + 4)

    def _show_remark(self, problem: str) -> None:
        debugger = self.session.debugger
        self.remark.show_text(problem or (debugger.watches.unreadable if debugger else ""))
        restyle(self.input, "wrong", bool(problem))
        self._fit()

    def _submit(self, text: str) -> None:
        try:
            Evaluator(text)
        except StepscopeError as error:
            self._show_remark(str(error))
            return
        self.session.do(lambda debugger: debugger.watches.replace(self._edited, text))
        self._end_editing()

    def _end_editing(self) -> None:
        self._edited = ""
        self.input.clear()
        self.input.setPlaceholderText("Add an expression")
        self._show_remark("")

    def _on_selected(self, command: Callable[[str], None]) -> None:
        if (entry := self.tree.subject) is not None:
            command(entry.key[0])

    def _edit(self, text: str) -> None:
        self._edited = text
        self.input.setText(text)
        self.input.setPlaceholderText(f"In place of {text}")
        self.input.setFocus()

    def _remove(self, text: str) -> None:
        self.session.do(lambda debugger: debugger.watches.remove(text))

    def _move(self, places: int, text: str) -> None:
        self.session.do(lambda debugger: debugger.watches.move(text, places))

    def _enter(self, entry: ValueEntry) -> None:
        if entry.value is not MISSING:
            show_in_full(self, self.session, entry.name, entry.value)
        elif not entry.is_more:
            self._edit(entry.name)

    def _menu(self, entry: ValueEntry) -> MenuEntries:
        entries = [] if entry.value is MISSING else list(value_menu(self, self.session, entry.name, entry.value))
        if len(entry.key) > 1:
            return entries
        text = entry.name
        if entry.value is MISSING or plotted_number(entry.value) is not None:
            entries.append(("Plot", lambda: self.session.plot_asked.emit(text)))
        return [
            *entries,
            ("Copy expression", partial(copy, text)),
            ("Edit", partial(self._edit, text)),
            ("Move up", partial(self._move, -1, text)),
            ("Move down", partial(self._move, 1, text)),
            ("Remove", partial(self._remove, text)),
        ]


def _row(text: str, new: Result, old: Result) -> ValueEntry:
    if new.error:
        return _NoValue(text, remark=new.error)
    return ValueEntry(text, new.value, new.value if old.is_over_limit else old.value)
