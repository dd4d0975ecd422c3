"""A framework's long-term store as of the selected checkpoint. What the step did to it comes first."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.long_term_store import (
    StoreCall,
    key_text,
    namespace_text,
    own_store_notice,
    store_calls,
    what_happened,
)
from stepscope.history.document import CheckpointData
from stepscope.history.item_log import ItemRecord, ItemWrite, open_writes
from stepscope.history.items import ItemReader, StoreSection, store_section
from stepscope.values.display import counted
from stepscope.values.summaries import summary
from stepscope.values.tree import Tree
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import PANE_MARGINS, Label, column
from stepscope_gui.widgets.table import Cell, LazyRows, Row, Table

_WIDTH = 300
_VERBS = {"get": "read", "put": "written", "delete": "deleted", "search": "searched"}


class LongTermView(QWidget):
    """The table of a long-term store's items, under a line that says whose store it is."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.caption = Label("", "dim", wrap=True)
        self.table = Table("Long-term store", (16, 14, 0, 24), ("Namespace", "Key", "Value", "Last change"))
        self.table.row_activated.connect(self._show_value)
        self.setLayout(column(column(self.caption, margins=PANE_MARGINS), self.table, gap=2))
        self.reset()

    def reset(self) -> None:
        self.table.set_rows([])
        self._reader: ItemReader | None = None

    def _show_value(self, subject: object) -> None:
        if isinstance(subject, StoreCall) or (isinstance(subject, ItemRecord) and not subject.is_deleted):
            show_in_full(
                self, self.session, f"{namespace_text(subject.namespace)} {key_text(subject.key)}", subject.value
            )

    def show_checkpoint(self, selection: Selection, checkpoint: CheckpointData) -> None:
        record_store = selection.catalog.record_store
        if self._reader is None or self._reader.record_store is not record_store:
            self._reader = ItemReader(record_store)
        at = self._reader.items_at(checkpoint)
        older = [write for write in at.items if write.header.checkpoint != checkpoint.id]
        newer = [write for write in at.items if write.header.checkpoint == checkpoint.id]
        shown: list[StoreCall | ItemWrite] = [*store_calls(checkpoint), *newer, *at.deleted, *older]
        self.caption.setText(_caption(store_section(checkpoint.document) or StoreSection(), len(at.items)))
        # A store may be large, so only the rows on screen are read.
        self.table.set_rows(LazyRows(len(shown), partial(_row, selection, shown)))


def _caption(section: StoreSection, count: int) -> str:
    sentences = []
    if section.parts or not section.own:
        whose = "This fork's copy of the long-term store" if section.is_copy else "The project's long-term store"
        sentences.append(f"{whose} has {counted(count, 'item')} at this step.")
    if section.own:
        sentences.append(own_store_notice(section.own))
    return " ".join(sentences)


def _row(selection: Selection, shown: Sequence[StoreCall | ItemWrite], index: int) -> Row:
    subject = shown[index]
    if isinstance(subject, StoreCall):
        return _call_row(subject)
    [item] = open_writes(selection.catalog.record_store, [subject])
    is_new = item.checkpoint == selection.checkpoint
    change = f"this step: {what_happened(item)}"
    if not is_new:
        run = selection.catalog.run_name(item.checkpoint.partition("-")[0])
        change = ": ".join(filter(None, (run, item.executor)))
    value = Cell("deleted", "dim") if item.is_deleted else _value_cell(item.value)
    cells = [Cell(namespace_text(item.namespace)), Cell(key_text(item.key)), value, Cell(change, "dim")]
    return Row(cells, item, "changed" if is_new else "", "\n".join(cell.text for cell in cells))


def _value_cell(value: Tree) -> Cell:
    return Cell(summary(value, _WIDTH, small=_WIDTH), mono=True)


def _call_row(call: StoreCall) -> Row:
    value = _value_cell(call.value)
    if call.value is None:
        value = Cell("no such item" if call.verb == "get" else "deleted", "dim")
    change = Cell(f"this step: {_VERBS.get(call.verb, call.verb)} by {call.executor}", "dim")
    cells = [Cell(namespace_text(call.namespace)), Cell(key_text(call.key)), value, change]
    tint = "changed" if call.verb in ("put", "delete") else ""
    return Row(cells, call, tint, "\n".join(cell.text for cell in cells))
