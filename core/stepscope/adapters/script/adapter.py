"""The adapter for a whole script. It needs a process of its own, which runs the script once."""

import sys
from pathlib import Path
from typing import Any

from stepscope.adapters.common.adapter import FrameworkAdapter
from stepscope.adapters.common.context import ExecutionContext
from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.common.objects import ObjectCodec
from stepscope.adapters.common.own_folder import keeping_own_checkpoints
from stepscope.adapters.common.run import FrameworkRun
from stepscope.adapters.detection import detect
from stepscope.adapters.framework_loading import NoWorkflow, load_framework_adapter
from stepscope.adapters.importing import loading
from stepscope.adapters.script.calls import ScriptCalls
from stepscope.adapters.script.earlier_calls import script_began
from stepscope.adapters.script.replay import ScriptReplayer
from stepscope.adapters.script.run import ScriptRun
from stepscope.adapters.script.script import Script
from stepscope.adapters.targets import Target
from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology
from stepscope.history.document import CheckpointData, script_run_number
from stepscope.history.effects import ReuseOptions
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Redo
from stepscope.history.runs import RunInfo
from stepscope.history.stores.memory import MemoryStore
from stepscope.runtime.adapter import WorkflowAdapter
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.live_output import PROMPT, Listener
from stepscope.runtime.loading import LoadError, LoadResult, stamps_of
from stepscope.runtime.options import NO_OPTIONS, GivenOptions
from stepscope.values.conversion import TypedText
from stepscope.values.tree import MISSING


class ScriptAdapter(WorkflowAdapter):
    """The WorkflowAdapter of a script. Loading only compiles it, so it has no graph until it runs."""

    def __init__(self, target: Target, listener: Listener) -> None:
        self._target = target
        self._listener = listener
        self._script: Script | None = None
        self._options = NO_OPTIONS
        found = detect(target)
        file = Path(target.location)
        cannot: dict[str, str] = {}
        warnings = []
        with loading(target):
            compile(file.read_bytes(), str(file), "exec", dont_inherit=True)
            for framework in found.frameworks:
                framework.adapter_module()
                cannot |= framework.cannot()
                warnings += framework.warnings()
        cannot["embed"] = "A script always runs in a process of its own."
        used = ", ".join(f"{each.name} {each.version}" for each in found.frameworks)
        self.description = LoadResult(
            Topology(file.stem, "", [], []), stamps_of(found.files), None, cannot, warnings, True, framework=used
        )

    def use_options(self, options: GivenOptions) -> None:
        self._options = options

    async def start(self, record_store: RecordStore, input: Any, limit: int, reuse: ReuseOptions) -> FrameworkRun:
        if self._options.new or not _is_nothing(input):
            return await (await self._load_by_name()).start(record_store, input, limit, reuse)
        script = self._run_script(self._target, record_store, limit, reuse.redo, self._new_calls(reuse.redo), steps=1)
        context = script.context
        live = ScriptRun(context, script)
        await live.until_held_or_stopped()
        if context.current is None or not context.current.run.head:
            refusal = next((str(each.refusal) for each in context.executions if each.refusal), "")
            raise StepscopeError(
                script.problem
                or refusal
                or f"{self._target.title} ran to its end without starting a graph of executors or nodes. "
                f"If it defines one, name it, as in {Path(self._target.location).name}:graph"
            )
        live.rest()
        return live

    async def new_live_run(self, run: RunLifecycle, checkpoint: CheckpointData, origin: RunInfo) -> FrameworkRun:
        """The script runs again, into a store that is thrown away, up to where it starts the checkpoint's run."""
        number = script_run_number(checkpoint.document)
        if not number:
            return await (await self._load_by_name()).new_live_run(run, checkpoint, origin)
        if given := " or ".join(self._options.new):
            raise StepscopeError(
                f"{self._target.title} gives that run its own {given}. To give another, name its graph."
            )
        target = self._target.with_arguments_of(origin.record.target)
        began = script_began(checkpoint.document)
        redo = Redo(unrecorded=not began)
        calls = self._new_calls(redo)
        if began:
            calls.replay(run.record_store, began, origin.record)
        with keeping_own_checkpoints(checkpoint.document):
            scratch = RecordStore(MemoryStore())
            script = self._run_script(target, scratch, sys.maxsize, redo, calls, steps=None, until=number)
            await script.context.until(lambda: not script.is_running)
        if script.reached is None:
            raise StepscopeError(
                f"{target.title} was run again, but ended before it started its run number {number}. {script.problem}"
            )
        context = ExecutionContext[FrameworkExecution](str(target), self._listener)
        context.current = script.reached.add_execution(context, run)
        context.on_checkpoint = calls.store_with
        return ScriptRun(context, script, calls.remarks())

    def new_replayer(self) -> ScriptReplayer:
        async def run_again(run: RunLifecycle, checkpoint: CheckpointData, origin: RunInfo) -> Script:
            await self.new_live_run(run, checkpoint, origin)
            assert self._script is not None
            return self._script

        # Nobody is there to type a line that was not recorded.
        self._listener = lambda chunk: self.type_line(None) if chunk.note.kind == PROMPT else None
        return ScriptReplayer(self._target, run_again, self._options)

    def _new_calls(self, redo: Redo) -> ScriptCalls:
        return ScriptCalls(redo, ObjectCodec((), ()))

    def _run_script(
        self,
        target: Target,
        record_store: RecordStore,
        limit: int,
        redo: Redo,
        calls: ScriptCalls,
        *,
        steps: int | None,
        until: int = 0,
    ) -> Script:
        context = ExecutionContext[FrameworkExecution](str(target), self._listener)
        context.redo = redo
        self._script = Script(target, context, lambda: RunLifecycle(record_store, limit), calls, until)
        context.gate.open(steps)
        self._script.begin()
        return self._script

    async def _load_by_name(self) -> FrameworkAdapter:
        """With an input of the user's, a file that only runs under its `__main__` test is imported like any other."""
        title = self._target.title
        if detect(self._target).runs_on_import:
            raise StepscopeError(f"{title} runs its workflow as soon as it is loaded, with an input of its own.")
        try:
            adapter = await load_framework_adapter(self._target, self._listener)
        except LoadError as error:
            if not isinstance(error.__cause__, NoWorkflow):
                raise
            raise StepscopeError(
                f"{title} builds its workflow only while it runs, so it takes no input. "
                "Give it arguments after two dashes, or name a function that makes the workflow."
            ) from None
        adapter.use_options(self._options)
        return adapter

    def type_line(self, line: str | None) -> None:
        if self._script is not None:
            self._script.lines.put(line)


def _is_nothing(input: Any) -> bool:
    return input is MISSING or input is None or (isinstance(input, TypedText) and input.text == "null")
