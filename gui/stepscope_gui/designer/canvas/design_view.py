"""The part of the canvas that shows the design, follows the selection and opens menus."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QAction, QContextMenuEvent
from PySide6.QtWidgets import QMenu

from stepscope_gui.canvas.edge_item import EdgeItem
from stepscope_gui.canvas.node_item import NodeItem
from stepscope_gui.canvas.view import GraphView
from stepscope_gui.designer.canvas.design_scene import DesignScene
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.designer.state.edit_commands import EditCommands
from stepscope_gui.widgets.menus import pop_up


def frame_of(node: NodeItem) -> QRectF:
    """A node's box, in the scene's coordinates."""
    return node.box.translated(node.pos())


class DesignView(GraphView):
    """A graph view that follows the Designer. Gestures act on it, and DesignCanvas adds the input that starts them."""

    def __init__(self, designer: Designer, edit_commands: EditCommands) -> None:
        super().__init__(DesignScene)
        assert isinstance(self.graph, DesignScene)
        self.design_scene = self.graph
        self.designer = designer
        self.edit_commands = edit_commands
        self.menu_actions: Sequence[QAction] = ()
        designer.opened.connect(self.fit)
        designer.changed.connect(self._redraw)
        designer.selected.connect(self._show_selection)
        designer.session.restyled.connect(self.graph.restyle)

    def _redraw(self) -> None:
        self.design_scene.show_design(self.designer)
        self.graph_changed()
        self._show_selection()

    def _show_selection(self) -> None:
        ids, links = map(set, self.designer.selection)
        for id, node in self.graph.nodes.items():
            node.setSelected(id in ids)
        for link, edge in self.graph.edges.items():
            edge.setSelected(link in links)
        self.viewport().update()

    def scroll_to_selection(self) -> None:
        if self.selected_item is not None:
            self.bring_into_view(self.selected_item)

    def select_item(self, item: NodeItem | EdgeItem | None) -> None:
        if isinstance(item, NodeItem):
            self.designer.select([item.info.path])
        elif isinstance(item, EdgeItem) and item.link[0]:
            self.designer.select(links=[item.link])
        else:
            self.designer.select()

    def _toggle(self, item: NodeItem | EdgeItem) -> None:
        """Adds an item to the selection, or takes it out."""
        ids, links = self.designer.selection
        if isinstance(item, NodeItem):
            if item.isSelected():
                self.designer.select([id for id in ids if id != item.info.path], links)
            else:
                self.designer.select([*ids, item.info.path], links)
        elif item.link[0]:
            if item.isSelected():
                self.designer.select(ids, [each for each in links if each != item.link])
            else:
                self.designer.select(ids, [*links, item.link])

    def node_at(self, point: QPointF) -> NodeItem | None:
        return next((node for node in reversed(self.graph.nodes.values()) if frame_of(node).contains(point)), None)

    # Menus

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """The right button may be the beginning of a pan, so its menu waits for the release."""
        if event.reason() == QContextMenuEvent.Reason.Keyboard:
            self._pop_menu(self._menu_position())

    def _menu_position(self) -> QPoint:
        if self.selected_item is None:
            spot = self.rect().center()
        else:
            spot = self.mapFromScene(self.selected_item.sceneBoundingRect().center())
        return self.viewport().mapToGlobal(spot)

    def open_context_menu(self, spot: QPoint) -> None:
        item = self.graph_item_at(spot)
        if item is None or not item.isSelected():
            self.select_item(item)
        self._pop_menu(self.viewport().mapToGlobal(spot))

    def _pop_menu(self, at: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addActions([action for action in self.menu_actions if action.isEnabled()])
        menu.popup(at)

    def open_connect_menu(self) -> None:
        """Opens a menu of the executors that the selected one can be connected to."""
        source = self.designer.selection.ids[0]
        targets = sorted(self.graph.nodes, key=lambda id: id == source)
        pop_up(self, [(id, partial(self.edit_commands.connect, source, id)) for id in targets], self._menu_position())
