"""Every command of Debug mode as one QAction, shared by menus, buttons and keys, and when each can be used."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget

from stepscope.debug.control.go_decision import NOTHING_OPEN, GoAction
from stepscope.debug.debugger import Debugger
from stepscope_gui.panes.trials import open_trial
from stepscope_gui.shell.action_state import ActionState
from stepscope_gui.shell.commands import Commands
from stepscope_gui.shell.script_dialogs import ScriptDialogs
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import tip

_ON_ACCENT = ("debug-start", "debug-continue", "folder-opened")


class Actions(QObject):
    """The QActions of Debug mode. `update` enables those that can be used now, and says why the others cannot."""

    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__(window)
        self.window = window
        self._session = session
        self._icons: dict[QAction, str] = {}
        self._hints: dict[QAction, str] = {}
        commands = Commands(session, window)
        add = self.add
        on = self._on_debugger

        self.open = add(
            "&Open workflow…", commands.open_workflow, "Ctrl+O", "folder-opened", "Open a Python or YAML file"
        )
        self.open_store = add(
            "Open s&tore or export…", commands.open_store, "Ctrl+Shift+O", "database", "View runs, and follow them live"
        )
        self.open_code = on("Open co&de for these runs…", commands.open_code)
        self.reload = on("Re&load", lambda d: d.workflow.reload(), "Ctrl+Shift+L", hint="Load the code again")
        self.export = on("&Export run…", commands.export)
        self.export_log = on("Export e&vent log…", lambda d: commands.export(d, as_log=True))
        self.close = add("&Close", lambda: session.spawn(session.close_workflow()), "Ctrl+W")
        self.quit = add("&Quit", window.close, "Ctrl+Q")

        self.go = on(
            "&Run",
            lambda d: commands.go(d, None),
            "F5",
            "debug-start",
            "Run or continue. In the past, move on to the next breakpoint",
        )
        self.new_run = on(
            "&New run with input…", commands.new_run, "Ctrl+F5", "add", "Start anew with another input or arguments"
        )
        self.next_turn = on(
            "Next t&urn…",
            commands.next_turn,
            "Ctrl+T",
            "comment",
            "Give another input to the state in which this run ended",
        )
        self.pause = on(
            "&Pause",
            lambda d: commands.wait_for_stop(d, d.execution.pause()),
            "F6",
            "debug-pause",
            "Pause after this step",
        )
        self.step = on(
            "&Step",
            lambda d: commands.go(d, 1),
            "F10",
            "debug-step-over",
            "Run one superstep. In the past, move on by one",
        )
        self.step_back = on(
            "Step &back",
            lambda d: d.history.move(-1),
            "Shift+F10",
            "debug-step-back",
            "View the checkpoint before. Nothing runs",
        )
        self.go_back = on(
            "Continue back&wards",
            Debugger.go_backward,
            "Shift+F6",
            "debug-reverse-continue",
            "Move back to the last breakpoint. Nothing runs",
        )
        self.stop = on(
            "S&top",
            lambda d: commands.wait_for_stop(d, d.execution.stop()),
            "Shift+F5",
            "debug-stop",
            "Cancel the run. It can be resumed",
        )
        self.kill = on(
            "&Kill", lambda d: d.execution.kill(), "Ctrl+Shift+F5", "close", "End the workflow's process at once"
        )
        self.isolate = add(
            "Run in a separate pro&cess",
            self._isolate,
            hint="There, a handler cannot freeze the window, and can be killed",
        )
        self.isolate.setCheckable(True)
        self.isolate.setChecked(session.isolated)
        self.record_calls = add(
            "Record &model and tool calls",
            self._record_calls,
            hint="New runs and branches record the model and tool calls of your code, and reuse them when you go back",
        )
        self.record_calls.setCheckable(True)
        self.record_calls.setChecked(session.settings.text("record_calls") != "no")
        session.opened.connect(self._tell_what_to_record)

        self.restore = on(
            "&Restore in place",
            lambda d: d.workflow.restore(d.history.current_selection().checkpoint),
            "Ctrl+R",
            hint="Take the same run and the same objects back to this checkpoint",
        )
        self.rehydrate = on(
            "Re&hydrate",
            commands.rehydrate,
            "Ctrl+Shift+R",
            hint="Begin a new run here, with new objects from the code as it is now",
        )
        self.edit = on(
            "&Edit and fork…",
            lambda d: commands.edit(d, session.selected_path),
            "Ctrl+E",
            hint="Change a value here, on a new branch",
        )
        self.fix = on(
            "Reload and &go on",
            lambda d: commands.with_code(d, Debugger.rehydrate_and_continue),
            "Ctrl+Shift+G",
            hint="Rehydrate here with the code as it is now, and continue",
        )
        self.trial = on(
            "&Try 10 times from here…",
            lambda d: open_trial(window, session, d.history.current_selection().checkpoint),
            hint="Fork several times with fresh model calls, and count the runs that pass",
        )
        self.present = on("Back to &live", commands.back_to_live, "Ctrl+L", hint="View where the run stands now")
        self.bookmark = on("&Bookmark", commands.bookmark, "Ctrl+B")
        self.annotate = on("Add a &note…", commands.annotate, "Ctrl+Shift+B")
        self.name_branch = on("N&ame this branch…", commands.name_branch)
        self.pin = on(
            "&Diff others with this one",
            lambda d: session.diff_asked.emit(d.history.current_selection().checkpoint),
            "Ctrl+D",
        )
        self.answer = on("Ans&wer a request…", self._answer, "Ctrl+I", hint="This run's, or else go to Review mode")

        self.script_dialogs = ScriptDialogs(session, window)
        session.edit_asked.connect(lambda value_path: session.do(lambda debugger: commands.edit(debugger, value_path)))
        session.changed.connect(self.update)
        session.restyled.connect(self._paint_icons)
        self.update()

    def add(self, text: str, command: Callable[[], Any], key: str = "", icon: str = "", hint: str = "") -> QAction:
        action = QAction(text, self.window)
        action.setShortcut(QKeySequence(key))
        action.setShortcutContext(Qt.ShortcutContext.ApplicationShortcut)
        action.setIconVisibleInMenu(False)
        action.triggered.connect(lambda: command())
        if hint and key:
            hint = f"{hint} ({key})"
        self._hints[action] = hint
        action.setToolTip(tip(self._hints[action]))
        if icon:
            self._set_icon(action, icon)
        return action

    def _on_debugger(
        self, text: str, command: Callable[[Debugger], Any], key: str = "", icon: str = "", hint: str = ""
    ) -> QAction:
        return self.add(text, lambda: self._session.do(command), key, icon, hint)

    def _set_icon(self, action: QAction, name: str) -> None:
        self._icons[action] = name
        action.setIcon(theme.icon(name, "on_accent" if name in _ON_ACCENT else "text"))

    def _paint_icons(self) -> None:
        for action, name in self._icons.items():
            self._set_icon(action, name)

    def _isolate(self) -> None:
        self._session.settings.set("isolated", "yes" if self.isolate.isChecked() else "no")
        self._session.do(lambda debugger: debugger.workflow.set_isolated(self._session.isolated))

    def _record_calls(self) -> None:
        self._session.settings.set("record_calls", "yes" if self.record_calls.isChecked() else "no")
        self._tell_what_to_record()

    def _tell_what_to_record(self) -> None:
        if (debugger := self._session.debugger) is not None:
            debugger.workflow.reuse.records_calls = self.record_calls.isChecked()

    def _answer(self, debugger: Debugger) -> None:
        history = debugger.history
        if history.selection is not None and (request := history.unanswered(history.selection.segment.run)):
            self._session.request_asked.emit(request)
        else:
            self._session.review_asked.emit("")

    def _allow(self, action: QAction, allowed: object, why_not: str = "") -> None:
        action.setEnabled(bool(allowed))
        action.setToolTip(tip(why_not or self._hints[action]))

    def update(self) -> None:
        now = ActionState(self._session.debugger)
        allowed = {
            (self.close,): now.is_open,
            (self.open_code,): now.is_open and not now.is_busy,
            (self.reload,): now.has_code and not now.is_busy,
            (self.export, self.export_log, self.bookmark, self.annotate, self.name_branch, self.pin): now.has_selection,
            (self.step_back, self.go_back): now.can_move_back,
            (self.rehydrate, self.edit, self.fix, self.trial): now.can_fork,
            (self.pause,): (now.is_running and not now.is_stopped_in_step) or now.is_seeking,
            (self.stop,): now.can_advance or now.is_stopped_in_step,
            (self.present,): now.is_past or (now.leads_to_live and not now.is_live),
            (self.new_run,): now.can_open_a_run,
            (self.next_turn,): now.can_take_a_turn,
            (self.answer,): now.has_requests,
        }
        for actions, is_allowed in allowed.items():
            for action in actions:
                self._allow(action, is_allowed)
        self._allow(self.isolate, not (now.is_busy or now.obstacle_to_embedding), now.obstacle_to_embedding)
        self._update_go()
        # It stays usable, so that pressing it says why not.
        self._allow(self.restore, now.can_fork, now.obstacle_to_restoring)
        self._allow(self.kill, now.can_kill, now.obstacle_to_killing)
        self.present.setText("Back to &live" if now.leads_to_live else "Back to &latest")

    def _update_go(self) -> None:
        debugger = self._session.debugger
        decision = debugger.decide_go() if debugger else NOTHING_OPEN
        # A key that is pressed while a file is still loading takes effect when it has loaded.
        obstacle = "" if self._session.is_opening else decision.obstacle
        for action in (self.go, self.step):
            self._allow(action, not obstacle, obstacle)
        if self.go.text() != decision.label:
            self.go.setText(decision.label)
            self._set_icon(self.go, "debug-start" if decision.action is GoAction.START else "debug-continue")
