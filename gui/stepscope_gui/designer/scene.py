"""A design as items."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QSizeF

from stepscope_gui.canvas.layout import Drawing, Link
from stepscope_gui.canvas.placing import Place, box_at, draw_at
from stepscope_gui.canvas.scene import START, GraphScene
from stepscope_gui.designer.designer import Designer
from stepscope_gui.designer.marking import edge_look, link_problems, node_look, node_problems
from stepscope_gui.widgets.basics import tip

_MOST_NODES_TO_REROUTE_LIVE = 150
_LONGEST_WHOLE_ROW = 20


class DesignScene(GraphScene):
    def show_design(self, designer: Designer, *, with_problems: bool = True) -> None:
        document = designer.document
        specs = document.design.executors if document else {}
        wrong_nodes = node_problems(document) if document and with_problems else {}
        wrong_links = link_problems(document) if document and with_problems else {}
        looks = {id: node_look(specs[id], wrong_nodes.get(id, [])) for id in designer.places}
        self.places = designer.places
        self.draw(designer.topology, (), {id: len(look.rows) for id, look in looks.items()})
        self._items[0].setVisible(bool(designer.topology.start))
        for id, look in looks.items():
            self.nodes[id].set_look(look)
            # Only what the node does not show itself, since a tip covers the handle that edges are drawn from.
            cut = [f"{row.name}: {row.value}" for row in look.rows if len(row.name + row.value) > _LONGEST_WHOLE_ROW]
            lines = [*wrong_nodes.get(id, ()), *cut]
            self.nodes[id].setToolTip(tip("\n".join(lines)) if lines else "")
        for link, problems in wrong_links.items():
            self.edges[link].set_look(edge_look(problems))

    def arrange(self, sizes: Mapping[str, QSizeF], links: Sequence[Link]) -> Drawing:
        """Exactly where the user put them, even on top of each other."""
        self._sizes = sizes
        return draw_at(sizes, links, self.places, START) if self.places else super().arrange(sizes, links)

    def preview_move(self, places: Mapping[str, Place]) -> None:
        """While nodes are dragged, before the document knows."""
        for id, place in places.items():
            self.nodes[id].setPos(box_at(place, self._sizes[id]).topLeft())
        if len(self.nodes) <= _MOST_NODES_TO_REROUTE_LIVE:
            drawing = draw_at(self._sizes, list(self.edges), {**self.places, **places}, START)
            self._items[0].setPos(drawing.boxes[START].center())
            self.route(drawing)
