"""Answers "who changed this?" for a value and "what caused this?" for a message. Every row is a link."""

import time
from collections.abc import Callable, Iterator

from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.control.written_lines import show_lines_of
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope.debug.queries.chats import one_line_summary
from stepscope.debug.queries.provenance import (
    MessageCause,
    ValueWrite,
    causes_of,
    sender_of,
    sent_in,
    writes_to,
    written_by,
)
from stepscope.debug.queries.traces import measure
from stepscope.history.document import CheckpointData
from stepscope.history.records import MessageRef
from stepscope.history.value_paths import ValuePath
from stepscope.values.data_frames import changed_columns
from stepscope.values.display import shorten
from stepscope.values.parts import fields_of, is_sequence, size_of
from stepscope.values.paths import Steps, format_steps
from stepscope.values.summaries import change_texts, count_text, growth_text, summary
from stepscope.values.tree import MISSING, Tree, same
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, button, column, row
from stepscope_gui.widgets.link_list import LinkList, LinkRow
from stepscope_gui.widgets.menus import MenuEntries
from stepscope_gui.widgets.pane import CheckpointPane

_BATCH = 500
_SHOW_LINES = "Show its lines"
_SHOW_EVERY_SECONDS = 0.05


class WhyPane(CheckpointPane):
    """The pane that lists the changes to a value, or the causes of a message."""

    title = "Why"
    empty_text = "Select a value to see who changed it,\nor a message to see what caused it."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.heading = ElidedLabel(bold=True)
        self.table = LinkList("Why")
        self.remark = Label("", "changed", wrap=True, scale=0.9)
        self.remark.setContentsMargins(12, 0, 12, 0)
        self.plot_button = button("Plot", lambda: session.plot_asked.emit(self._subject))
        self.break_button = button("Break on change", self._break)
        self.edit_button = button("Edit…", lambda: session.edit_asked.emit(self._subject))
        self.more_button = button("More", self._more_or_stop)
        buttons = row(self.plot_button, self.break_button, self.edit_button, STRETCH, margins=(12, 2, 12, 8))
        heading = row(self.heading, self.more_button, margins=(12, 10, 12, 0))
        heading.setStretch(0, 1)
        self.set_content(column(heading, self.table, self.remark, buttons, gap=4), self.table)
        self.table.row_selected.connect(self._follow)
        self.table.row_activated.connect(self._ask_about_message)
        self.table.action_chosen.connect(self._show_lines)
        self.table.menu_for = self._menu
        session.why_asked.connect(self._ask)
        session.changed.connect(self._drop_stale_remark)
        self.reset()

    def reset(self) -> None:
        self._subject: ValuePath | MessageRef | None = None
        self._listed_for = ""
        self._followed = ""
        self._source: Iterator[ValueWrite | MessageCause | None] = iter(())
        self._links: list[LinkRow] = []
        self._part: Steps = ()
        """Of the message that is asked about, the part that the user picked."""
        self._remark_is_about: object = None
        self.table.set_rows([])
        self.remark.show_text("")

    def _ask(self, subject: ValuePath | MessageRef) -> None:
        self._subject = subject
        self._part = self._picked_part(subject)
        self._listed_for = ""
        self.force_refresh()

    def _picked_part(self, subject: ValuePath | MessageRef) -> Steps:
        path = self.session.selected_path
        checkpoint = self.session.selection.checkpoint_data if self.session.selection else None
        if path is None or path.section != "messages" or checkpoint is None:
            return ()
        picked = [(index,) for index, each in enumerate(checkpoint.in_flight) if each.ref == subject]
        return path.steps[1:] if path.steps[:1] in picked else ()

    def depends_on(self, debugger: Debugger) -> object:
        return self.session.scheduler.is_following_fast_run or super().depends_on(debugger)

    def show_checkpoint(self, selection: Selection, checkpoint: CheckpointData) -> str | None:
        subject = self._subject
        if subject is None:
            return self.empty_text
        is_value = isinstance(subject, ValuePath)
        if is_value and self.session.scheduler.is_following_fast_run:
            return f"Pause, or select a checkpoint, to see who changed {subject}."
        # Following one of the list's own links must leave the list as it is.
        if not self._listed_for or (is_value and selection.checkpoint not in (self._listed_for, self._followed)):
            self._listed_for = selection.checkpoint
            self._followed = ""
            self._links = []
            self.remark.show_text("")
            reader = selection.catalog.reader
            if isinstance(subject, ValuePath):
                self._source = writes_to(reader, selection.line, selection.position, subject)
            else:
                self._source = causes_of(reader, subject)
            self.table.set_rows([])
            self.start_work(self._find())
        end = format_steps(subject.steps[-2:]) if isinstance(subject, ValuePath) else ""
        self.heading.short_text = end and f"Who changed …{end}?"
        self.heading.setText(f"Who changed {subject}?" if is_value else "What caused this message?")
        for each in (self.break_button, self.edit_button):
            each.setVisible(is_value)
        self.plot_button.setVisible(
            isinstance(subject, ValuePath) and measure(subject.value_in(checkpoint)) is not None
        )
        self._mark(selection.checkpoint)
        return None

    def _mark(self, checkpoint: str) -> None:
        if _checkpoint_of(self.table.subject) != checkpoint:
            self.table.set_current_row(
                next((i for i, link in enumerate(self._links) if _checkpoint_of(link.subject) == checkpoint), None)
            )

    async def _find(self) -> None:
        self.more_button.setText("Stop")
        wanted = len(self._links) + _BATCH
        shown = time.monotonic()
        async for found in iterate_cooperatively(
            (each or () for each in self._source), self.session.scheduler.yield_to_ui
        ):
            if found:
                self._links.append(_link(found)._replace(action=_SHOW_LINES if _has_lines(found) else ""))
            if len(self._links) == wanted:
                self.more_button.setText("More")
                self.more_button.show()
                break
            if time.monotonic() - shown > _SHOW_EVERY_SECONDS:
                self.table.set_rows(list(self._links))
                self.more_button.show()
                shown = time.monotonic()
        else:
            self.more_button.hide()
        self.table.set_rows(list(self._links) or [LinkRow(None, "", "Nobody, up to this step.", "")])

    def _more_or_stop(self) -> None:
        if self.is_working:
            self.stop_work()
            self.more_button.setText("More")
        else:
            self.start_work(self._find())

    def _follow(self, found: ValueWrite | MessageCause) -> None:
        self._followed = _checkpoint_of(found)
        self.session.select(self._followed)

    def _ask_about_message(self, found: ValueWrite | MessageCause) -> None:
        ref = found.message if isinstance(found, ValueWrite) else found.ref
        if ref:
            self._ask(ref)

    def _menu(self, found: ValueWrite | MessageCause) -> MenuEntries:
        entries: list[tuple[str, Callable[[], object]]] = []
        if _has_lines(found):
            entries.append((_SHOW_LINES, lambda: self._show_lines(found)))
        return [*entries, ("What caused its message?", lambda: self._ask_about_message(found))]

    def _show_lines(self, found: ValueWrite | MessageCause) -> None:
        subject = self._subject
        selection = self.session.selection
        if selection is None:
            return
        part = self._part if isinstance(found, MessageCause) and found.ref == subject else ()

        async def show(debugger: Debugger) -> None:
            reader = debugger.history.catalog.reader
            if isinstance(found, MessageCause):
                written = sent_in(reader, found, part)
            else:
                assert isinstance(subject, ValuePath)
                written = written_by(reader, selection.line, found, subject)
            self._followed = written.checkpoint
            debugger.history.select(written.checkpoint)
            line = await show_lines_of(written, debugger.replays, debugger.lines)
            if line is not None and subject == self._subject:
                self._remark_is_about = self._selected_line()
                self.remark.show_text(line.remark)

        self.session.do(show)

    def _selected_line(self) -> object:
        lines = self.session.debugger and self.session.debugger.lines.current
        return lines and (lines.cursor, lines.cursor.moment)

    def _drop_stale_remark(self) -> None:
        if self._remark_is_about is not None and self._remark_is_about != self._selected_line():
            self._remark_is_about = None
            self.remark.show_text("")

    def _break(self) -> None:
        self.session.do(lambda debugger: debugger.breakpoints.set(Breakpoint("change", str(self._subject))))


