"""Which way the graph runs, and how the view follows the selected step."""

from itertools import combinations, product

import pytest
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtTest import QTest

from stepscope.graph.topology import EdgeInfo, NodeInfo, Topology, parent_of
from stepscope_gui.canvas.appearance import EdgeAppearance
from stepscope_gui.canvas.scene import GraphScene
from tests.gui.realistic.scenes import has_status, open_flow
from tests.gui.workflows import write

SMALL = (1280, 720)


def box(item):
    return item.mapRectToScene(item.box)


def in_view(view, *paths):
    return all(view.seen.contains(box(view.graph.nodes[path])) for path in paths)


def controls_cover_a_node(view):
    shown = [view.mapFromScene(box(node)).boundingRect() & view.viewport().rect() for node in view.graph.nodes.values()]
    return any(view.controls.geometry().intersects(each) for each in shown)


async def at_step(user, step):
    await user.select_step(step)
    await user.until(lambda: f"tep {step}," in user.banner)


async def test_a_long_chain_is_followed_at_a_readable_size_until_the_user_looks_elsewhere(user, tmp_path):
    await open_flow(user, tmp_path, "invoices", size=SMALL)
    view = user.debug.graph_pane.graph
    follow, overview = view.controls.follow_button, view.controls.overview
    await user.sees(follow.text, "Following · 86%")
    assert view.graph.direction == "across" and in_view(view, "load") and overview.isVisible()

    await user.press("F5")
    await has_status(user, "Failed")
    await user.until(lambda: in_view(view, "tax", "margins", "check"))
    assert view.viewport().width() == view.width() and overview.width() > view.width() / 2
    outcomes = [user.node(path).appearance.outcome for path in ("clean", "merge", "margins", "check")]
    assert outcomes == ["wrote shared.rows", "北京: 138,067.0, 上海: 242,623.18, 深圳: 175,…", "", "not reached"]
    assert view.zoom == 0.86 and not controls_cover_a_node(view)

    await at_step(user, 1)
    assert in_view(view, "load", "clean") and user.node("merge").appearance.outcome == "not reached"

    end = overview.from_scene().map(box(user.node("publish")).center()).toPoint()
    QTest.mouseClick(overview, Qt.MouseButton.LeftButton, pos=end)
    await at_step(user, 2)
    assert follow.text() == "Follow · 86%" and in_view(view, "publish")
    assert view.caption.note == "← just ran: clean"

    await user.click("Follow · 86%")
    assert in_view(view, "clean", "convert") and not view.caption.note

    await user.click("Fit", view)
    assert in_view(view, *view.graph.nodes) and not overview.isVisible() and not controls_cover_a_node(view)
    await user.press("Ctrl+Alt+0")
    assert follow.text() == "Following · 86%"

    user.debug.graph_pane.point_at("render")
    await user.until(lambda: in_view(view, "render"))


async def test_a_card_keeps_the_zoom_and_the_direction_is_the_users_to_choose(user, tmp_path):
    source = """
        first = ss.executor(id="first")(lambda n, ctx: ctx.send(n))
        second = ss.executor(id="second")(lambda n, ctx: ctx.send(n))
        third = ss.executor(id="third")(lambda n, ctx: ctx.send(1 / n))
        workflow = ss.WorkflowBuilder(first, default_input=0).add_edge(first, second).add_edge(second, third).build()
    """
    await user.launch(write(tmp_path, source), size=SMALL)
    view = user.debug.graph_pane.graph
    await user.choose("View", "Direction of the graph", "Top to bottom")
    await user.until(lambda: box(user.node("first")).bottom() < box(user.node("second")).top())
    await user.press("Ctrl+0")
    zoom, height = view.zoom, view.height()

    await user.press("F5")
    await user.sees_card("third failed")
    await user.until(lambda: view.height() < height - 30 and in_view(view, "third"))
    assert view.zoom == zoom

    await user.quit()
    await user.launch(tmp_path / "flow.py", size=SMALL)
    view = user.debug.graph_pane.graph
    await user.sees(lambda: view.graph.direction, "down")
    await user.choose("View", "Direction of the graph", "Automatic")
    await user.until(lambda: box(user.node("first")).right() < box(user.node("second")).left())
    await user.focus(view)
    await user.press("Right", "Right", "Right")
    assert view.selected_item is user.node("second")


async def test_the_view_names_the_group_that_it_is_in_and_its_controls_cover_no_node(user):
    await user.launch("example:order-review", size=SMALL)
    await user.press("F5")
    await user.click("Later", await user.sees_dialog("Request"))
    view = user.debug.graph_pane.graph
    await user.sees(lambda: view.caption.place, "review")
    assert in_view(view, "review/approve")

    await user.press("Ctrl+0")
    for _ in range(12):
        view.pan(QPoint(-8, -20))
        assert not controls_cover_a_node(view)
        assert not view.caption.geometry().intersects(QRect(QPoint(), view.viewport().size()))


def tangled():
    """Loops, a self-loop, a fan and groups two deep, with a label on every other edge."""
    paths = ["a", "b", "c", "g", "g/x", "g/h", "g/h/p", "g/h/q", "g/y", "z"]
    nodes = [NodeInfo(path, "group" if path in ("g", "g/h") else "executor", "T", "int", "int") for path in paths]
    links = ["a>b", "a>c", "a>g", "b>b", "b>a", "c>z", "g>z", "z>a"]
    links += ["g/x>g/h", "g/h>g/y", "g/y>g/x", "g/h/p>g/h/q", "g/h/q>g/h/p", "g/h/q>g/h/q"]
    edges = [EdgeInfo(*link.split(">"), label="needs another draft" * (n % 2)) for n, link in enumerate(links)]
    return Topology("tangled", "a", nodes, edges)


@pytest.mark.parametrize("direction", ["across", "down"])
async def test_edges_end_at_their_nodes_and_no_label_covers_anything_at_any_zoom(user, direction):
    scene = GraphScene(user.app)
    scene.direction = direction
    scene.draw(tangled(), (), {"b": 4, "g/x": 2})
    boxes = {path: box(node) for path, node in scene.nodes.items()}
    leaves = [boxes[path] for path, node in scene.nodes.items() if not node.is_open]
    assert all(boxes[parent_of(path)].contains(each) for path, each in boxes.items() if parent_of(path))
    assert not any(a.intersects(b) for a, b in combinations(leaves, 2))
    for link, edge in scene.edges.items():
        for path, point in zip(link, (edge.points[0], edge.points[-1]), strict=True):
            if path:
                assert boxes[path].adjusted(-1, -1, 1, 1).contains(point), link
                assert not boxes[path].adjusted(1, 1, -1, -1).contains(point), link

    for message, zoom in product(("", "a rather long message, as agents send"), (2, 1, 0.8, 0.6, 0.4, 0.3, 0.1)):
        for edge in scene.edges.values():
            edge.set_appearance(EdgeAppearance(message, "accent" if message else ""))
        scene.adapt_to_zoom(zoom)
        scene.place_labels()
        labels = [box(edge.label_item) for edge in scene.edges.values() if edge.label_item.isVisible()]
        assert not any(a.intersects(b) for a, b in (*combinations(labels, 2), *product(labels, leaves))), zoom
        if zoom >= 1 and not message:
            assert all(edge.label_item.text == edge.label for edge in scene.edges.values())
    scene.deleteLater()
