"""What needs the user's attention at the selected checkpoint, as plain data: a failure, a request, saved code."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from msgspec import UNSET

from stepscope.adapters.targets import VIEWED
from stepscope.debug.breakpoints.stopped_calls import arguments_of, notes_on, title_of
from stepscope.debug.breakpoints.stopped_lines import notes_on_line, place_of, title_of_line
from stepscope.debug.debugger import Debugger
from stepscope.debug.lines.source_files import source_line
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.notices import Notice
from stepscope.debug.queries.chats import last_turn
from stepscope.debug.queries.long_term_store import going_back_warnings
from stepscope.debug.queries.node_sources import source_of_failure
from stepscope.debug.queries.phrases import message_text
from stepscope.debug.queries.summaries import refusal_text
from stepscope.debug.queries.tracebacks import folded_traceback
from stepscope.graph.node_names import NodeNames
from stepscope.history.records import Failure, Status
from stepscope.runtime.calls.in_doubt import is_about_changed_code
from stepscope.runtime.loading import LoadError
from stepscope.values.summaries import summary
from stepscope.values.tree import Tree
from stepscope_gui.panes.code.editor import open_in_editor
from stepscope_gui.panes.graph_pane.choice_buttons import choice_buttons
from stepscope_gui.panes.runs.threads import CHOOSE_THREAD, choose_thread, has_threads
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session

_LINES_WITHOUT_GRAPH = 14
_LINES_OF_A_CALL = 10
_LINES_OF_A_FAILURE = 12
_NOTICES = {
    "restored": ("branch", "discard"),
    "rehydrated": ("teal", "debug-restart"),
    "resumed": ("accent", "debug-continue"),
    "breakpoint": ("accent", "debug-breakpoint"),
    "info": ("accent", "info"),
    "problem": ("failed", "error"),
}


class Card(NamedTuple):
    """A message above the graph, with its details and its buttons."""

    role: str
    icon: str
    title: str
    lines: tuple[str, ...] = ()
    """Shown in a box that scrolls."""
    buttons: tuple[tuple[str, Callable[[], Any]], ...] = ()
    dismiss: Callable[[], Any] | None = None
    most_lines: int = 7
    summary: str = ""
    """Shown after the title. With one, the lines show only on request."""
    unfolded: tuple[str, ...] = ()
    """The lines with the frames of libraries, if they have some that are folded."""

    @property
    def looks(self) -> object:
        return self.role, self.title, self.summary, self.lines, [text for text, _ in self.buttons]


def notice_card(debugger: Debugger, notice: Notice) -> Card:
    details = tuple(line if line.endswith(":") else f"• {line}" for line in notice.details)
    return Card(*_NOTICES[notice.kind], notice.text, details, dismiss=debugger.notices.dismiss)


def cards_for(session: Session, actions: Actions, debugger: Debugger) -> Iterator[Card]:
    notice = debugger.notices.current
    controller = debugger.workflow.controller
    selection = debugger.history.selection
    if notice is not None:
        yield notice_card(debugger, notice)
    yield from _about_the_stopped_line(session, actions, debugger)
    yield from _about_the_stopped_call(session, actions, debugger)
    yield from _about_the_code(session, actions, debugger.workflow.load_error)
    yield from _about_the_framework(session, actions, debugger)
    yield from _warnings(session, debugger)
    if selection is None:
        return
    live = debugger.workflow.live
    if live is not None and live.run not in selection.tree and controller is not None and controller.can_advance:
        state = "running" if debugger.workflow.is_running else live.status
        title = f"The live run is another: {debugger.history.catalog.run_name(live.run)} is {state}"
        yield Card("accent", "info", title, buttons=(("Back to live", actions.present.trigger),))
    if selection.problem:
        yield Card("failed", "error", "This checkpoint cannot be read. Choose an older one.", (selection.problem,))
    if selection.is_present and not debugger.workflow.is_running:
        yield from _why_the_run_stands(session, debugger, selection)


def _about_the_stopped_line(session: Session, actions: Actions, debugger: Debugger) -> Iterator[Card]:
    stopped = debugger.line_stops.shown
    if stopped is None:
        return
    is_stepping = debugger.line_stops.stopped is None
    title = f"Stepping on from {place_of(stopped)}…" if is_stepping else title_of_line(stopped)
    card = _stop_card(actions, title, len(debugger.console.stopped_lines), partial(_release_line, session))
    buttons = card.buttons[1:] if is_stepping else card.buttons
    lines = debugger.lines.current
    if lines is None or lines.origin != "live":
        buttons += (("Show the line", partial(session.do, lambda debugger: debugger.line_stops.show())),)
    yield card._replace(lines=tuple(notes_on_line(stopped)), buttons=buttons)


def _stop_card(actions: Actions, title: str, waiting: int, release: Callable[..., None]) -> Card:
    """For the first of the lines or calls that wait at a breakpoint."""
    buttons: list[tuple[str, Callable[[], Any]]] = [("Continue", partial(release, every=False))]
    if waiting > 1:
        title += f"  ·  1 of {waiting}"
        buttons.append(("Continue all", partial(release, every=True)))
    return Card("accent", "debug-breakpoint", title, buttons=(*buttons, ("Stop", actions.stop.trigger)))


def _release_line(session: Session, *, every: bool) -> None:
    session.do(lambda debugger: debugger.line_stops.go_on(every=every))


def _about_the_stopped_call(session: Session, actions: Actions, debugger: Debugger) -> Iterator[Card]:
    stopped = debugger.console.stopped_call
    if stopped is None:
        return
    card = _stop_card(actions, title_of(stopped), len(debugger.console.stopped_calls), partial(_release_call, session))
    buttons = card.buttons
    if stopped.call.file:
        buttons += (("Source", partial(session.source_asked.emit, stopped.call.file, stopped.call.line)),)
    lines = (*notes_on(stopped), "", *arguments_of(stopped))
    yield card._replace(lines=lines, buttons=buttons, most_lines=_LINES_OF_A_CALL)


def _release_call(session: Session, *, every: bool) -> None:
    session.do(lambda debugger: debugger.execution.release_call(None, every=every))


def _about_the_framework(session: Session, actions: Actions, debugger: Debugger) -> Iterator[Card]:
    selection = debugger.history.selection
    live = debugger.workflow.live
    loaded = debugger.workflow.loaded
    if debugger.console.prompt is not None:
        type_line = ("Type a line…", actions.script_dialogs.ask_for_line)
        yield Card("changed", "question", "The script is waiting for input", buttons=(type_line,))
    elif selection is None and loaded is not None and loaded.is_script and not debugger.workflow.busy:
        arguments = ("Arguments…", actions.new_run.trigger)
        yield Card("accent", "info", "This is a script. Its graph appears when it starts a run.", buttons=(arguments,))
    elif (
        live is not None
        and live.script
        and selection is not None
        and selection.is_present
        and selection.segment.run == live.run
    ):
        if (
            live.script == "going"
            and selection.run.status in (Status.FINISHED, Status.WAITING)
            and not debugger.workflow.is_running
        ):
            yield Card("accent", "info", "The run has returned to the script. Continue lets the script go on.")
        elif live.status is Status.FAILED and not selection.failures:
            yield Card("failed", "error", "The script did not end well", (live.reason,))
    if (
        selection is not None
        and selection.run.record.target.startswith(VIEWED)
        and debugger.workflow.controller is None
    ):
        name = os.path.basename(selection.run.record.target.partition("?options=")[0])
        buttons: tuple[tuple[str, Callable[[], Any]], ...] = (("Open code…", actions.open_code.trigger),)
        what = f"a copy of {name}"
        if has_threads(session):
            what = f"{selection.run.record.workflow}, in {what}"
            buttons += ((CHOOSE_THREAD, partial(choose_thread, actions.window, session)),)
        title = f"This is {what}, which stays as it is. To go on, open its code."
        yield Card("accent", "info", title, buttons=buttons)


def _warnings(session: Session, debugger: Debugger) -> Iterator[Card]:
    loaded = debugger.workflow.loaded
    checkpoint = debugger.history.checkpoint_data
    known: dict[str, None] = {}
    if loaded is not None:
        known |= dict.fromkeys(loaded.warnings)
    if checkpoint is not None:
        known |= dict.fromkeys(checkpoint.document.get("warnings", ()))
    known |= dict.fromkeys(going_back_warnings(debugger.history.selection))
    if warnings := [each for each in known if each not in session.dismissed]:
        title = warnings[0]
        lines: tuple[str, ...] = ()
        if len(warnings) > 1:
            title = f"{len(warnings)} warnings"
            lines = tuple(f"• {each}" for each in warnings)
        yield Card("changed", "warning", title, lines, dismiss=lambda: session.dismiss(warnings))


def _about_the_code(session: Session, actions: Actions, load_error: LoadError | None) -> Iterator[Card]:
    """At most one card: the code cannot be loaded, or it failed, or it was saved."""
    selection = session.selection
    target = session.target
    is_its_code = (
        selection is None
        or load_error
        or (session.debugger and session.debugger.workflow.has_code_of(selection.segment.run))
    )
    saved = ""
    if is_its_code:
        saved = ", ".join(map(os.path.basename, session.outdated[:3]))
    since = f"  ·  {saved} was saved" if saved else ""
    reload = ("Reload", actions.reload.trigger)
    go_on: tuple[tuple[str, Callable[[], Any]], ...] = ()
    if actions.fix.isEnabled():
        go_on = (("Reload and go on", actions.fix.trigger),)
    if load_error is not None and target is not None and load_error.choices:
        title = f"{target.title} has {len(load_error.choices)} workflows. Choose the one to open."
        yield Card("accent", "question", title, buttons=choice_buttons(actions.window, session))
    elif load_error is not None and target is not None:
        if saved:
            title = f"{target.title} could not be loaded{since}"
            card = _failure(session, actions, load_error.failure, title, (*go_on, reload))
        else:
            card = _failure(session, actions, load_error.failure, f"{target.title} cannot be loaded", (reload,))
        if not (session.debugger and session.debugger.topology):
            card = card._replace(most_lines=_LINES_WITHOUT_GRAPH)
        yield card
    elif selection is not None and session.debugger and (failure := session.debugger.lines.failure):
        step = "the next step"
        if selection.checkpoint_data is not None:
            step = f"step {selection.checkpoint_data.step + 1}"
        others = len(selection.failures) - 1
        more = f" (and {others} more: pick them in the graph)" if others else ""
        who = NodeNames(selection.topology).name(failure.executor) or "The run"
        title = f"{who} failed in {step}{more}{since}"
        card = _failure(session, actions, failure, title, go_on)
        yield card._replace(summary=card.lines[0] or "It gave no reason.", most_lines=_LINES_OF_A_FAILURE)
    elif saved:
        way = ("Reload and go on from here", actions.fix.trigger) if go_on else reload
        yield Card("changed", "save", f"{saved} changed", buttons=(way,))


def _failure(
    session: Session, actions: Actions, failure: Failure, title: str, buttons: tuple[tuple[str, Callable[[], Any]], ...]
) -> Card:
    error = ": ".join(filter(None, (failure.type, failure.message)))
    lines = [f"{failure.cause}  ·  passed on as {error}" if failure.cause else error]
    if source := source_of_failure(failure, session.selection, shows_internals=session.shows_internals):
        where = f"{os.path.basename(source.file)}, line {source.line}"
        if source == (failure.file, failure.line):
            lines.append(": ".join(filter(None, (where, _quoted_line(failure)))))
        else:
            lines.append(f"Raised within a library. The node comes from {where}.")
        buttons += (
            ("Source", partial(session.source_asked.emit, *source)),
            ("Open in editor", partial(open_in_editor, actions.window, session, *source)),
        )
    elif failure.file:
        lines.append("Raised within a library. The node has no code of yours.")
    if failure.input is not UNSET:
        lines.append(f"Input: {_input_text(failure.input)}")
    whole = failure.traceback.rstrip()
    if not whole:
        return Card("failed", "error", title, tuple(lines), buttons)
    folded = folded_traceback(failure)
    unfolded = (*lines, whole) if folded != whole else ()
    return Card("failed", "error", title, (*lines, folded), buttons, unfolded=unfolded)


def _input_text(value: Tree) -> str:
    if last_turn(value):
        return message_text(value, 200)
    return summary(value, 200, small=120)


def _quoted_line(failure: Failure) -> str:
    """As it was when it failed, which the file may no longer say."""
    lines = failure.traceback.splitlines()
    frames = [index for index, line in enumerate(lines[:-1]) if f'"{failure.file}", line {failure.line}' in line]
    if frames:
        return lines[frames[-1] + 1].lstrip(" |").rstrip()
    return source_line(failure.file, failure.line)


def _why_the_run_stands(session: Session, debugger: Debugger, selection: Selection) -> Iterator[Card]:
    run = selection.run
    asked = debugger.history.catalog.open_requests_of(run.id)
    if asked:
        more = f", and {len(asked) - 1} more" if len(asked) > 1 else ""
        answer = ("Answer…", partial(session.request_asked.emit, asked[0].id))
        what = "has a call in doubt" if asked[0].record.call else "is waiting for an answer"
        if is_about_changed_code(asked[0].record):
            what = f"calls {asked[0].record.data['call']}, whose code has changed"
        details = (refusal_text(asked[0]),) if asked[0].refusals else ()
        who = NodeNames(selection.topology).name(asked[0].record.port)
        yield Card("changed", "question", f"{who} {what}{more}", details, buttons=(answer,))
    if run.status is Status.STUCK:
        yield Card("changed", "warning", "The run is stuck", (run.reason,))
    elif run.status is Status.LIMIT_REACHED:
        yield Card("changed", "warning", f"{run.reason} Resume raises the limit.")
    elif run.interrupted and debugger.notices.current is None:
        yield Card("changed", "warning", "This run was interrupted. Resume goes on from this checkpoint.")
