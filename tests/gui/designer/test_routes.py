"""Edges between nodes that a person placed."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QRectF

from stepscope_gui.canvas.elbow_routing import elbow_routes

CELLS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=8, unique=True)


@settings(deadline=None)
@given(CELLS, st.data())
def test_an_edge_joins_its_nodes_at_right_angles_and_passes_through_none(cells, data):
    boxes = {str(cell): QRectF(cell[0] * 280, cell[1] * 140, 200, 70) for cell in cells}
    ends = st.sampled_from(list(boxes))
    links = data.draw(st.lists(st.tuples(ends, ends), max_size=10, unique=True))

    for (source, target), points in elbow_routes(boxes, links).routes.items():
        assert boxes[source].contains(points[0]) and boxes[target].contains(points[-1])
        for start, end in pairwise(points):
            assert start.x() == end.x() or start.y() == end.y()
            piece = QRectF(start, end).normalized().adjusted(-1, -1, 1, 1)
            assert not any(box.adjusted(2, 2, -2, -2).intersects(piece) for box in boxes.values())


def test_nodes_that_nearly_touch_are_joined_straight_where_they_overlap():
    boxes = {"a": QRectF(40, 0, 200, 70), "b": QRectF(0, 82, 200, 70)}
    assert [(point.x(), point.y()) for point in elbow_routes(boxes, [("a", "b")]).routes["a", "b"]] == [
        (140, 70),
        (140, 82),
    ]


def test_the_way_back_of_a_loop_goes_round_the_side():
    boxes = {"a": QRectF(0, 0, 200, 70), "b": QRectF(0, 140, 200, 70)}
    routes = elbow_routes(boxes, [("b", "a"), ("a", "b")]).routes

    assert [(point.x(), point.y()) for point in routes["a", "b"]] == [(100, 70), (100, 140)]
    assert not 0 <= routes["b", "a"][1].x() <= 200


def test_the_way_back_goes_a_longer_way_rather_than_cross_an_edge():
    boxes = {name: QRectF(0, y, 220, 76) for name, y in (("ask", 0), ("count", 138), ("found", 388))}
    boxes |= {"judge": QRectF(26, 276, 168, 50), "hint": QRectF(256, 388, 220, 76)}
    links = [("ask", "count"), ("count", "judge"), ("judge", "found"), ("judge", "hint"), ("hint", "ask")]

    assert elbow_routes(boxes, links).routes["hint", "ask"][1].x() > boxes["hint"].right()
