"""The menu bar. Each mode shows its own commands, and the keys of the others do nothing."""

from collections.abc import Callable, Iterable
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QApplication, QMainWindow, QMenu, QWidget

from stepscope.adapters.targets import example_files
from stepscope_gui.canvas.view import ZOOM_STEP, GraphView
from stepscope_gui.panes.code.editor import choose_editor
from stepscope_gui.panes.graph_pane.pane import DIRECTION_CHOICES
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.audit.commands import AuditCommands
from stepscope_gui.shell.fleet.commands import FleetCommands
from stepscope_gui.shell.lessons.menu import LearnMenu
from stepscope_gui.shell.lessons.presentation import presentation_action
from stepscope_gui.shell.mode_controller import Mode
from stepscope_gui.shell.session import Session
from stepscope_gui.shell.workflow_choice import WorkflowMenu, ask_for_folder
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import menu_text
from stepscope_gui.widgets.dialogs import tell
from stepscope_gui.widgets.dock import reveal
from stepscope_gui.widgets.pane import Pane

if TYPE_CHECKING:
    from stepscope_gui.shell.window import MainWindow

_SEPARATOR = None
_KEYS = """Every command is in a menu, with its key. View, Go to leads to every pane.

In lists: arrows move, Enter opens, the Menu key offers more.
On the graph: arrows go through nodes and edges, Shift+arrows pan, Enter opens.
In the code: Alt+Down and Alt+Up move by a line, Alt+Right goes into a call, Alt+Left out of it.
In the timeline: Left and Right move through history.
In a dialog: Enter sends, Shift+Enter begins a new line, Esc closes.

In Design mode, on the canvas: Ctrl+arrows move what is selected, Alt+arrows point at a node and Space adds it to \
the selection, Enter goes to the properties, and Enter there comes back.

Ctrl+3 leads to Review mode, and Ctrl+M from there to Debug mode. In Review mode, Enter goes from the queue to the \
form, and Esc goes back. Ctrl+Enter sends, Ctrl+L skips, and Alt+Down and Alt+Up go to the next and previous request."""


def _fill(menu: QMenu, *entries: QAction | QMenu | None) -> QMenu:
    menu.setToolTipsVisible(True)
    for entry in entries:
        if entry is _SEPARATOR:
            menu.addSeparator()
        elif isinstance(entry, QMenu):
            menu.addMenu(entry)
        else:
            menu.addAction(entry)
    return menu


