"""What the nodes of an agent show in the window, and the code that they open."""

from PySide6.QtGui import QFontMetricsF

from stepscope_gui.canvas import node_text
from tests.gui.realistic.scenes import approvals, scripted_model


async def test_an_agents_nodes_hold_still_and_open_the_users_file(user, tmp_path):
    with scripted_model():
        async for _ in approvals(user, tmp_path):
            pass
    graph = user.debug.graph_pane.graph
    approve = "HumanInTheLoopMiddleware.after_model"
    nodes = [user.node(path) for path in ("model", approve, "tools")]
    assert [(node.title, node.kind) for node in nodes] == [("model", "agent"), ("approve", "person"), ("tools", "tool")]
    assert node_text.description(nodes[0].info, nodes[0].box.width()) == "gpt-4.1 · 3 tools"
    for node in nodes:
        name = QFontMetricsF(node_text.name_font()).horizontalAdvance(node.title)
        assert node_text.name_start(node.info) + name < node.box.width() <= 200

    await user.select_step(1)
    await user.sees(lambda: [row.value for row in user.node("model").appearance.rows], ["asks for lookup_order"])
    assert [user.node(path) for path in ("model", approve, "tools")] == nodes

    graph.bring_into_view(nodes[1])
    await user.choose_at(graph.viewport(), graph.mapFromScene(nodes[1].sceneBoundingRect().center()), "Show source")
    code = user.debug.code
    await user.until(lambda: code.isVisible() and code.view.shown.file == str(tmp_path / "approvals.py"), "the file")
    assert (tmp_path / "approvals.py").read_text().splitlines()[code.view.mark.line - 1] == "agent = create_agent("
