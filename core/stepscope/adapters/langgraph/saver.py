"""The checkpointer of the runs that Stepscope drives."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.langgraph.next_tasks import checkpoint_of


class SnapshotSaver(BaseCheckpointSaver[int]):
    """A checkpointer that reads from the execution's snapshot, and writes nothing: history is the only store."""

    def __init__(self, execution: FrameworkExecution) -> None:
        super().__init__()
        self.execution = execution

    def get_tuple(self, config: Any) -> CheckpointTuple | None:
        namespace = config["configurable"].get("checkpoint_ns", "")
        decode = self.execution.codec.decode
        # LangGraph calls this on its own threads, while another may be changing the snapshot.
        with self.execution.context.gate.lock:
            frame = self.execution.snapshot.frames.get(namespace)
            if frame is None:
                return None
            state = dict(self.execution.snapshot.shared[frame["owner"]])
        checkpoint = checkpoint_of(frame, state, decode)
        metadata: Any = {"source": "loop", "step": checkpoint.pop("step"), "parents": {}}
        writes = [(task, channel, decode(tree)) for task, channel, tree in frame["writes"]]
        return CheckpointTuple(self.put(config, checkpoint), checkpoint, metadata, None, writes)

    def put(self, config: Any, checkpoint: Any, *args: Any, **kwargs: Any) -> Any:
        given = config["configurable"]
        location = {"thread_id": given.get("thread_id"), "checkpoint_ns": given.get("checkpoint_ns", "")}
        return {"configurable": location | {"checkpoint_id": checkpoint["id"]}}

    def put_writes(self, *args: Any, **kwargs: Any) -> None:
        """The hooks take them from the loop itself."""

    def list(self, config: Any, **kwargs: Any) -> Iterator[CheckpointTuple]:
        yield from filter(None, [self.get_tuple(config)])

    async def aget_tuple(self, config: Any) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def aput(self, config: Any, checkpoint: Any, *args: Any, **kwargs: Any) -> Any:
        return self.put(config, checkpoint)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        """As `put_writes`."""

    async def alist(self, config: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        for each in self.list(config):
            yield each
