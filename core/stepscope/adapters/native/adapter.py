"""The adapter for Stepscope's own engine."""

from typing import Any

from msgspec import UNSET

from stepscope.adapters.native.loading import build_again, load_program
from stepscope.adapters.targets import Target
from stepscope.engine.launch import start_run
from stepscope.engine.native_run import NativeRun
from stepscope.engine.replay.replayer import NativeReplayer
from stepscope.errors import StepscopeError
from stepscope.graph.program import Program
from stepscope.history.document import CheckpointData
from stepscope.history.effects import ReuseOptions
from stepscope.history.record_store import RecordStore
from stepscope.history.runs import RunInfo
from stepscope.runtime.adapter import WorkflowAdapter
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.live_output import Listener
from stepscope.runtime.loading import LoadError, LoadResult
from stepscope.values.tree import MISSING


class NativeAdapter(WorkflowAdapter):
    """The WorkflowAdapter of a workflow that is written or designed for our own engine."""

    def __init__(self, target: Target, listener: Listener, *, watch_attributes: bool) -> None:
        self._target = target
        self._listener = listener
        self._watch_attributes = watch_attributes
        self._program, files = load_program(target)
        default = self._program.root.default_input
        default = UNSET if default is MISSING else self._program.codec.encode(default, "The default input")
        self.description = LoadResult(self._program.topology, files, default, enums=self._program.codec.names.enums())

    async def start(self, record_store: RecordStore, input: Any, limit: int, reuse: ReuseOptions) -> NativeRun:
        return self._debugged(await start_run(self._program, record_store, input, limit, reuse, str(self._target)))

    async def new_live_run(self, run: RunLifecycle, checkpoint: CheckpointData, origin: RunInfo) -> NativeRun:
        return self._debugged(await NativeRun.claim(run, self._program, str(self._target)))

    def _debugged(self, live: NativeRun) -> NativeRun:
        live.listener = self._listener
        live.keep_locals()
        live.watches_attributes = self._watch_attributes
        return live

    def new_replayer(self) -> NativeReplayer:
        return NativeReplayer(_TargetSource(self._target), self._program)


class _TargetSource:
    """The ProgramSource of an audit of a target."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._can_build = True

    def build(self) -> Program:
        if self._can_build and (program := build_again(self._target)):
            return program
        self._can_build = False
        return self.reload()

    def reload(self) -> Program:
        try:
            return load_program(self._target)[0]
        except LoadError as error:
            raise StepscopeError(f"{error}\nTo get fresh objects, an audit imports it more than once.") from error
