"""The dialog for one request: what is asked, and a form for the answer."""

from functools import partial
from itertools import islice

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.chats import call_to_approve
from stepscope.debug.queries.earlier_answers import as_entered
from stepscope.graph.node_names import NodeNames
from stepscope.history.requests import StoredRequest
from stepscope.values.codec import Codec
from stepscope.values.data_frames import is_data_frame
from stepscope.values.display import full_text, preview
from stepscope.values.parts import fields_of, size_of
from stepscope.values.pictures import picture_header
from stepscope.values.tree import MISSING, Tree, tag_of
from stepscope_gui.forms.dialog import FormDialog
from stepscope_gui.forms.form import Form
from stepscope_gui.panes.runs.labels import origin_of
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import ElidedLabel, Label, boxed, button, icon_button, row
from stepscope_gui.widgets.dialogs import text_viewer
from stepscope_gui.widgets.value_entry import ValueEntry, Wording, entries_of
from stepscope_gui.widgets.value_tree import ValueTree

_MOST_ROWS = 8
_MOST_TEXTS = 2
_SHORT_TEXT = 40
_LONGEST_LABEL = 300
_MOST_ENTRIES = 1000


class RequestDialog(FormDialog):
    """The dialog that shows one request, with a form for its answer."""

    heading = "Request from {port}"
    dismissed = Signal()
    """By Esc or the window's frame, which leave all requests for later. The button leaves only this one."""

    def __init__(
        self, parent: QWidget, session: Session, debugger: Debugger, request: StoredRequest, form: Form
    ) -> None:
        catalog = debugger.history.catalog
        asked = request.record
        heading = self.heading.format(port=NodeNames(debugger.topology).name(asked.port))
        super().__init__(parent, session, heading, form, "Send", "Later")
        self.request = request
        self.debugger = debugger
        run = catalog.runs.get(request.run)
        step = asked.slot.partition(".")[0]
        where = f"{origin_of(run) if run else ''} · {catalog.run_name(request.run)} · step {step}"
        self._remaining = Label("", "dim")
        top = row(ElidedLabel(heading, bold=True, scale=1.2), self._remaining)
        top.setStretch(0, 1)
        self.add_above(boxed(top), ElidedLabel(where, "dim"))
        self.outline = ValueTree("The request", Wording(quotes_text=False))
        self.show_question(asked.data)
        earlier = None if asked.call else catalog.earlier_answer(request)
        if earlier is not None and earlier.answer is not None:
            self._offer(earlier.answer.value)

    def _offer(self, answer: Tree) -> None:
        """Show the answer that another branch got, with a button for it if the form can hold it."""
        data = as_entered(answer, self.request.record.schema)
        shown = preview(answer if data is MISSING else Codec().encode(data), 80)
        layout = row(ElidedLabel(f"On another branch, the answer was {shown}", "dim"))
        layout.setStretch(0, 1)
        if data is not MISSING:
            layout.addWidget(button("Use it", lambda: self.form.set_value(data)))
        self.add_below(boxed(layout))

    def show_remaining(self, count: int) -> None:
        self._remaining.show_text(f"{count:,} more in the inbox" if count else "")

    def cancel(self) -> None:
        super().reject()

    def reject(self) -> None:
        self.dismissed.emit()
        super().reject()

    def show_question(self, data: Tree) -> None:
        """Long texts get room to be read in; all else is an outline."""
        call = fields_of(fields_of(data).get("function_call"))
        if call and call_to_approve(data):  # its arguments are what is judged, so they are shown whole
            data = {"tool": call["name"], "arguments": call.get("arguments")}
        if is_data_frame(data) or tag_of(data) == "ndarray" or picture_header(data):  # these have viewers of their own
            data = {"request": data}
        if not size_of(data):
            self.add_above(_readable("The request", full_text(data)))
            return
        entries = list(islice(entries_of(data, data, None), _MOST_ENTRIES))
        texts = [
            each for each in entries if type(each.new) is str and (len(each.new) > _SHORT_TEXT or "\n" in each.new)
        ]
        texts = texts[:_MOST_TEXTS]
        roots = [each for each in entries if not any(each is text for text in texts)]
        for entry in roots:
            entry.starts_open = (size_of(entry.new) or 0) <= _MOST_ROWS
        self.outline.set_roots(roots)
        rows = min(len(self.outline.entries), _MOST_ROWS)
        self.outline.setFixedHeight(rows * self.outline.verticalHeader().defaultSectionSize() + 4)
        self.outline.row_activated.connect(self._show_entry)
        if roots:
            self.add_above(self.outline)
        for entry in texts:
            opening = icon_button("eye", f"Open {entry.name} in its viewer", partial(self._show_entry, entry))
            heading = row(ElidedLabel(entry.name, "dim"), opening)
            heading.setStretch(0, 1)
            self.add_above(boxed(heading), _readable(entry.name, entry.new))

    def _show_entry(self, entry: ValueEntry) -> None:
        if not entry.is_more:
            show_in_full(self, self.session, entry.name, entry.value, self.request.run)

    async def submit(self) -> None:
        await self.debugger.answers.send(self.request.id, self.form.user_input())


def _readable(name: str, text: str) -> QWidget:
    if len(text) < _LONGEST_LABEL and text.count("\n") < 4 and max(map(len, text.split()), default=0) < _SHORT_TEXT:
        return Label(text, wrap=True)
    viewer = text_viewer(name, text)
    viewer.setMinimumHeight(viewer.fontMetrics().lineSpacing() * 6)
    viewer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
    return viewer
