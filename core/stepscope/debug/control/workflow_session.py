"""The part of the Debugger that gives a workflow's code a live run: starting, resuming and going back."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import cached_property

from stepscope.debug.control.code_session import CodeSession
from stepscope.debug.control.deleting import check_can_delete, listed, plan_deletion, why_spared
from stepscope.debug.control.live_breakpoints import IN_OWN_PROCESS, LOST_BY_MOVING
from stepscope.debug.control.matching import newest_run
from stepscope.debug.control.remembered_options import LackingOption
from stepscope.debug.control.reruns import RerunDeclined, rerun_question
from stepscope.debug.control.reuse_choices import ReuseChoices
from stepscope.errors import StepscopeError
from stepscope.history.document import script_run_number
from stepscope.history.effects import REUSE, ReuseOptions
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.pruning import Deletion, delete_runs
from stepscope.history.runs import DEFAULT_LIMIT
from stepscope.runners.protocol import Runner, UserInput
from stepscope.runtime.loading import LoadError
from stepscope.runtime.options import GivenOptions, Options
from stepscope.runtime.run_state import RunState


class WorkflowSession(CodeSession):
    """The loaded code and its live run.

    It makes a run the live one by starting, resuming, rehydrating or restoring, and leaves it paused.
    """

    confirm_rerun: Callable[[str], Awaitable[bool]] | None = None
    """Asks the user whether a script may be run again. Without it, the answer is no."""
    ask_for_options: Callable[[list[LackingOption]], Awaitable[Options]] | None = None
    """Asks the user for what a checkpoint lacks. Without it, the runner refuses a secret that is missing."""

    @cached_property
    def reuse(self) -> ReuseChoices:
        return ReuseChoices(self.history)

    async def _open(self, what: str, given: GivenOptions, opening: Callable[[Runner], Awaitable[RunState]]) -> RunState:
        with self._busy_with(what):
            try:
                live = await self.current_controller().open(opening)
            finally:
                if not self.is_running:
                    self._console.forget_stops()
        self.options.keep(live.run, given)
        self.history.select_run(live.run)
        return live

    def _announce(self, kind: str, text: str, *details: str) -> None:
        """Tell of a run that was opened. A plain start needs no words."""
        if self.current_controller().has_process_for_lines():
            self._notices.post(kind, f"{text}. {IN_OWN_PROCESS}", *details)
        elif details or kind != "info":
            self._notices.post(kind, text, *details)

    def script_run_at(self, checkpoint: str) -> int:
        """Which run of the loaded script a checkpoint comes from, from 1. It is 0 if no script would go on from it."""
        if self.loaded is None or not self.loaded.is_script:
            return 0
        return script_run_number(self.history.catalog.reader.checkpoint_data(checkpoint).document)

    def rerun_question_at(self, checkpoint: str) -> str:
        """New objects for a script's run come only from running the script again. Empty for any other run."""
        target = self.current_controller().target
        if not self.script_run_at(checkpoint):
            return ""
        return rerun_question(target, self.history.catalog.reader.checkpoint_data(checkpoint).document)

    async def confirm_new_objects(self, checkpoint: str) -> None:
        question = self.rerun_question_at(checkpoint)
        if question and (self.confirm_rerun is None or not await self.confirm_rerun(question)):
            raise RerunDeclined(question)

    def newest_run(self) -> str | None:
        """Of the loaded code, if that takes options. A new run begins with this one's."""
        if self.loaded is None or self.target is None or not self.loaded.option_schemas:
            return None
        return newest_run(self.history.catalog, self.target, self.loaded.topology.name)

    def last_options(self) -> Options:
        """Those of the target's newest run, as far as the loaded code takes them. Their secrets are masked."""
        if self.loaded is None:
            return {}
        options = self.options.last(self.history.catalog, self.newest_run())
        return {name: value for name, value in options.items() if name in self.loaded.option_schemas}

    async def options_at(self, checkpoint: str, source: str, options: Options | None) -> GivenOptions:
        if options is None and self.loaded is not None and self.ask_for_options is not None:
            if self.loaded.option_schemas and self.current_controller().code.saved_files():
                await self.reload()  # for the schemas as they are now
            lacking = self.options.lacking(self.history.catalog, self.loaded, checkpoint, source)
            if lacking:
                options = await self.ask_for_options(lacking)
        return self.options.give(options, source)

    async def start(
        self, input: UserInput | None = None, limit: int = DEFAULT_LIMIT, options: Options | None = None
    ) -> None:
        """Open a new run, paused at step 0."""
        given = self.options.give(options, self.newest_run())
        reuse = self.reuse.with_settings(REUSE)
        live = await self._open("Starting", given, lambda runner: runner.start(input, limit, reuse, given))
        self.input = input
        self._announce("info", "Started a new run", *live.changes)

    async def next_turn(
        self, after: str, input: UserInput | None, limit: int | None = None, options: Options | None = None
    ) -> None:
        """Open a new run that gives `input` to the state in which the run `after` ended."""
        self.check_not_busy()
        previous = self.history.catalog.run(after)
        await self.confirm_new_objects(previous.head)
        last_step = previous.step + DEFAULT_LIMIT if limit is None else limit
        reuse = self.reuse.with_settings(REUSE)
        given = self.options.give(options, after)
        live = await self._open("Starting", given, lambda runner: runner.start(input, last_step, reuse, given, after))
        self._announce("info", "Started the next turn", *live.changes)

    async def resume(self, run: str, limit: int | None = None, options: Options | None = None) -> None:
        """Open a stored run at its head, with new objects."""
        self.check_not_busy()
        if run in self.history.catalog.runs:
            head = self.history.catalog.run(run).head
            await self.confirm_new_objects(head)
            given = await self.options_at(head, run, options)
        else:
            given = self.options.give(options, run)
        controller = self.current_controller()
        owner = controller.runner if self.can_advance(run) else None
        losses = [LOST_BY_MOVING] if owner is not None and controller.must_move else []

        async def opening(runner: Runner) -> RunState:
            if owner is not None and owner is not runner:  # it has the run's lease
                await owner.close()
            return await runner.resume(run, limit, given)

        live = await self._open("Resuming", given, opening)
        text = f"Resumed at step {live.step}: the same run, with {_new_objects(live)}"
        self._announce("resumed", text, *live.changes, *losses)

    async def rehydrate(
        self,
        checkpoint: str,
        edits: Mapping[str, UserInput] | None = None,
        limit: int | None = None,
        effects: ReuseOptions = REUSE,
        options: Options | None = None,
    ) -> None:
        """Open a new run at a checkpoint, with new objects from the code as it is now."""
        self.check_not_busy()
        await self.confirm_new_objects(checkpoint)
        values = dict(edits or {})
        self.check_not_busy()
        reuse = await self.reuse.options_at(checkpoint, effects)
        repeats = self.reuse.remarks_on_repeats(checkpoint)
        given = await self.options_at(checkpoint, split_checkpoint_id(checkpoint)[0], options)
        live = await self._open(
            "Rehydrating", given, lambda runner: runner.rehydrate(checkpoint, values, limit, reuse, given)
        )
        what = f"a new run ({self.history.catalog.run_name(live.run)}), with {_new_objects(live)}"
        self._announce("rehydrated", f"Rehydrated at step {live.step}: {what}", *live.changes, *repeats)

    def obstacle_to_restoring(self, checkpoint: str) -> str:
        """Why a checkpoint cannot be restored in place, as far as can be told without asking the runner."""
        catalog = self.history.catalog
        live = self.live
        if live is None or live.run not in catalog.runs:
            return (self.controller and self.controller.lost) or "The objects of this run are no longer alive."
        tree = catalog.tree(live.run)
        own = [segment for segment in tree.segments if segment.run == live.run]
        if tree.segment_of(checkpoint) not in own and tree.line(own[0]).position_of(checkpoint) is None:
            return f"This checkpoint is not in the history of the live run, {catalog.run_name(live.run)}."
        if not self.options.can_restore(catalog, checkpoint, live.run):
            return "This checkpoint needs a context or a secret that the live run cannot give it."
        return ""

    async def restore(
        self, checkpoint: str, edits: Mapping[str, UserInput] | None = None, effects: ReuseOptions = REUSE
    ) -> None:
        """Take the live run and its objects back to a checkpoint, on a new branch."""
        if obstacle := self.obstacle_to_restoring(checkpoint):
            raise StepscopeError(f"Cannot restore in place. {obstacle} Rehydrate the checkpoint instead.")
        self.check_not_busy()
        reuse = await self.reuse.options_at(checkpoint, effects)
        repeats = self.reuse.remarks_on_repeats(checkpoint)
        with self._busy_with("Restoring"):
            live = await self.current_controller().restore(checkpoint, dict(edits or {}), reuse)
        self.history.select_run(live.run)
        what = f"the same run ({self.history.catalog.run_name(live.run)}), the same objects"
        self._notices.post("restored", f"Restored in place at step {live.step}: {what}", *live.changes, *repeats)

    async def fork(self, checkpoint: str, effects: ReuseOptions, edits: Mapping[str, UserInput] | None = None) -> None:
        """Go back in place if that can be done, else as a new run."""
        if self.obstacle_to_restoring(checkpoint):
            await self.rehydrate(checkpoint, edits, effects=effects)
        else:
            await self.restore(checkpoint, edits, effects=effects)

    async def take_in_answers(self) -> None:
        """Let the live run see the answers that were stored for it. It then counts as paused, and takes no step."""
        controller = self.current_controller()
        with self._busy_with("Answering"):
            await controller.command(controller.runner.advance(0))
            await controller.command(controller.runner.pause())

    async def delete_runs(self, runs: Collection[str], *, with_bookmarks: bool = False) -> Deletion:
        """If the live run is among them, it is stopped and closed first."""
        check_can_delete(self.history, runs)
        if await self._deletes_live_run(runs, with_bookmarks=with_bookmarks):
            with contextlib.suppress(LoadError):  # `load_error` has it, and the run is closed all the same
                await self.release()
            self._console.chunks.clear()
            self._console.forget_stops()
        catalog = self.history.catalog
        names = {run: catalog.run_name(run) for run in runs}
        with self._busy_with("Deleting"):
            deletion = await asyncio.to_thread(delete_runs, catalog.record_store, runs, with_bookmarks=with_bookmarks)
        if not deletion.runs:
            raise StepscopeError(" ".join(why_spared(catalog, deletion)))
        deleted = listed([names[run] for run in deletion.runs])
        self._notices.post(
            "problem" if deletion.spared else "info", f"Deleted {deleted}.", *why_spared(catalog, deletion)
        )
        return deletion

    async def _deletes_live_run(self, runs: Collection[str], *, with_bookmarks: bool) -> bool:
        """A plan reads every run of the store, so it is made only if the live run is asked for."""
        live = self.live
        if live is None or live.run not in runs:
            return False
        plan = await plan_deletion(self.history, runs, with_bookmarks=with_bookmarks)
        return live.run in plan.runs


def _new_objects(live: RunState) -> str:
    if live.process == os.getpid():
        return "new objects"
    return f"new objects in process {live.process}"
