"""What the selected checkpoint shows on the edges."""

from functools import lru_cache

from stepscope.debug.queries.chats import one_line_summary
from stepscope.history.document import CheckpointData
from stepscope.values.display import preview
from stepscope.values.tree import Tree, tag_of
from stepscope_gui.canvas.appearance import EdgeAppearance
from stepscope_gui.canvas.layout import GraphLink


@lru_cache(maxsize=256)
def _carrying(count: int) -> EdgeAppearance:
    return EdgeAppearance(carried=count)


def edge_looks(checkpoint: CheckpointData) -> dict[GraphLink, EdgeAppearance]:
    record = checkpoint.record
    traffic = checkpoint.document["traffic"]
    looks = {
        (source, target): _carrying(count)
        for source, counts in traffic.items()
        for target, count in counts.items()
        if count > 1
    }

    def update(link: GraphLink, **changes: object) -> None:
        looks[link] = looks.get(link, EdgeAppearance())._replace(**changes)  # type: ignore[arg-type]

    sitting: dict[GraphLink, list[Tree]] = {}
    for number, message in enumerate(record.messages):
        for route in message.routes:
            link = message.source, route.target
            if route.status == "dropped":
                update(link, is_refused=True, hint=f"Not taken: {route.reason}")
            elif route.status == "delivered" and number < record.early:
                what = "the answer " if message.answers else ""
                update(link, role="done", hint=f"Carried {what}{preview(message.value, 300)} in this step")
            elif route.status == "delivered":
                parts = [(message.source, message.value)]
                if message.joined:
                    parts = list(zip(message.joined, message.value, strict=False))
                for source, value in parts:
                    sitting.setdefault((source, route.target), []).append(value)
    held = {
        (source, join["target"]): [part["value"] for part in parts]
        for join in checkpoint.document["joins"].values()
        for source, parts in join["held"].items()
    }
    for values_by_link, role, state in ((held, "changed", "Held for the fan-in"), (sitting, "accent", "In flight")):
        for link, values in values_by_link.items():
            text = one_line_summary(values[0], 40, terse=tag_of(values[0]) != "enum")
            if len(values) > 1:
                text = f"+{len(values) - 1:,}  {text}"
            if role == "changed":
                text = f"held: {text}"
            update(link, message=text, role=role, is_refused=False, hint=f"{state}: {preview(values[0], 600)}")
    return looks
