"""A view that keeps the marked nodes of a graph in sight, at a size that can be read."""

from collections.abc import Sequence

from PySide6.QtCore import QMargins, QPointF, QRectF, QSizeF

from stepscope_gui.canvas.caption import Caption
from stepscope_gui.canvas.layout import Direction
from stepscope_gui.canvas.node_item import NodeItem
from stepscope_gui.canvas.view import MARGIN, GraphView
from stepscope_gui.canvas.view_controls import CORNERS, ControlsPlace
from stepscope_gui.widgets import theme

_SMALLEST_WHOLE = 0.78
"""A graph that fits at this zoom is shown whole."""
_ZOOM_OF_A_PART = 0.86
"""Small enough to show the followed nodes' neighbours, and large enough to read."""
_SHARE_OF_HEIGHT = 0.5
"""Cards and the panes below take height, never width. The direction is chosen for what may be left."""
_FIRST_ASPECT = 3.0
_MOST_PARTS = 48
_PART_OF_A_FRAME = QSizeF(160, 70)
_AIR = 4


def _start_of_span(start: float, length: float, wanted: tuple[float, float], whole: tuple[float, float]) -> float:
    """On one axis, where a view of that length begins. It stays at `start` if that shows what is wanted."""
    if whole[1] - whole[0] <= length:
        return (whole[0] + whole[1] - length) / 2
    if not (start <= wanted[0] and wanted[1] <= start + length):
        start = (wanted[0] + wanted[1] - length) / 2
    start = min(max(start, whole[0]), whole[1] - length)
    return min(max(start, wanted[1] - length), wanted[0])


class FollowingView(GraphView):
    """A graph view that follows some nodes. It moves only when one of them would be out of sight.

    Fit shows the whole graph instead, and panning or zooming leaves the view to the user, until `follow_again`.
    """

    def __init__(self) -> None:
        self._shows_whole = False
        self._followed: Sequence[str] = ()
        super().__init__()
        self.caption = Caption(self, self.graph)
        self.controls.can_follow = True
        self.controls.follow_asked.connect(self.follow_again)
        self.graph.aspect = _FIRST_ASPECT

    @property
    def is_following(self) -> bool:
        return self.auto_fit and not self._shows_whole

    def follow(self, paths: Sequence[str]) -> None:
        """The nodes to keep in view. If not all fit, those that come first do."""
        is_new = paths != self._followed
        self._followed = paths
        if is_new and self.auto_fit and self.graph.nodes:
            self._is_placing = True  # or each scroll bar's move would place the controls
            self._aim()
            self._is_placing = False
        self._place_controls()
        seen = self.seen
        for node in self.graph.nodes.values():
            node.forget_text_outside(seen)

    def follow_again(self) -> None:
        self._shows_whole = False
        super().fit()

    def fit(self) -> None:
        self._shows_whole = True
        super().fit()

    def reset_view(self) -> None:
        self.follow_again()

    def choose_direction(self, direction: Direction | None) -> None:
        """For the next layout. None stands for the one that fits the view as it is now."""
        self.graph.direction = direction
        if self.isVisible():
            self.graph.aspect = self.width() / (self.height() * _SHARE_OF_HEIGHT)

    def _chosen_zoom(self) -> float:
        whole = super()._chosen_zoom()
        if self._shows_whole or whole >= _SMALLEST_WHOLE * theme.magnification():
            return whole
        return _ZOOM_OF_A_PART * theme.magnification()

    def _aim(self) -> None:
        place = self._place_when_centred(QSizeF(self.size()), self.zoom)
        if place in CORNERS:
            super()._aim()
            return
        room = QSizeF(self.size().shrunkBy(self.controls.margins(place)))
        area = self._area_to_show(room)
        if self._has_caption(place, area):
            area = self._area_to_show(room - QSizeF(0, self.caption.line_height()))
        if place == "band":  # the graph's height fits, though perhaps without its margins
            area.moveTop(self.graph.bounds.center().y() - area.height() / 2)
        self._move_corner_to(area.topLeft())

    def _followed_nodes(self) -> list[NodeItem]:
        return [self.graph.nodes[path] for path in self._followed if path in self.graph.nodes]

    def _area_to_show(self, room: QSizeF) -> QRectF:
        area = self._scene_area(room)
        wanted = self._wanted(area.size())
        margin = MARGIN / self.zoom - 1
        whole = self.graph.bounds.adjusted(-margin, -margin, margin, margin)
        x = _start_of_span(area.left(), area.width(), (wanted.left(), wanted.right()), (whole.left(), whole.right()))
        y = _start_of_span(area.top(), area.height(), (wanted.top(), wanted.bottom()), (whole.top(), whole.bottom()))
        return QRectF(QPointF(x, y), area.size())

    def _wanted(self, room: QSizeF) -> QRectF:
        """As many of the followed nodes as fit together, and then the messages on their way to them."""
        nodes = self._followed_nodes() or list(self.graph.nodes.values())[:1]
        parts = [node.mapRectToScene(node.box) for node in nodes if not node.is_open]
        near = parts[0].center() if parts else nodes[0].pos()
        parts += [_part_near(node.mapRectToScene(node.box), near) for node in nodes if node.is_open]
        for (_, target), edge in self.graph.edges.items():
            if edge.appearance.message and target in self._followed and len(parts) < _MOST_PARTS:
                label = edge.label_item
                parts += [label.mapRectToScene(label.box)] if label.isVisible() else []
        wanted = QRectF()
        for part in parts:
            both = wanted | part.adjusted(-_AIR, -_AIR, _AIR, _AIR)
            if wanted.isNull() or (both.width() <= room.width() and both.height() <= room.height()):
                wanted = both
        return wanted

    def _has_caption(self, place: ControlsPlace, area: QRectF) -> bool:
        """Above a band there is always room for it, so that the graph holds still as its text comes and goes."""
        return place == "band" or (place == "strip" and self.caption.is_needed(area, self._followed_nodes()))

    def _margins(self, place: ControlsPlace) -> QMargins:
        margins = super()._margins(place)
        if self._has_caption(place, self._scene_area(QSizeF(self.size().shrunkBy(margins)))):
            margins.setBottom(margins.bottom() + self.caption.line_height())
        return margins

    def _show_controls(self, place: ControlsPlace) -> None:
        self.controls.is_following = self.is_following
        super()._show_controls(place)
        view = self.viewport().geometry()
        height = self.viewportMargins().bottom() - self.controls.margins(place).bottom()
        self.caption.setGeometry(0, view.bottom() + 1, view.width(), height)
        self.caption.describe(self.seen, self._followed_nodes())


def _part_near(frame: QRectF, point: QPointF) -> QRectF:
    """A group's frame may be larger than the view, so only a part of it is followed."""
    size = _PART_OF_A_FRAME.boundedTo(frame.size())
    x = min(max(point.x() - size.width() / 2, frame.left()), frame.right() - size.width())
    y = min(max(point.y() - size.height() / 2, frame.top()), frame.bottom() - size.height())
    return QRectF(QPointF(x, y), size)
