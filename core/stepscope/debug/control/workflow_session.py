"""The part of the Debugger that holds a workflow's code and its live run: loading, and the three ways back."""

import contextlib
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial

from stepscope.adapters.targets import Target
from stepscope.debug.breakpoints.model import Breakpoints
from stepscope.debug.control.matching import is_run_of
from stepscope.debug.control.run_controller import CLOSED, RunController
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.navigation.tree import Segment
from stepscope.debug.queries.call_index import CallIndex
from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology
from stepscope.history.effects import REUSE, ReuseOptions, call_of
from stepscope.history.records import Redo, split_checkpoint_id
from stepscope.history.runs import DEFAULT_LIMIT
from stepscope.runners.choice import make_runner
from stepscope.runners.protocol import Runner, UserInput
from stepscope.runtime.live_output import PROMPT, OutputChunk
from stepscope.runtime.loading import LoadResult
from stepscope.runtime.run_state import RunState
from stepscope.values.display import counted

_MOST_PIECES_SAID = 10_000


class Declined(StepscopeError):
    def __init__(self, question: str) -> None:
        super().__init__("The script was not run again.")
        self.question = question


class WorkflowSession(HistoryNavigator):
    """Without `load`, it only views its store, and runs no code."""

    def __init__(self, store: str, *, create: bool = True, isolated: bool = False, watchful: bool = False) -> None:
        super().__init__(store, create=create)
        self.controller: RunController | None = None
        self.isolated = isolated
        self._watchful = watchful
        self.fleet = ""
        """The address of the Temporal server whose workers take the steps. Set it before `load`."""
        self.input: UserInput | None = None
        """What the last run was started with, unless that was the default."""
        self.bypasses_reads = False
        """Whether new runs and branches make their reads and model calls anew."""
        self.ask_what_to_redo: Callable[[CallIndex, list[str], set[str]], Awaitable[set[str]]] | None = None
        """Is given the attempts of the effects that a new branch would go back past, and the calls chosen so far."""
        self.busy = ""
        """What is being done, while code is loaded or a run is opened or restored."""
        self.said_in = ""
        """The run that `said` is from."""
        self.said: list[OutputChunk] = []
        """From the step in progress."""
        self.prompt: str | None = None
        """While a script waits for a line of input, what it last printed."""
        self.ask_first: Callable[[str], Awaitable[bool]] | None = None
        """Asks the user a question of yes or no. Without it, what needs their word is refused."""

    @property
    def live(self) -> RunState | None:
        return self.controller.live if self.controller else None

    @property
    def is_running(self) -> bool:
        return self.controller is not None and self.controller.is_driving

    @property
    def follows_any_run(self) -> bool:
        return self.controller is None and not self.busy

    @property
    def topology(self) -> Topology | None:
        """Of the selected checkpoint, or with none, of the loaded code."""
        if self.view is not None and self.view.topology is not None:
            return self.view.topology
        return self.controller.loaded.topology if self.controller and self.controller.loaded else None

    def cannot(self, what: str) -> str:
        """Why `audit`, `effects`, `fleet` or `embed` is not offered for the loaded code; empty if it is."""
        return self.controller.loaded.cannot.get(what, "") if self.controller and self.controller.loaded else ""

    def has_code_of(self, run: str) -> bool:
        loaded = self.controller.loaded if self.controller else None
        name = loaded.topology.name if loaded else None
        return self.controller is not None and is_run_of(self.catalog.run(run), self.controller.target, name)

    def _can_advance(self, run: str) -> bool:
        return self.live is not None and self.live.run == run and self._controller().can_advance

    def _controller(self) -> RunController:
        if self.controller is None:
            raise StepscopeError("No workflow is open, so nothing can run.")
        return self.controller

    async def type_line(self, line: str | None) -> None:
        """Answer `prompt`. None ends the script's input."""
        self.prompt = None
        self.changed()
        await self._controller().runner.type_line(line)

    def _hear(self, said: OutputChunk) -> None:
        if said.note.kind == PROMPT:
            self.prompt = said.note.text
            self.changed()
            return
        run = self.live.run if self.live else ""
        if self.said and (self.said_in, self.said[-1].step) != (run, said.step):
            self.said.clear()
        self.said_in = run
        self.said.append(said)
        del self.said[:-_MOST_PIECES_SAID]
        self.changed()

    def _check_free(self) -> None:
        if self.is_closed:
            raise StepscopeError(CLOSED)
        if self.busy:
            raise StepscopeError(f"Wait until it has finished {self.busy.lower()}.")

    @contextlib.contextmanager
    def _doing(self, what: str) -> Iterator[None]:
        self._check_free()
        self.busy = what
        self.changed()
        try:
            yield
        finally:
            self.busy = ""
            self.prompt = self.prompt if self.is_running else None
            self.refresh()
            self.changed()
        self._check_free()

    async def load(self, target: Target) -> None:
        """Run the target's code, to learn its workflow. Another target's live run is closed."""
        with self._doing("Loading"):
            if self.controller is None or self.controller.target != target:
                self.input = None
                self.breakpoints = Breakpoints(str(target))
                if self.breakpoints.unreadable:
                    self.say("problem", self.breakpoints.unreadable)
                await self._change_controller(target)
            await self._controller().load()

    async def reload(self) -> LoadResult:
        """Load the code again if it was saved, or if its objects were used."""
        controller = self._controller()
        await self.load(controller.target)
        assert controller.loaded is not None
        return controller.loaded

    async def _change_controller(self, target: Target) -> None:
        make = partial(
            make_runner,
            self.store,
            self._hear,
            target,
            isolated=self.isolated,
            watchful=self._watchful,
            fleet=self.fleet,
        )
        old = self.controller
        self.controller = RunController(make, target)
        try:
            if old is not None:
                await old.close()
        except StepscopeError as error:
            self.say("problem", str(error))

    async def set_isolated(self, isolated: bool) -> None:
        """Choose whether users' code runs in a process of its own. The live run is closed, and can be resumed."""
        if isolated != self.isolated:
            with self._doing("Loading"):
                self.isolated = isolated
                if self.controller is not None:
                    await self._change_controller(self.controller.target)
                    await self.controller.load()

    async def let_go(self) -> None:
        """Close the live run, so that another owner can resume it."""
        with self._doing("Loading"):
            await self._change_controller(self._controller().target)
            await self._controller().load()

    async def _open(self, what: str, opening: Callable[[Runner], Awaitable[RunState]]) -> RunState:
        with self._doing(what):
            live = await self._controller().open(opening)
        self.select_run(live.run)
        return live

    async def _confirm_new_objects(self, checkpoint: str) -> None:
        """New objects for a script's run come only from running the script again."""
        loaded = self._controller().loaded
        if loaded is None or not loaded.is_script:
            return
        if not (number := self.catalog.reader.checkpoint_data(checkpoint).document.get("resume", {}).get("script")):
            return
        earlier = "" if number == 1 else f", including {counted(number - 1, 'earlier run')},"
        question = (
            f"This runs {self._controller().target.title} again from the top, up to where it starts this run. "
            f"All that it does before then{earlier} happens again. Its own checkpoint store is not written to."
        )
        if self.ask_first is None or not await self.ask_first(question):
            raise Declined(question)

    def _choices(self, effects: ReuseOptions) -> ReuseOptions:
        if self.bypasses_reads and effects.redo.what == "none":
            return ReuseOptions(Redo("reads", effects.redo.calls), effects.typed)
        return effects

    def effects_ahead(self, checkpoint: str) -> tuple[CallIndex, list[str]]:
        """The effects that have happened in a checkpoint's tree, but not in its past."""
        self.refresh()
        checkpoint_data = self.catalog.reader.checkpoint_data(checkpoint)
        index = self.catalog.calls(self.catalog.run(split_checkpoint_id(checkpoint)[0]).record.root)
        return index, index.ahead_of(checkpoint_data)

    async def _choices_at(self, checkpoint: str, effects: ReuseOptions) -> ReuseOptions:
        self._check_free()
        index, ahead = self.effects_ahead(checkpoint)
        ahead = [key for key in ahead if call_of(key) not in effects.typed]
        if ahead and self.ask_what_to_redo is not None and effects.redo.what != "all":
            calls = await self.ask_what_to_redo(index, ahead, set(effects.redo.calls))
            effects = ReuseOptions(Redo(effects.redo.what, tuple(sorted(calls))), effects.typed)
        return self._choices(effects)

    async def fork(self, checkpoint: str, effects: ReuseOptions) -> None:
        """Go back in place if that can be done, else as a new run."""
        await (self.rehydrate if self.obstacle_to_restoring(checkpoint) else self.restore)(checkpoint, effects=effects)

    async def start(self, input: UserInput | None = None, limit: int = DEFAULT_LIMIT) -> None:
        """A new run, paused at step 0."""
        live = await self._open("Starting", lambda runner: runner.start(input, limit, self._choices(REUSE)))
        self.input = input
        if live.changes:
            self.say("info", "Started a new run", *live.changes)

    async def rehydrate(
        self,
        checkpoint: str,
        edits: Mapping[str, UserInput] | None = None,
        limit: int | None = None,
        effects: ReuseOptions = REUSE,
    ) -> None:
        self._check_free()
        await self._confirm_new_objects(checkpoint)
        values = dict(edits or {})
        choices = await self._choices_at(checkpoint, effects)
        live = await self._open("Rehydrating", lambda runner: runner.rehydrate(checkpoint, values, limit, choices))
        what = f"a new run ({self.catalog.run_name(live.run)}), with {_new_objects(live)}"
        self.say("rehydrated", f"Rehydrated at step {live.step}: {what}", *live.changes)

    async def resume(self, run: str, limit: int | None = None) -> None:
        self._check_free()
        if run in self.catalog.runs:
            await self._confirm_new_objects(self.catalog.run(run).head)
        live = await self._open("Resuming", lambda runner: runner.resume(run, limit))
        self.say("resumed", f"Resumed at step {live.step}: the same run, with {_new_objects(live)}", *live.changes)

    def obstacle_to_restoring(self, checkpoint: str) -> str:
        """Why a checkpoint cannot be restored in place, as far as can be told without asking the backend."""
        controller = self.controller
        live = self.live
        if controller is None or live is None or live.run not in self.catalog.runs:
            return (controller and controller.lost) or "The objects of this run are no longer alive."
        tree = self.catalog.tree(live.run)
        own = [segment for segment in tree.segments if segment.run == live.run]
        if tree.segment_of(checkpoint) not in own and tree.line(own[0]).position_of(checkpoint) is None:
            return f"This checkpoint is not in the history of the live run, {self.catalog.run_name(live.run)}."
        return ""

    async def restore(
        self, checkpoint: str, edits: Mapping[str, UserInput] | None = None, effects: ReuseOptions = REUSE
    ) -> None:
        if obstacle := self.obstacle_to_restoring(checkpoint):
            raise StepscopeError(f"Cannot restore in place. {obstacle} Rehydrate the checkpoint instead.")
        choices = await self._choices_at(checkpoint, effects)
        with self._doing("Restoring"):
            live = await self._controller().restore(checkpoint, dict(edits or {}), choices)
        self.select_run(live.run)
        what = f"the same run ({self.catalog.run_name(live.run)}), the same objects"
        self.say("restored", f"Restored in place at step {live.step}: {what}", *live.changes)

    def _live_segment(self) -> Segment | None:
        live = self.live
        return self.catalog.tree(live.run).current_segment(live.run) if live and live.run in self.catalog.runs else None

    def _preferred_segments(self) -> list[Segment]:
        return [*super()._preferred_segments(), *filter(None, [self._live_segment()])]

    def back_to_present(self) -> None:
        """Select where the viewed run stands now, or the live run if that is of the same history."""
        view = self.current_view()
        live = self._live_segment()
        self.select_run(live.run if live and live.run in view.tree else view.segment.run)


def _new_objects(live: RunState) -> str:
    return "new objects" if live.process == os.getpid() else f"new objects in process {live.process}"
