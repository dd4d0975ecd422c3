"""A design as graphics items."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QSizeF

from stepscope_gui.canvas.layout import GraphLayout, GraphLink
from stepscope_gui.canvas.manual_layout import NodePosition, box_at, layout_at
from stepscope_gui.canvas.scene import START, GraphScene
from stepscope_gui.designer.state.decorations import edge_appearance, link_problems, node_appearance, node_problems
from stepscope_gui.designer.state.designer import Designer
from stepscope_gui.widgets.basics import tip

_MOST_NODES_TO_REROUTE_LIVE = 150
_LONGEST_WHOLE_ROW = 20


class DesignScene(GraphScene):
    """The scene of the canvas: a design's nodes at their positions, with their settings and problems."""

    def show_design(self, designer: Designer, *, with_problems: bool = True) -> None:
        document = designer.document
        specs = document.design.executors if document else {}
        wrong_nodes = {}
        wrong_links = {}
        if document and with_problems:
            wrong_nodes = node_problems(document)
            wrong_links = link_problems(document)
        appearances = {id: node_appearance(specs[id], wrong_nodes.get(id, [])) for id in designer.positions}
        self.positions = designer.positions
        self.draw(designer.topology, (), {id: len(appearance.rows) for id, appearance in appearances.items()})
        self._items[0].setVisible(bool(designer.topology.start))
        for id, appearance in appearances.items():
            self.nodes[id].set_appearance(appearance)
            # Only what the node does not show itself, since a tip covers the handle that edges are drawn from.
            cut = [
                f"{row.name}: {row.value}" for row in appearance.rows if len(row.name + row.value) > _LONGEST_WHOLE_ROW
            ]
            lines = [*wrong_nodes.get(id, ()), *cut]
            self.nodes[id].setToolTip(tip("\n".join(lines)) if lines else "")
        for link, problems in wrong_links.items():
            self.edges[link].set_appearance(edge_appearance(problems))
        self.place_labels()

    def arrange(self, sizes: Mapping[str, QSizeF], links: Sequence[GraphLink]) -> GraphLayout:
        """Puts nodes exactly where the user put them, even on top of each other."""
        self._sizes = sizes
        if self.positions:
            return layout_at(sizes, links, self.positions, START)
        return super().arrange(sizes, links)

    def preview_move(self, positions: Mapping[str, NodePosition]) -> None:
        """Moves nodes while they are dragged, before the document knows."""
        for id, position in positions.items():
            self.nodes[id].setPos(box_at(position, self._sizes[id]).topLeft())
        if len(self.nodes) <= _MOST_NODES_TO_REROUTE_LIVE:
            layout = layout_at(self._sizes, list(self.edges), {**self.positions, **positions}, START)
            self._items[0].setPos(layout.boxes[START].center())
            self.route(layout)
