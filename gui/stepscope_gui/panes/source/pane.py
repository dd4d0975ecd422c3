"""The code that matters at the selected checkpoint: what failed, what the user picked, or what just ran."""

import os

from stepscope.debug.debugger import Debugger
from stepscope_gui.panes.source.code_view import CodeView
from stepscope_gui.panes.source.editor import open_in_editor
from stepscope_gui.panes.source.files import read_source
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import PANE_MARGINS, ElidedLabel, Label, button, column, row
from stepscope_gui.widgets.pane import Pane

SourceLocation = tuple[str, int]

_LANGUAGES = {".py": "python", ".yaml": "yaml", ".yml": "yaml"}


class SourcePane(Pane):
    """The pane that shows the source code of a failure or of a handler."""

    title = "Source"
    empty_text = "Select an executor on the graph to see its code."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.heading = ElidedLabel("", "dim")
        self.code = CodeView()
        self.warning = Label(
            "The file was saved after this run began, so its lines may have moved.", "changed", wrap=True, scale=0.9
        )
        header = row(self.heading, button("Open in editor", lambda: open_in_editor(self, session, *self._location)))
        header.setStretch(0, 1)
        self.set_content(column(column(header, self.warning, margins=PANE_MARGINS), self.code, gap=2), self.code)
        self._location: SourceLocation = ("", 0)
        self._asked: SourceLocation | None = None
        session.source_asked.connect(self._ask)

    def _ask(self, file: str, line: int) -> None:
        self._asked = file, line
        self.force_refresh()

    def depends_on(self, debugger: Debugger) -> object:
        controller = debugger.workflow.controller
        selection = debugger.history.selection
        return (
            super().depends_on(debugger),
            self.session.executor,
            self.session.outdated,
            controller and controller.load_error,
            selection and selection.failures,
        )

    def refresh(self, debugger: Debugger) -> str | None:
        selection = debugger.history.selection
        error = debugger.workflow.load_error
        failures = []
        if error is not None:
            failures = [error.failure]
        elif selection is not None:
            failures = selection.failures
        failed = [
            (each.file, each.line) for each in failures if each.file and self.session.executor in ("", each.executor)
        ]
        location = self._asked or next(iter(failed), None) or self._handler(debugger)
        self._asked = None
        if location is None:
            return self.empty_text
        self._location = location
        file, line = location
        text = read_source(file)
        self.heading.setText(f"{os.path.basename(file)}, line {line}")
        self.warning.setVisible(
            selection is not None and error is None and os.path.getmtime(file) > selection.segment.record.at
        )
        language = _LANGUAGES.get(os.path.splitext(file)[1].lower(), "text")
        self.code.show_code(text, language, line, "failed" if location in failed else "accent")
        return None

    def _handler(self, debugger: Debugger) -> SourceLocation | None:
        topology = debugger.topology
        if topology is None:
            return None
        checkpoint = debugger.history.checkpoint_data
        calls = checkpoint.record.calls if checkpoint else []
        ran = {call.executor: call.handler for call in calls}
        for path in (self.session.executor, *ran, topology.start):
            node = topology.node(path)
            if node is not None and node.file:
                return node.file, node.lines.get(ran.get(path, ""), min(node.lines.values(), default=1))
        return None
