"""Changes which tasks a stored graph runs next, by changing the channels that trigger them."""

from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from stepscope.adapters.common.objects import ObjectCodec
from stepscope.adapters.langgraph.channels import SENDS, WAKE
from stepscope.values.tree import Tree


class _OneCheckpoint(BaseCheckpointSaver[int]):
    """A checkpointer that has one checkpoint, whatever it is asked for."""

    def __init__(self, saved: CheckpointTuple) -> None:
        super().__init__()
        self._saved = saved

    def get_tuple(self, config: Any) -> CheckpointTuple:
        return self._saved


class TriggerChannels:
    """The channels of one frame that say what runs next."""

    def __init__(self, graph: Any, namespace: str, frame: Tree, state: dict[str, Tree], codec: ObjectCodec) -> None:
        self._graph = graph
        self._namespace = namespace
        self._frame = frame
        self._state = state
        self._codec = codec

    def _write(self, name: str, tree: Tree) -> None:
        frame = self._frame
        frame["channels"][name] = tree
        frame["versions"][name] = max(frame["versions"].values(), default=0) + 1
        frame["checkpoint"]["updated_channels"] = None  # so that LangGraph looks at all of them

    def wake(self, node: str) -> None:
        channel = self._graph.channels[WAKE + node].copy()
        channel.update([None])
        self._write(WAKE + node, self._codec.encode(channel.checkpoint()))

    def do_not_wake(self, node: str) -> None:
        self._frame["channels"].pop(WAKE + node, None)

    def set_sends(self, sends: list[Tree]) -> None:
        self._write(SENDS, sends)

    def due_tasks(self) -> list[Any]:
        """As LangGraph gives them, with their ids. Deferred nodes are due once nothing else is."""
        tasks = self._ask_langgraph()
        if tasks:
            return tasks
        for name, tree in list(self._frame["channels"].items()):
            if name in self._graph.channels:
                channel = self._graph.channels[name].from_checkpoint(self._codec.decode(tree))
                if channel.finish():
                    self._write(name, self._codec.encode(channel.checkpoint()))
        return self._ask_langgraph()

    def _ask_langgraph(self) -> list[Any]:
        saved = checkpoint_of(self._frame, self._state, self._codec.decode)
        metadata: Any = {"source": "loop", "step": saved.pop("step"), "parents": {}}
        # The ids of tasks depend on the namespace.
        place: Any = {"configurable": {"thread_id": "", "checkpoint_ns": self._namespace, "checkpoint_id": saved["id"]}}
        saver = _OneCheckpoint(CheckpointTuple(place, saved, metadata, None, []))
        return list(self._graph.copy({"checkpointer": saver}).get_state({"configurable": {"thread_id": "1"}}).tasks)


def checkpoint_of(frame: Tree, state: dict[str, Tree], decode: Any) -> Any:
    """As a checkpointer gives it, but with its step, which belongs in the metadata."""
    return {
        **decode(frame["checkpoint"]),
        "ts": "",
        "channel_values": decode(state | frame["channels"]),
        "channel_versions": decode(frame["versions"]),
        "versions_seen": decode(frame["seen"]),
    }
