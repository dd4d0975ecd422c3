"""The badges of a graph's entry and exit, on the marks or the groups that stand for them."""

from stepscope.graph.drawing import Drawing
from stepscope.graph.topology import parent_of
from stepscope.history.document import CheckpointData
from stepscope_gui.canvas.appearance import NodeAppearance


def with_borders(
    looks: dict[str, NodeAppearance], checkpoint: CheckpointData, drawing: Drawing
) -> dict[str, NodeAppearance]:
    """`looks`, with a badge on each group that this step only entered or ended, and on an end that it reached."""
    if not drawing.sends_updates:
        return looks
    record = checkpoint.record
    badges = {parent_of(call.executor): "entered" for call in record.calls if call.executor in drawing.folded}
    for message in record.messages:
        ends = [
            route.target for route in message.routes if route.status == "buffered" and route.target in drawing.exits
        ]
        for end in ends:
            badges[end] = "reached"
            badges[parent_of(end)] = "finished"
    marked = dict(looks)
    for path, badge in badges.items():
        old = looks.get(path, NodeAppearance())
        if path and old.role in ("", "done"):
            marked[path] = old._replace(badge=badge, role="done")
    return marked