class Menus:
    """The builder of the menu bar. It keeps track of which entries belong to which mode."""

    def __init__(self, window: "MainWindow", process_entries: Iterable[QAction]) -> None:
        session = window.session
        a = window.commands
        self._window = window
        self._session = session
        self._a = a
        self._debug = window.debug
        self._design = window.design
        self._process_entries = process_entries
        self._modes_of: dict[QAction, tuple[Mode, ...]] = {}
        """The entries that only some modes have."""
        self._audit = AuditCommands(session, a)
        self._fleet = FleetCommands(session, a)
        window.lessons.controls.actions["audit"] = self._audit.audit
        bar = window.menuBar()
        self._file_menu(bar.addMenu("&File"))
        self._designing(self._edit_menu(bar.addMenu("&Edit")).menuAction())
        self._view_menu(bar.addMenu("&View"))
        self._with_graph(self._run_menu(bar.addMenu("&Run")).menuAction())
        self._debugging(self._checkpoint_menu(bar.addMenu("&Checkpoint")).menuAction())
        lines = self._debugging(*self._debug.code.commands.entries)
        self._debugging(_fill(bar.addMenu("L&ines"), *lines).menuAction())
        requests = self._reviewing(*window.review_commands.entries)
        self._reviewing(_fill(bar.addMenu("Re&quest"), *requests).menuAction())
        bar.addMenu(LearnMenu(window, window.lessons, session.settings, a, presentation_action(window, session, a)))
        self._help_menu(bar.addMenu("&Help"))

    def show_mode(self, mode: Mode) -> None:
        for action, modes in self._modes_of.items():
            action.setVisible(mode in modes)

    def _only_in(self, modes: tuple[Mode, ...], *actions: QAction | None) -> tuple[QAction | None, ...]:
        self._modes_of |= dict.fromkeys(filter(None, actions), modes)
        return actions

    def _debugging(self, *actions: QAction | None) -> tuple[QAction | None, ...]:
        return self._only_in(("start", "debug"), *actions)

    def _designing(self, *actions: QAction | None) -> tuple[QAction | None, ...]:
        return self._only_in(("design",), *actions)

    def _reviewing(self, *actions: QAction | None) -> tuple[QAction | None, ...]:
        return self._only_in(("review",), *actions)

    def _with_graph(self, *actions: QAction | None) -> tuple[QAction | None, ...]:
        return self._only_in(("start", "design", "debug"), *actions)

    def _with_store(self, *actions: QAction | None) -> tuple[QAction | None, ...]:
        return self._only_in(("start", "debug", "review"), *actions)

    def _file_menu(self, menu: QMenu) -> None:
        a = self._a
        d = self._design.commands
        window = self._window
        session = self._session
        exports = _fill(QMenu("&Export the design", menu), *self._designing(*d.exports.values()))
        _fill(
            menu,
            *(d.new, a.open, a.add("Open fol&der…", lambda: ask_for_folder(window, session))),
            *(a.open_store, self._fleet.open_store, *_openers(window, session), _SEPARATOR),
            *self._debugging(WorkflowMenu(menu, session).menuAction()),
            *self._with_store(a.open_code, a.reload),
            *self._debugging(a.export, a.export_log),
            *self._designing(d.save, d.save_as, exports.menuAction()),
            _SEPARATOR,
            *self._designing(d.open_in_editor),
            a.add("Ed&itor…", lambda: choose_editor(window, session)),
            *(_SEPARATOR, *self._with_store(a.close), *self._designing(d.close), a.quit),
        )

    def _edit_menu(self, menu: QMenu) -> QMenu:
        d = self._design.commands
        add = self._a.add("Add an &executor…", self._design.search, "Ctrl+F")
        return _fill(
            menu,
            *self._designing(d.undo, d.redo, _SEPARATOR, d.cut, d.copy, d.paste, d.duplicate, d.delete, d.select_all),
            *self._designing(_SEPARATOR, add, d.new_executor, d.connect, d.rename, d.make_start, _SEPARATOR, d.lay_out),
        )

    def _run_menu(self, menu: QMenu) -> QMenu:
        a = self._a
        d = self._design.commands
        toggle = a.add("Toggle breakpo&int", lambda: self._session.do(self._debug.toggle_breakpoint), "F9")
        return _fill(
            menu,
            *self._debugging(a.go, a.new_run, a.next_turn, a.pause, a.step, a.step_back, a.go_back, a.stop, a.kill),
            *self._designing(d.run, d.rehydrate),
            *self._debugging(_SEPARATOR, toggle, a.answer, _SEPARATOR, a.isolate, *self._process_entries),
            *self._debugging(a.record_calls),
            *self._debugging(_SEPARATOR, *self._fleet.entries),
        )

    def _checkpoint_menu(self, menu: QMenu) -> QMenu:
        a = self._a
        search = a.add("&Search…", self._debug.search, "Ctrl+F")
        return _fill(
            menu,
            *self._debugging(a.restore, a.rehydrate, a.edit, a.fix, a.trial, a.present, _SEPARATOR, search, a.pin),
            *self._debugging(_SEPARATOR, _fill(QMenu("&Call", menu), *self._debug.calls.commands.all).menuAction()),
            *self._debugging(_SEPARATOR, a.bookmark, a.annotate, a.name_branch),
            *self._debugging(_SEPARATOR, *self._audit.entries),
        )

    def _help_menu(self, menu: QMenu) -> None:
        _fill(
            menu,
            self._a.add("&Keys", lambda: tell(self._window, "Keys", _KEYS, is_problem=False), "F1"),
            self._a.add("&About", self._tell_about),
        )

    def _tell_about(self) -> None:
        version = metadata.version("stepscope")
        about = f"Stepscope {version}\nA designer and time-travel debugger for checkpointed workflows."
        tell(self._window, "About", about, is_problem=False)

    def _ways_to(self, panes: Iterable[tuple[str, QWidget]], keys: Iterable[str]) -> list[QAction]:
        pairs = zip(panes, keys, strict=True)
        return [self._a.add(title, partial(reveal, pane, focus=True), key) for (title, pane), key in pairs]

    def _on_graph(self, text: str, command: Callable[[GraphView], None], *keys: str) -> QAction:
        design = self._design.canvas
        debug = self._debug.graph_pane.graph
        action = self._a.add(text, lambda: command(design if self._session.is_designing else debug))
        action.setShortcuts([QKeySequence(key) for key in keys])
        self._with_graph(action)
        return action

    def _direction_menu(self, parent: QMenu) -> QMenu:
        pane = self._debug.graph_pane
        menu = QMenu("Direction of the gra&ph", parent)
        choices = QActionGroup(menu)
        for text, direction in DIRECTION_CHOICES.items():
            action = choices.addAction(self._a.add(text, partial(pane.choose_direction, direction)))
            action.setCheckable(True)
            action.setChecked(direction == pane.chosen_direction)
            menu.addAction(action)
        return menu

    def _internals_switch(self) -> QAction:
        hint = "Also show the nodes, messages and state that a framework keeps for itself"
        session = self._session
        action = self._a.add("Framework i&nternals", lambda: session.show_internals(action.isChecked()), hint=hint)
        action.setCheckable(True)
        action.setChecked(session.shows_internals)
        return action

    def _toggle_full_screen(self) -> None:
        self._window.setWindowState(self._window.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _view_menu(self, menu: QMenu) -> None:
        session = self._session
        debug = self._debug
        design = self._design
        keys: dict[Pane, str] = {debug.graph_pane: "Ctrl+G"}
        numbered = (*debug.left.panes, debug.state, debug.messages, debug.code, debug.why)
        numbered += (debug.conversation, debug.plan)
        keys |= {pane: f"Ctrl+{number}" for number, pane in zip("12456789", numbered, strict=True)}
        numbered = (debug.timeline, debug.plots, debug.log, debug.diff, debug.compare, debug.breakpoints, debug.calls)
        keys |= {pane: f"Alt+{number}" for number, pane in enumerate((*numbered, debug.memory, debug.locals), 1)}
        keys |= {debug.stack: "Alt+0", debug.code.prints: "Alt+P", debug.code.console: "Ctrl+Shift+Y"}
        keys |= {debug.watch: "Ctrl+Shift+W", debug.value: "Ctrl+Shift+U"}
        design_panes = {"Canvas": design.canvas, "Palette": design.executors, "Properties": design.properties}
        design_panes |= {"YAML": design.text, "Problems": design.problems}
        ways = (
            *self._debugging(*self._ways_to(((pane.title, pane) for pane in keys), keys.values())),
            *self._designing(*self._ways_to(design_panes.items(), list(keys.values())[: len(design_panes)])),
        )
        sides = (
            *self._debugging(*(dock.toggleViewAction() for dock in debug.docks)),
            *self._designing(*(dock.toggleViewAction() for dock in design.docks)),
        )
        _fill(
            menu,
            *self._window.mode_actions.to.values(),
            *self._with_graph(_fill(QMenu("&Go to", menu), *ways).menuAction()),
            _SEPARATOR,
            self._on_graph("Zoom &in", lambda graph: graph.zoom_by(ZOOM_STEP), "Ctrl+=", "Ctrl++"),
            self._on_graph("Zoom &out", lambda graph: graph.zoom_by(1 / ZOOM_STEP), "Ctrl+-"),
            self._on_graph("&Fit the graph", lambda graph: graph.fit(), "Ctrl+0"),
            *self._debugging(self._a.add("Follo&w the step", debug.graph_pane.graph.follow_again, "Ctrl+Alt+0")),
            *self._debugging(self._direction_menu(menu).menuAction()),
            *self._debugging(self._internals_switch()),
            _SEPARATOR,
            *self._with_graph(_fill(QMenu("&Show", menu), *sides).menuAction()),
            self._a.add("&Reset the layout", lambda: self._window.mode_page.reset_layout()),
            self._a.add("F&ull screen", self._toggle_full_screen, "F11"),
            self._window.notifier.switch,
            _SEPARATOR,
        )
        _add_themes(menu, session, self._a)


def _openers(window: QMainWindow, session: Session) -> tuple[QMenu, QMenu]:
    def add(menu: QMenu, text: str, what: str) -> None:
        menu.addAction(menu_text(text)).triggered.connect(lambda: session.spawn(session.open(what)))

    def list_recent() -> None:
        recent.clear()
        for what in session.settings.recent():
            add(recent, what, what)
        if recent.isEmpty():
            recent.addAction("Nothing yet").setEnabled(False)

    recent = QMenu("Open &recent", window)
    examples = QMenu("Open e&xample", window)
    recent.aboutToShow.connect(list_recent)
    for name in example_files():
        add(examples, name, f"example:{name}")
    return recent, examples


def _add_themes(menu: QMenu, session: Session, a: Actions) -> None:
    themes = QActionGroup(menu)
    for name in theme.THEMES:
        action = themes.addAction(a.add(f"&{name.capitalize()} theme", partial(_use_theme, session, name)))
        action.setCheckable(True)
        action.setChecked(name == theme.name())
        menu.addAction(action)


def _use_theme(session: Session, name: str) -> None:
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    session.settings.set("theme", name)
    theme.apply(app, name)
    session.restyled.emit()
