"""Design mode: its panes, where they go, and how one leads to another."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QMainWindow, QTabWidget, QWidget

from stepscope.design.model.catalogue_entry import CatalogueEntry
from stepscope.design.model.design import Problem
from stepscope_gui.designer.actions import DesignActions
from stepscope_gui.designer.canvas.design_canvas import DesignCanvas
from stepscope_gui.designer.cards import cards_for
from stepscope_gui.designer.panes.palette import Palette
from stepscope_gui.designer.panes.problems import ProblemsPane
from stepscope_gui.designer.panes.properties.pane import PropertiesPane
from stepscope_gui.designer.panes.yaml_pane import YamlPane
from stepscope_gui.designer.state.edit_commands import EditCommands
from stepscope_gui.designer.toolbar import DesignToolBar
from stepscope_gui.panes.graph_pane.card_stack import CardStack
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.mode_controller import ModeController
from stepscope_gui.widgets.basics import boxed, column
from stepscope_gui.widgets.dock import Dock, reveal

_Area = Qt.DockWidgetArea


def _tabs(**panes: QWidget) -> QTabWidget:
    tabs = QTabWidget(documentMode=True)
    tabs.tabBar().setExpanding(False)
    for title, pane in panes.items():
        tabs.addTab(pane, title)
    return tabs


def _is_about_argument(problem: Problem, argument: str) -> bool:
    return problem.message.startswith((f"{argument}:", f"{argument} must")) or f" needs {argument!r}" in problem.message


class DesignMode(QMainWindow):
    """The page of the window in Design mode: the canvas, with the palette, properties, problems and YAML around it."""

    def __init__(self, parent: QWidget, modes: ModeController, shared: Actions) -> None:
        super().__init__(parent)
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._modes = modes
        designer = modes.designer
        self.designer = designer
        self.canvas = DesignCanvas(designer, EditCommands(designer))
        self.properties = PropertiesPane(designer)
        self.commands = DesignActions(modes, shared, self.canvas, self.properties)
        self.executors = Palette(self.commands.new_executor)
        self.cards = CardStack()
        self.problems = ProblemsPane(designer)
        self.text = YamlPane(designer)
        self.toolbar = DesignToolBar(designer, self.commands)
        self.bottom = _tabs(Problems=self.problems, YAML=self.text)
        self.docks = (
            Dock("Palette", _tabs(Palette=self.executors)),
            Dock("Properties", _tabs(Properties=self.properties)),
            Dock("Problems and YAML", self.bottom),
        )
        centre = column(self.cards, self.canvas, gap=0)
        centre.setStretch(1, 1)
        self.addToolBar(self.toolbar)
        self.setCentralWidget(boxed(centre))
        self.setCorner(Qt.Corner.BottomLeftCorner, _Area.LeftDockWidgetArea)
        self.setCorner(Qt.Corner.BottomRightCorner, _Area.RightDockWidgetArea)
        self.addDockWidget(_Area.LeftDockWidgetArea, self.docks[0])
        self.addDockWidget(_Area.RightDockWidgetArea, self.docks[1])
        self.addDockWidget(_Area.BottomDockWidgetArea, self.docks[2])

        self.executors.table.dragged.connect(self.canvas.drag_entry)
        self.executors.table.dropped.connect(self.canvas.end_gesture)
        self.executors.table.row_activated.connect(self._add)
        self.problems.table.row_selected.connect(self._select_problem)
        self.problems.table.row_activated.connect(self._go_to_problem)
        self.canvas.item_activated.connect(self.edit_properties)
        self.properties.left.connect(self.canvas.setFocus)
        modes.project_watcher.found.connect(self.executors.show_entries)
        modes.problems_requested.connect(lambda: reveal(self.problems))
        for signal in (designer.status_changed, designer.session.changed, designer.session.restyled, modes.switched):
            signal.connect(self._refresh)

    def reset_layout(self) -> None:
        for dock in self.docks:
            dock.show()
        width = self.window().width()
        height = self.window().height()
        self.resizeDocks(list(self.docks[:2]), [round(width * 0.2), round(width * 0.245)], Qt.Orientation.Horizontal)
        self.resizeDocks([self.docks[2]], [round(height * 0.2)], Qt.Orientation.Vertical)

    def save_layout(self) -> None:
        self.designer.session.settings.set("design/docks", self.saveState())

    def restore_layout(self) -> None:
        self.reset_layout()
        self.restoreState(self.designer.session.settings.data("design/docks"))

    def _refresh(self) -> None:
        if self._modes.mode == "design":
            document = self.designer.document
            count = len(document.problems) if document else 0
            self.bottom.setTabText(0, f"Problems ({count:,})" if count else "Problems")
            self.executors.setEnabled(self.designer.can_edit)
            self.cards.show_cards(list(cards_for(self._modes, self.commands)))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow() and self.isVisible():
            self._modes.project_watcher.search()  # the user may be back from writing an executor

    def search(self) -> None:
        reveal(self.executors, focus=True)
        self.executors.search.selectAll()

    def edit_properties(self) -> None:
        reveal(self.properties)
        self.properties.focus_on()

    def _add(self, entry: CatalogueEntry) -> None:
        if self.canvas.edit_commands.add(entry.use):
            self.executors.search.clear()
            self.canvas.scroll_to_selection()
            self.canvas.setFocus()

    def _select_problem(self, problem: Problem) -> None:
        document = self.designer.document
        links = []
        if document is not None:
            links = [connection[:2] for connection in document.connections if connection.edge == problem.edge]
        self.designer.select([id for id in self.canvas.graph.nodes if id == problem.executor], links)
        self.canvas.scroll_to_selection()

    def _go_to_problem(self, problem: Problem) -> None:
        """Goes to the field that fixes a problem or, if there is none, to its line."""
        self._select_problem(problem)
        document = self.designer.document
        ids, links = self.designer.selection
        if document is None:
            return
        is_about_start = document.design.start not in document.design.executors and "start" in problem.message
        if self.designer.can_edit and (ids or links) and " takes no " not in problem.message:
            reveal(self.properties)
            self.properties.focus_on(
                next((name for name in self.properties.sheet.fields if _is_about_argument(problem, name)), "")
            )
        elif self.designer.can_edit and is_about_start:
            reveal(self.properties)
            if document.design.executors:
                self.properties.focus_on("Start")
            else:
                self.search()
        else:
            reveal(self.text, focus=True)
            self.text.show_line(problem.line)
