"""The variables of the selected frame, with what its last line changed marked."""

import ast
import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import pairwise

from stepscope.debug.debugger import Debugger
from stepscope.debug.evaluation.watches import without_keywords
from stepscope.debug.lines.cursor import LineCursor
from stepscope.debug.lines.index import last_before
from stepscope.debug.lines.mentions import names_in
from stepscope.debug.lines.setters import line_that_set
from stepscope.debug.lines.stored_places import stored_place
from stepscope.runtime.lines.recording import LineEnding
from stepscope.values.parts import opaque, size_of
from stepscope.values.paths import Step, format_steps
from stepscope.values.tree import MISSING, Tree
from stepscope_gui.panes.state.value_menu import value_menu
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import column
from stepscope_gui.widgets.menus import MenuEntries, copy
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.value_entry import NARROW, ValueEntry, Wording
from stepscope_gui.widgets.value_tree import ValueTree

_SMALL = 10
_ENDINGS = {"returned": "This line returns", "yielded": "This line yields", "raised": "This line raises"}


class LocalsPane(Pane):
    """The pane that shows the selected frame's variables, just before its line runs."""

    title = "Locals"
    empty_text = "Open a step line by line (F7) to see its variables."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tree = ValueTree("Locals", Wording(room=NARROW))
        self.set_content(column(self.tree, margins=(0, 4, 0, 0)), self.tree)
        self.tree.row_selected.connect(self._pick)
        self.tree.row_activated.connect(self._show_in_full)
        self.tree.menu_for = self._menu
        self._read = lru_cache(maxsize=4)(_variables_at)
        """Each line is compared with the one before, so after a move one of the two is known."""

    def reset(self) -> None:
        self.tree.forget()
        self._read.cache_clear()

    def depends_on(self, debugger: Debugger) -> object:
        return debugger.lines.position

    def refresh(self, debugger: Debugger) -> str | None:
        lines = debugger.lines.current
        if lines is None:
            return self.empty_text
        for name in _records_at_fault(lines.cursor):
            self.tree.open_unless_closed((lines.cursor.selected.frame.function, name))
        self.tree.set_roots(_roots(lines.cursor, self._read))
        return None

    def _pick(self, entry: ValueEntry) -> None:
        """A value that the checkpoint holds too leads on to who changed it."""
        debugger = self.session.debugger
        lines = debugger and debugger.lines.current
        checkpoint = debugger and debugger.history.checkpoint_data
        if not lines or not checkpoint or entry.link is None:
            return
        cursor = lines.cursor
        variable = self._read(cursor, entry.link, cursor.moment).get(entry.key[1], MISSING)
        steps = tuple(map(_step_of, entry.key[2:]))
        if path := stored_place(checkpoint, cursor.selected.frame.executor, variable, steps):
            message = checkpoint.in_flight[int(path.steps[0])].ref if path.section == "messages" else None
            self.session.pick_value(path, message)

    def _show_in_full(self, entry: ValueEntry) -> None:
        if entry.value is not MISSING:
            show_in_full(self, self.session, entry.name, entry.value)

    def _menu(self, entry: ValueEntry) -> MenuEntries:
        if entry.value is MISSING:
            return []
        entries = list(value_menu(self, self.session, entry.name, entry.value))
        if entry.link is not None:  # a variable, or a part of one
            expression = without_keywords(format_steps(map(_step_of, entry.key[1:])))
            entries.append(("Copy path", lambda: copy(expression)))
            entries.append(("Add to Watch", lambda: self.session.do(lambda debugger: debugger.watches.add(expression))))
        lines = self.session.debugger and self.session.debugger.lines.current
        if entry.link is not None and lines and lines.origin != "failure":
            entries.append(("Go to the line that set this", lambda: self.session.do(partial(_go_to_setter, entry))))
        return entries


def _go_to_setter(entry: ValueEntry, debugger: Debugger) -> None:
    if (lines := debugger.lines.current) is None:
        return
    found = line_that_set(lines.cursor, entry.link, tuple(map(_step_of, entry.key[1:])))
    if found.moment is not None:
        lines.cursor.go_to(found.moment)
    if found.remark:
        debugger.notices.post("info", found.remark)


def _records_at_fault(cursor: LineCursor) -> list[str]:
    """If the line raises, the small variables of which it reads a part."""
    ending = cursor.line.ending
    statement = cursor.index.statement_at(cursor.moment)
    if cursor.level or ending is None or ending.how != "raised" or statement is None:
        return []
    paths = [each for each in statement.mentions.read if not isinstance(each, ast.Name)]
    names = set[str]().union(*map(names_in, paths))
    return [name for name, tree in cursor.locals().items() if name in names and 0 < (size_of(tree) or 0) <= _SMALL]


def _step_of(name: str) -> Step:
    """From the name of a row."""
    return int(name[1:-1]) if re.fullmatch(r"\[-?\d+\]", name) else name


def _variables_at(cursor: LineCursor, variables: int, moment: int) -> dict[str, Tree]:
    return cursor.values.variables(variables, moment)


def _roots(cursor: LineCursor, read: Callable[[LineCursor, int, int], dict[str, Tree]]) -> Iterator[ValueEntry]:
    frame = cursor.selected.frame
    earlier = _moment_before(cursor)
    old = read(cursor, frame.variables, earlier)
    new = read(cursor, frame.variables, cursor.moment)
    remark = "" if new else "no variables"
    parts = partial(_variables, new, old, frame.variables)
    yield ValueEntry(frame.function, parts=parts, remark=remark, starts_open=True)
    if cursor.level == 0:
        yield from _endings(cursor)
    if cursor.values.state(frame.module, cursor.moment).slots:
        module = os.path.basename(frame.file)
        yield ValueEntry(f"Variables of {module}", parts=partial(_module_variables, cursor, earlier, cursor.moment))


def _moment_before(cursor: LineCursor) -> int:
    """When the frame's last line began. For a frame that is waiting for a call, that line is still running."""
    earlier = last_before(cursor.index.moments_by_frame[cursor.selected.number], cursor.moment)
    return cursor.moment if earlier is None else earlier


def _variables(new: dict[str, Tree], old: dict[str, Tree], holder: int) -> Iterator[ValueEntry]:
    """Each links to the recorded object that holds the variables."""
    for name, value in new.items():
        yield ValueEntry(name, value, old.get(name, MISSING), link=holder)


def _module_variables(cursor: LineCursor, earlier: int, moment: int) -> Iterator[ValueEntry]:
    module = cursor.selected.frame.module
    old = cursor.values.variables(module, earlier)
    new = cursor.values.variables(module, moment)
    # A module's variable is recorded from the first line that names it, and is not new then.
    return _variables(new, new | old, module)


def _endings(cursor: LineCursor) -> Iterator[ValueEntry]:
    """What the call that has just ended returned, and how this line will end."""
    recording = cursor.recording
    stack = cursor.stack(cursor.moment - 1) if cursor.moment > recording.first else []
    for callee, caller in pairwise(stack):
        if caller.number == cursor.selected.number and callee.moment >= recording.first:
            ending = recording.line_at(callee.moment).ending
            if ending is not None:
                value = _value_of(cursor, ending)
                yield ValueEntry(f"{callee.frame.function} {ending.how}", value, value)
    if (ending := cursor.line.ending) is not None:
        value = _value_of(cursor, ending)
        yield ValueEntry(_ENDINGS[ending.how], value, value)


def _value_of(cursor: LineCursor, ending: LineEnding) -> Tree:
    if ending.how == "raised":
        return opaque(ending.value, ending.value)
    return cursor.values.tree(ending.value, ending.moment)
