"""The state inspector: all that a checkpoint holds, with what changed marked."""

from collections.abc import Iterator
from functools import partial

from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.debugger import Debugger
from stepscope.debug.evaluation.watches import as_expression
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.differences import joins_of, messages_of, paired_requests
from stepscope.debug.queries.summaries import question_of
from stepscope.debug.queries.traces import measure
from stepscope.history.document import CheckpointData
from stepscope.history.records import MessageRef
from stepscope.history.value_paths import ValuePath
from stepscope.runtime.options import stored_options
from stepscope.values.tree import MISSING, Tree, same
from stepscope_gui.panes.compare.baseline import Baseline, BaselineBox
from stepscope_gui.panes.state.value_menu import value_menu
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import PANE_MARGINS, Label, column, row
from stepscope_gui.widgets.menus import MenuEntries, copy
from stepscope_gui.widgets.pane import CheckpointPane
from stepscope_gui.widgets.value_tree import ValueEntry, ValueTree, entries_of

_MOST_OPEN_EXECUTORS = 12


class StatePane(CheckpointPane):
    """The pane that shows all that the selected checkpoint holds, as a tree."""

    title = "State"
    empty_text = "Each executor's state at the selected checkpoint appears here.\nPress Run (F5) or Step (F10)."

    def __init__(self, session: Session, baseline: Baseline) -> None:
        super().__init__(session)
        self._baseline = baseline
        self.heading = Label("", "dim")
        self.box = BaselineBox(baseline)
        self.tree = ValueTree("State")
        self.set_content(column(row(self.heading, self.box, margins=PANE_MARGINS), self.tree, gap=4), self.tree)
        self.tree.row_selected.connect(self._pick)
        self.tree.row_activated.connect(self._enter)
        self.tree.menu_for = self._menu

    def reset(self) -> None:
        self.tree.forget()

    def depends_on(self, debugger: Debugger) -> object:
        doubts = debugger.history.selection and _calls_in_doubt(debugger.history.selection)
        return super().depends_on(debugger), self._baseline.checkpoint, self.session.executor, doubts

    def show_checkpoint(self, selection: Selection, checkpoint: CheckpointData) -> str | None:
        self.heading.setText(f"Step {checkpoint.step}, compared with")
        self.box.show_choices(selection)
        self.tree.set_roots(
            self._roots(checkpoint, self._baseline.checkpoint_data(selection) or checkpoint, _calls_in_doubt(selection))
        )
        return None

    def _roots(self, new: CheckpointData, old: CheckpointData, doubts: dict[str, Tree]) -> Iterator[ValueEntry]:
        states = new.document["state"]
        before = old.document["state"]
        paths = [
            path for path in states | before if states.get(path) or before.get(path) or path == self.session.executor
        ]
        # Among many executors, those that changed come first.
        unchanged = {path for path in paths if same(states.get(path, {}), before.get(path, {}))}
        closed = set()
        if len(paths) > _MOST_OPEN_EXECUTORS:
            closed = unchanged - {self.session.executor}
        for path in sorted(paths, key=lambda path: (path != self.session.executor, path in closed)):
            now = states.get(path, {})
            was = before.get(path, {})
            yield _section(path, now, was, ValuePath("state", path), path not in closed, "no declared state")
        for group, values in new.document["shared"].items():
            was = old.document["shared"].get(group, {})
            if values or was or not group:
                name = f"Shared state of {group}" if group else "Shared state"
                yield _section(name, values, was, ValuePath("shared", group), True, "empty")
        options_before = stored_options(old.document)
        for name, option in stored_options(new.document).items():
            yield _section(name.capitalize(), option, options_before.get(name, {}), None, True, "empty")
        remark = "" if new.in_flight else "nothing"
        yield ValueEntry(
            "In flight", parts=partial(_messages, new, old), remark=remark, starts_open=True, is_transient=True
        )
        joins = joins_of(new), joins_of(old)
        if any(joins):
            yield _section("Held in fan-ins", *joins, None, True, "nothing", is_transient=True)
        asked_before, asked = paired_requests(old, new)
        yield _section("Open requests", asked | doubts, asked_before, None, True, "none", is_transient=True)
        yield _section(
            "Outputs", new.document["outputs"], old.document["outputs"], ValuePath("outputs"), True, "none yet"
        )

    def _pick(self, entry: ValueEntry) -> None:
        self.session.pick_value(entry.value_path, entry.link if isinstance(entry.link, MessageRef) else None)

    def _enter(self, entry: ValueEntry) -> None:
        if entry.value is not MISSING:
            path = None if entry.new is MISSING else entry.value_path
            show_in_full(self, self.session, str(entry.value_path or entry.name), entry.value, value_path=path)

    def _menu(self, entry: ValueEntry) -> MenuEntries:
        session = self.session
        value_path = entry.value_path
        session.selected_path = value_path
        if entry.value is MISSING:
            return []
        entries = list(value_menu(self, session, str(value_path or entry.name), entry.value, value_path))
        if value_path is None:
            return entries
        entries.append(("Copy path", lambda: copy(str(value_path))))
        entries.append(
            ("Add to Watch", lambda: session.do(lambda debugger: debugger.watches.add(as_expression(value_path))))
        )
        if value_path.section != "outputs" and entry.new is not MISSING:
            entries.append(("Edit and fork…", lambda: session.edit_asked.emit(value_path)))
        if value_path.section != "messages":
            entries.append(
                (
                    "Break on change",
                    lambda: session.do(lambda d: d.breakpoints.set(Breakpoint("change", str(value_path)))),
                )
            )
            if measure(entry.new) is not None:
                entries.append(("Plot", lambda: session.plot_asked.emit(value_path)))
        return entries


def _section(
    name: str,
    new: Tree,
    old: Tree,
    value_path: ValuePath | None,
    is_open: bool,
    if_empty: str,
    *,
    is_transient: bool = False,
) -> ValueEntry:
    parts = partial(entries_of, new, old, value_path) if new or old else None
    return ValueEntry(name, parts=parts, starts_open=is_open, remark="" if new else if_empty, is_transient=is_transient)


def _calls_in_doubt(selection: Selection) -> dict[str, Tree]:
    """They are in no checkpoint, since the step that asks about them has not ended."""
    if not selection.is_present:
        return {}
    asked = selection.catalog.open_requests.values()
    own = [each for each in asked if each.record.call and each.run == selection.segment.run]
    doubts = {}
    for number, request in enumerate(own, 1):
        name = f"{request.record.port}, in doubt"
        if number > 1:
            name += f" ({number})"
        doubts[name] = question_of(request)
    return doubts


def _messages(new: CheckpointData, old: CheckpointData) -> Iterator[ValueEntry]:
    now = messages_of(new)
    was = messages_of(old)
    for index, (name, delivery) in enumerate(zip(now, new.in_flight, strict=True)):
        yield ValueEntry(name, now[name], was.get(name, MISSING), ValuePath("messages", "", (index,)), delivery.ref)
    for name, delivery in zip(was, old.in_flight, strict=True):
        if name not in now:
            yield ValueEntry(name, MISSING, was[name], link=delivery.ref)
