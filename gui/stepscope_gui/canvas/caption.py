"""The line under a graph that is only partly in view."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from stepscope.graph.node_roles import ENTRY, EXIT, role_of, title_of
from stepscope.graph.topology import parent_of
from stepscope_gui.canvas.layout import GROUP_HEADER
from stepscope_gui.canvas.node_item import NodeItem
from stepscope_gui.canvas.scene import GraphScene
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import RIGHT, cut_name, draw_text

_HEIGHT = 19
_INDENT = 10
_SHARE_OF_NOTE = 0.6
_LEAST_IN_VIEW = 0.7
_HEADING_WIDTH = 220
_MARK_NAMES = {ENTRY: "the start", EXIT: "the end"}


class Caption(QWidget):
    """A line that names the groups that the view is inside of, and a marked node that is out of sight."""

    def __init__(self, view: QWidget, graph: GraphScene) -> None:
        super().__init__(view)
        self._graph = graph
        self.place = ""
        self.note = ""
        self._role = ""

    def line_height(self) -> int:
        return round(_HEIGHT * theme.magnification())

    def is_needed(self, seen: QRectF, followed: Sequence[NodeItem]) -> bool:
        if seen.contains(self._graph.bounds):
            return False
        return bool(_out_of_sight(seen, followed) or self._groups_in_view(seen, followed))

    def describe(self, seen: QRectF, followed: Sequence[NodeItem]) -> None:
        self.place = self._groups_in_view(seen, followed) if self.height() else ""
        self.note = ""
        if missing := _out_of_sight(seen, followed):
            node = missing[0]
            more = " and more" if any(each.appearance.badge == node.appearance.badge for each in missing[1:]) else ""
            name = _MARK_NAMES.get(role_of(node.info), title_of(node.info))
            self.note = f"{_arrow(seen, node)} {node.appearance.badge}: {name}{more}"
            self._role = node.appearance.role
        self.setAccessibleName(f"{self.place} {self.note}".strip())
        self.update()

    def _groups_in_view(self, seen: QRectF, followed: Sequence[NodeItem]) -> str:
        """Those around the first followed node that is in view, or else around the middle of the view."""
        nodes = self._graph.nodes
        if inside := [node for node in followed if seen.intersects(node.sceneBoundingRect())]:
            group = inside[0].info.path if inside[0].is_open else parent_of(inside[0].info.path)
        else:
            frames = {path: node.sceneBoundingRect() for path, node in nodes.items() if node.is_open}
            group = max((path for path, frame in frames.items() if frame.contains(seen.center())), default="")
        titles: list[str] = []
        while group:
            titles.insert(0, title_of(nodes[group].info))
            group = parent_of(group)
        return "/".join(titles)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), theme.colour("background"))
        painter.fillRect(0, 0, self.width(), 1, theme.colour("line"))
        font = theme.font(0.86)
        area = QRectF(self.rect()).adjusted(_INDENT, 1, -_INDENT, 0)
        for_note = area.adjusted(area.width() * (1 - _SHARE_OF_NOTE) if self.place else 0, 0, 0, 0)
        area.setWidth(area.width() - _INDENT - draw_text(painter, for_note, self.note, self._role, font, RIGHT))
        if self.place:
            area.setLeft(area.left() + draw_text(painter, area, "Inside", "dim", font) + 5)
            draw_text(painter, area, cut_name(self.place, area.width(), font), "text", font)


def _out_of_sight(seen: QRectF, nodes: Sequence[NodeItem]) -> list[NodeItem]:
    return [node for node in nodes if node.appearance.badge and not _is_in_sight(seen, node)]


def _is_in_sight(seen: QRectF, node: NodeItem) -> bool:
    box = node.mapRectToScene(node.box)
    if node.is_open:  # only its heading says what it is doing
        box.setHeight(GROUP_HEADER)
        part = box & seen
        return part.height() >= GROUP_HEADER * _LEAST_IN_VIEW and part.width() >= min(box.width(), _HEADING_WIDTH)
    least = box.size().boundedTo(seen.size()) * _LEAST_IN_VIEW
    part = box & seen
    return part.width() >= least.width() and part.height() >= least.height()


def _arrow(seen: QRectF, node: NodeItem) -> str:
    way = node.sceneBoundingRect().center() - seen.center()
    if abs(way.x()) * seen.height() > abs(way.y()) * seen.width():
        return "→" if way.x() > 0 else "←"
    return "↓" if way.y() > 0 else "↑"
