"""The audit of a script's runs, whose objects come from its graph's name, or else from running it again."""

import contextlib
import dataclasses
from collections.abc import Awaitable, Callable, Iterable

from stepscope.adapters.common.context import ExecutionContext
from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.common.replay.instances import InstanceFactory, LoadedWorkflow
from stepscope.adapters.common.replay.replayer import FrameworkReplayer
from stepscope.adapters.common.workflow import FrameworkWorkflow
from stepscope.adapters.detection import detect
from stepscope.adapters.framework_loading import load_framework_adapter
from stepscope.adapters.importing import loading
from stepscope.adapters.script.earlier_calls import has_own_calls, script_began
from stepscope.adapters.script.run import ScriptRun
from stepscope.adapters.script.script import Script
from stepscope.adapters.targets import Target
from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology
from stepscope.history.document import CheckpointData, script_run_number
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.reader import Reader
from stepscope.history.runs import RunInfo, read_run, run_records
from stepscope.runtime.audit.audit import AroundStep, CannotRestore, LeftOut
from stepscope.runtime.audit.causes import AuditProblem
from stepscope.runtime.audit.recorded_steps import RecordedStep
from stepscope.runtime.audit.results import Divergence, ReplayOutcome
from stepscope.runtime.audit.unfinished import UnfinishedStep
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.loading import LoadError
from stepscope.runtime.options import NO_OPTIONS, GivenOptions, has_gaps, options_for, shown_options

RunAgain = Callable[[RunLifecycle, CheckpointData, RunInfo], Awaitable[Script]]
"""Runs the script up to where it starts the checkpoint's run. A process can do that only once."""


def _likeness(workflow: FrameworkWorkflow, recorded: Topology) -> float:
    """The share of their outermost nodes that two graphs have in common. The code may have changed since."""
    paths = [{each.path for each in one.nodes if "/" not in each.path} for one in (workflow.topology, recorded)]
    own, old = ({path for path in some if not path.startswith("__")} for some in paths)
    return len(own & old) / max(min(len(own), len(old)), 1) - len(own ^ old) / 1000


def _is_alike(workflow: FrameworkWorkflow, recorded: Topology) -> bool:
    return _likeness(workflow, recorded) > 0.4


class _NamedSource:
    """The WorkflowSource of a graph that the script's file has by name, when it is imported."""

    def __init__(self, target: Target, options: GivenOptions = NO_OPTIONS) -> None:
        self.target = target
        self._options = options

    async def load_for_audit(self, checkpoint: CheckpointData, root: str) -> LoadedWorkflow:
        options = GivenOptions(options_for(self._options, checkpoint.document), thread=root)
        adapter = await load_framework_adapter(self.target, lambda chunk: None, options)
        adapter.use_options(self._options)
        return adapter.for_audit()


class _TurnsRun(ScriptRun):
    """A ScriptRun of another turn than the one that the script has come to, with that turn's stored options."""

    def __init__(self, context: ExecutionContext[FrameworkExecution], script: Script) -> None:
        super().__init__(context, script)
        self._options = NO_OPTIONS


class _ScriptSource:
    """The WorkflowSource of the one set of objects that running the script again gives."""

    def __init__(self, script: Script, reached: CheckpointData, files: Iterable[str]) -> None:
        assert script.reached is not None
        self._script = script
        self._runnable = script.reached
        self._options = shown_options(reached.document)
        self.loaded = LoadedWorkflow(script.reached.workflow, self._new_live_run, files)

    def _new_live_run(self, run: RunLifecycle, checkpoint: CheckpointData) -> ScriptRun:
        context = ExecutionContext[FrameworkExecution]("", lambda chunk: None)
        context.current = self._runnable.add_execution(context, run)
        options = shown_options(checkpoint.document)
        is_other_turn = options != self._options and not has_gaps(options)
        return (_TurnsRun if is_other_turn else ScriptRun)(context, self._script)

    async def load_for_audit(self, checkpoint: CheckpointData, root: str) -> LoadedWorkflow:
        return self.loaded