def _checkpoint_of(found: ValueWrite | MessageCause | None) -> str:
    if found is None:
        return ""
    if isinstance(found, ValueWrite):
        return found.checkpoint
    return found.ref.checkpoint


def _has_lines(found: ValueWrite | MessageCause) -> bool:
    """Whether an executor did it, rather than a person or a fan-in."""
    return bool(found.executor) if isinstance(found, ValueWrite) else found.message.call is not None


def _link(found: ValueWrite | MessageCause) -> LinkRow:
    if isinstance(found, MessageCause):
        message = found.message
        targets = ", ".join(route.target for route in message.routes if route.status != "dropped") or "nowhere"
        verb = "from"
        if message.answers:
            verb = "answer at"
        elif found.is_aside:
            verb = "joined with this from"
        return LinkRow(
            found,
            f"step {found.step}",
            one_line_summary(message.value, 120),
            f"{verb} {sender_of(message)} to {targets}",
            names=[message.source, *(route.target for route in message.routes)],
        )
    old = found.old
    new = found.new
    if is_sequence(old) and is_sequence(new) and size_of(old) != size_of(new):
        change = growth_text(old, new)
    elif old is MISSING:
        change = summary(new)
    elif names := changed_columns(old, new) or _changed_fields(old, new):
        change = shorten(f"changed {', '.join(names)}", 80)
    elif size_of(new) and summary(old) == summary(new):
        change = f"changed within {count_text(new)}"
    else:
        was, now = change_texts(old, new)
        change = f"{shorten(was, 24)} → {now}"
    cause = f"by {found.executor}, {found.cause}" if found.executor else found.cause
    return LinkRow(found, f"step {found.step}", change, cause, names=[found.executor])


def _changed_fields(old: Tree, new: Tree) -> list[str]:
    """Of two mappings or records with several fields, whose summaries would begin alike."""
    before = fields_of(old)
    after = fields_of(new)
    if not before or len(after) < 2:
        return []
    return [name for name in before | after if not same(before.get(name, MISSING), after.get(name, MISSING))]
