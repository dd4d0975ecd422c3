"""The picture of the graph."""

from itertools import combinations, pairwise, product

import pytest
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.gui.workflows import write


def box(node):
    return node.mapRectToScene(node.box)


@pytest.mark.parametrize("example", ["guess", "guess-human", "order-review"])
async def test_no_nodes_overlap_and_edges_are_distinct_and_cross_no_node(user, example):
    await user.launch(f"example:{example}")
    await user.press("F10")
    await user.until(lambda: len(user.checkpoints) == 2)
    graph = user.debug.graph_pane.graph.graph
    boxes = [box(node) for node in graph.nodes.values() if not node.is_open]

    assert not any(a.intersects(b) for a, b in combinations(boxes, 2))
    for edge in graph.edges.values():
        for start, end in pairwise(edge.points):
            stretch = QRectF(start, end).normalized().adjusted(-0.1, -0.1, 0.1, 0.1)
            assert not any(stretch.intersects(each.adjusted(1, 1, -1, -1)) for each in boxes), edge.link
    if example != "order-review":
        there, back = (edge for link, edge in graph.edges.items() if link[0])
        assert not there.shape().intersects(back.shape())


@pytest.mark.parametrize("example", ["research", "order-review"])
async def test_no_label_or_message_covers_another_on_a_small_screen(user, example):
    await user.launch(f"example:{example}", size=(1280, 690))
    await user.press("F5")
    await user.click("Later", await user.sees_dialog("Request"))
    edges = user.debug.graph_pane.graph.graph.edges.values()
    for step in range(len(user.checkpoints)):
        await user.select_step(step)
        await user.until(lambda step=step: f"tep {step}," in user.banner)
        tags = [edge.label_item.mapRectToScene(edge.label_item.box) for edge in edges if edge.label_item.isVisible()]
        assert len(tags) > 1 and not any(a.intersects(b) for a, b in combinations(tags, 2)), step


@pytest.mark.parametrize("example", ["research", "order-review"])
async def test_from_afar_a_label_can_be_read_or_is_left_out_and_covers_nothing(user, example):
    await user.launch(f"example:{example}")
    await user.press("F5")
    await user.click("Later", await user.sees_dialog("Request"))
    await user.select_step(3)
    view = user.debug.graph_pane.graph
    nodes = [box(node) for node in view.graph.nodes.values() if not node.is_open]
    for zoom in (0.6, 0.45, 0.38, 0.33, 0.2):
        view.zoom_by(zoom / view.zoom)
        tags = [
            edge.label_item
            for edge in view.graph.edges.values()
            if edge.label_item.isVisible() and edge.label_item.text
        ]
        boxes = [tag.mapRectToScene(tag.box) for tag in tags]
        assert bool(tags) == (zoom > 0.25) and all(tag.scale() * zoom > 0.85 for tag in tags), zoom
        assert not any(a.intersects(b) for a, b in (*combinations(boxes, 2), *product(boxes, nodes))), zoom


async def test_a_graph_that_was_all_in_view_stays_so_when_its_room_shrinks(user):
    await user.launch("example:order-review")
    view = user.debug.graph_pane.graph
    await user.press("Ctrl+0")
    await user.press("Ctrl+-")
    user.window.resize(1280, 600)
    await user.until(lambda: view.height() < 400)
    assert all(view.rect().contains(view.mapFromScene(box(node)).boundingRect()) for node in view.graph.nodes.values())


async def test_each_construct_is_drawn_as_its_kind_and_refused_edges_say_why(user):
    await user.launch("example:order-review")
    await user.press("F5")
    await user.sees_dialog("Request")
    await user.press("Escape")
    await user.select_step(3)

    links = (("intake", "stock"), ("stock", "assess"), ("assess", "ship"), ("review/brief", "review/approve"))
    assert [user.edge(*link).kind for link in links] == ["fan-out", "fan-in", "switch", "direct"]
    assert user.edge("assess", "ship").appearance.hint == "Not taken: is_clear is false"
    assert user.edge("assess", "review").appearance.message == "Case A-1042"
    assert user.node("review/brief").appearance.badge == "runs next"


async def test_a_group_closes_and_opens_and_stands_for_its_nodes_while_closed(user):
    await user.launch("example:order-review")
    await user.press("F5")
    await user.sees_dialog("Request")
    await user.press("Escape")
    view = user.debug.graph_pane.graph
    assert box(user.node("review")).contains(box(user.node("review/approve")))

    arrow = view.mapFromScene(user.node("review").mapToScene(QPointF(16, 16)))
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=arrow)
    await user.until(lambda: "review/approve" not in view.graph.nodes)
    assert user.node("review").appearance.badge == "waiting"

    await user.focus(view)
    await user.press("Return")
    await user.until(lambda: "review/approve" in view.graph.nodes)


async def test_zoom_pan_and_fit(user):
    await user.launch("example:order-review")
    view = user.debug.graph_pane.graph
    await user.press("Ctrl+0")
    fitted = view.zoom
    spot = QPoint(40, 40)
    under_the_mouse = view.mapToScene(spot)
    quiet = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(view.viewport(), QWheelEvent(spot, view.mapToGlobal(spot), QPoint(), QPoint(0, 360), *quiet))
    assert view.zoom > fitted * 1.5
    assert (view.mapFromScene(under_the_mouse) - spot).manhattanLength() <= 2

    QTest.mousePress(view.viewport(), Qt.MouseButton.LeftButton, pos=spot)
    QTest.mouseMove(view.viewport(), spot + QPoint(100, 50))
    QTest.mouseRelease(view.viewport(), Qt.MouseButton.LeftButton, pos=spot + QPoint(100, 50))
    assert (view.mapFromScene(under_the_mouse) - spot - QPoint(100, 50)).manhattanLength() <= 2

    await user.press("Ctrl+0")
    assert view.zoom == fitted
    assert view.viewport().rect().contains(view.mapFromScene(view.graph.bounds).boundingRect())


async def test_a_very_wide_fan_is_drawn(user, tmp_path):
    source = """
        def node(id):
            return ss.executor(id=id)(lambda n, ctx: ctx.send(0))

        split, workers = node("split"), [node(f"w{n}") for n in range(300)]
        workflow = ss.WorkflowBuilder(split).add_fan_out(split, workers).add_fan_in(workers, node("join")).build()
    """
    await user.launch(write(tmp_path, source))
    boxes = [box(node) for node in user.debug.graph_pane.graph.graph.nodes.values()]

    assert len(boxes) == 302 and not any(a.intersects(b) for a, b in combinations(boxes, 2))


async def test_zooming_far_out_and_in_again_comes_back_to_the_same_place(user):
    await user.launch("example:order-review")
    view = user.debug.graph_pane.graph
    await user.until(lambda: view.graph.nodes)
    corner = view.viewport().rect().bottomRight()
    before = view.mapFromScene(view.graph.bounds.center())
    for factor in [1 / 1.2] * 14 + [1.2] * 14:
        view.zoom_by(factor, corner)
    assert (view.mapFromScene(view.graph.bounds.center()) - before).manhattanLength() < 60
