"""Shows what a request asks."""

from functools import partial
from itertools import islice

from PySide6.QtWidgets import QSizePolicy, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.chats import call_to_approve
from stepscope.history.requests import StoredRequest
from stepscope.values.data_frames import is_data_frame
from stepscope.values.display import full_text
from stepscope.values.parts import fields_of, size_of
from stepscope.values.pictures import picture_header
from stepscope.values.tree import Tree, tag_of
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import ElidedLabel, Label, column, icon_button, row
from stepscope_gui.widgets.dialogs import text_viewer
from stepscope_gui.widgets.value_entry import ValueEntry, Wording, entries_of
from stepscope_gui.widgets.value_tree import ValueTree

_MOST_ROWS = 8
_MOST_TEXTS = 2
_SHORT_TEXT = 40
_LONGEST_LABEL = 300
_MOST_ENTRIES = 1000


class RequestView(QWidget):
    """What one request asks, for the dialog and for Review mode. Its holder shows the heading."""

    def __init__(
        self,
        session: Session,
        debugger: Debugger,
        request: StoredRequest,
        *,
        is_compact: bool,
        in_form: frozenset[str] = frozenset(),
    ) -> None:
        """`in_form` names the request's fields that the answer's form shows, so that they are not shown twice."""
        super().__init__()
        self._session = session
        self._request = request
        self._layout = column(gap=4)
        self.setLayout(self._layout)
        self.outline = ValueTree("The request", Wording(quotes_text=False))
        data = request.record.data
        if request.record.call:
            asked = dict(data)
            self._layout.addWidget(Label(asked.pop("doubt"), wrap=True))
            earlier = asked.pop("earlier", {})
            data = {**_arguments(asked, ""), **_arguments(earlier, "earlier ")} or "It has no arguments."
        self._show(data)

    def _show(self, data: Tree) -> None:
        """Long texts get room to be read in; all else is an outline."""
        call = fields_of(fields_of(data).get("function_call"))
        if call and call_to_approve(data):  # its arguments are what is judged, so they are shown whole
            data = {"tool": call["name"], "arguments": call.get("arguments")}
        if is_data_frame(data) or tag_of(data) == "ndarray" or picture_header(data):  # these have viewers of their own
            data = {"request": data}
        if not size_of(data):
            self._layout.addWidget(_readable("The request", full_text(data)))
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
            self._layout.addWidget(self.outline)
        for entry in texts:
            opening = icon_button("eye", f"Open {entry.name} in its viewer", partial(self._show_entry, entry))
            heading = row(ElidedLabel(entry.name, "dim"), opening)
            heading.setStretch(0, 1)
            self._layout.addLayout(heading)
            self._layout.addWidget(_readable(entry.name, entry.new))

    def _show_entry(self, entry: ValueEntry) -> None:
        if not entry.is_more:
            show_in_full(self, self._session, entry.name, entry.value, self._request.run)


def _readable(name: str, text: str) -> QWidget:
    if len(text) < _LONGEST_LABEL and text.count("\n") < 4 and max(map(len, text.split()), default=0) < _SHORT_TEXT:
        return Label(text, wrap=True)
    viewer = text_viewer(name, text)
    viewer.setMinimumHeight(viewer.fontMetrics().lineSpacing() * 6)
    viewer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
    return viewer


def _arguments(call: Tree, prefix: str) -> Tree:
    args = call.get("args") or []
    kwargs = call.get("kwargs") or {}
    numbered = {f"argument {number}" if len(args) > 1 else "argument": each for number, each in enumerate(args, 1)}
    return {prefix + name: each for name, each in (numbered | kwargs).items()}