class ScriptReplayer(FrameworkReplayer):
    """The HistoryReplayer of a script.

    A graph that is loaded by name can be made anew for each step, but lacks whatever the script does to it before it
    runs. So a divergence of that graph only counts if the script's own objects have it too.
    """

    def __init__(self, target: Target, run_again: RunAgain, options: GivenOptions) -> None:
        super().__init__(_NamedSource(target, options))
        self._target = target
        self._run_again = run_again
        self._has_chosen = False
        self._script_source: _ScriptSource | None = None

    @property
    def _reader(self) -> Reader:
        return self._steps.recording.reader

    async def check_head(self, info: RunInfo) -> AuditProblem | list[str]:
        head = self._reader.checkpoint_data(info.head)
        await self._choose_source(head, may_run_nodes=False)
        if self._script_source and not _is_alike(self._script_source.loaded.workflow, self._reader.topology(head)):
            raise LeftOut(f"Not checked: run {info.id}, whose graph is not the first that the script runs. Name it.")
        return await super().check_head(info)

    async def replay(self, step: RecordedStep) -> AuditProblem | None:
        parent = self._reader.checkpoint_data(step.record.parent or "")
        await self._choose_source(parent, may_run_nodes=True)
        if self._script_source is None and script_run_number(parent.document) and step.record.calls:
            by_name = await self._divergence_of(step)
            if by_name is None:
                return None
            named = self._instances
            await self._use_script(parent, may_run_nodes=True)
            own = await self._divergence_of(step)
            if own is None:
                return None
            if own == by_name:
                self._instances = named  # whose new objects make for better experiments
        return await super().replay(step)

    async def replay_once(
        self, before: CheckpointData, step: RecordedStep | UnfinishedStep, around: AroundStep
    ) -> ReplayOutcome:
        """Always on the script's own objects, since there is no second try."""
        if script_run_number(before.document):
            await self._use_script(before, may_run_nodes=True)
        return await super().replay_once(before, step, around)

    async def _divergence_of(self, step: RecordedStep) -> Divergence | CannotRestore | None:
        try:
            found, _ = await self._divergences_of(step)
        except CannotRestore as error:
            return error
        return found[0] if found else None

    async def _choose_source(self, checkpoint: CheckpointData, *, may_run_nodes: bool) -> None:
        if self._has_chosen:
            return
        self._has_chosen = True
        if not script_run_number(checkpoint.document):
            return
        if (target := await self._named_graph(checkpoint)) is not None:
            self._instances = InstanceFactory(_NamedSource(target))
        else:
            await self._use_script(checkpoint, may_run_nodes=may_run_nodes)

    async def _named_graph(self, checkpoint: CheckpointData) -> Target | None:
        """The one that is most like the checkpoint's, if the file can be imported and has any."""
        if detect(self._target).runs_on_import or has_gaps(shown_options(checkpoint.document)):
            return None
        # Any of these may be at the top level, where each import would make it again.
        if has_own_calls(self._reader.record_store, script_began(checkpoint.document), self._origin(checkpoint).record):
            return None
        recorded = self._reader.topology(checkpoint)
        found: list[tuple[float, Target]] = []
        targets = [self._target]
        for target in targets:
            with contextlib.suppress(StepscopeError):  # running the script says why, if it matters
                try:
                    workflow = (await _NamedSource(target).load_for_audit(checkpoint, self._info.record.root)).workflow
                except LoadError as error:
                    targets += [dataclasses.replace(target, name=name) for name in error.choices]
                    raise
                await workflow.close()
                if _is_alike(workflow, recorded):
                    found.append((_likeness(workflow, recorded), target))
        return max(found, key=lambda each: each[0])[1] if found else None

    def _origin(self, checkpoint: CheckpointData) -> RunInfo:
        return read_run(self._reader.record_store, split_checkpoint_id(checkpoint.id)[0])

    async def _use_script(self, checkpoint: CheckpointData, *, may_run_nodes: bool) -> None:
        await self._close_objects()
        with loading(self._target):  # the script gets its own imports afresh
            pass
        record_store = self._reader.record_store
        origin = self._origin(checkpoint)
        # An export lacks the runs of other threads, whose calls would then be made on the way.
        is_oldest = next(iter(run_records(record_store))) == origin.id
        if is_oldest or not may_run_nodes:
            document = checkpoint.document.copy()
            document["resume"] = document["resume"].copy()
            document["resume"]["script"] = 1
            checkpoint = CheckpointData(checkpoint.id, checkpoint.record, document)
        script = await self._run_again(RunLifecycle(record_store, 0), checkpoint, origin)
        self._script_source = _ScriptSource(script, checkpoint, detect(self._target).files)
        self._instances = InstanceFactory(self._script_source)
