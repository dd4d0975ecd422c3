"""Which recorded calls a new run or branch reuses, and which it makes again."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from stepscope.debug.calls.unrecorded_tools import unrecorded_tools_after
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.history.document import CheckpointData
from stepscope.history.effects import ReuseOptions, call_of
from stepscope.history.ids import split_checkpoint_id

_RUNS_AGAIN = (
    "Tools that steer the workflow or run an agent are not reused, so what their own code does happens again: {names}."
)
_NOT_RECORDED = (
    "A model was given results of these tools, but no call of them is on record. "
    "If your own code calls them as plain functions, they run again: {names}."
)


class ReuseChoices:
    """The user's choices about making calls again: two settings, and a question about effects."""

    def __init__(self, history: HistoryNavigator) -> None:
        self._history = history
        self.bypasses_reads = False
        """Whether new runs and branches make their reads and model calls anew."""
        self.records_calls = True
        """Whether new runs and branches record and reuse the model and tool calls of unmodified code."""
        self.ask_what_to_redo: Callable[[CallIndex, list[str], set[str]], Awaitable[set[str]]] | None = None
        """Is given the attempts of the effects that a new branch would go back past, and the calls chosen so far."""

    def with_settings(self, effects: ReuseOptions) -> ReuseOptions:
        redo = effects.redo
        if self.bypasses_reads and redo.what == "none":
            redo = replace(redo, what="reads")
        # A trial keeps tools from running, which it can do only if it sees them.
        if not self.records_calls and not redo.is_trial:
            redo = replace(redo, unrecorded=True)
        return replace(effects, redo=redo)

    def effects_ahead(self, checkpoint: str) -> tuple[CallIndex, list[str]]:
        """The effects that have happened in a checkpoint's tree, but not in its past."""
        index, data = self._calls_at(checkpoint)
        return index, index.ahead_of(data)

    def remarks_on_repeats(self, checkpoint: str) -> list[str]:
        """What to tell the user if a branch from the checkpoint runs tools again that have already run."""
        index, data = self._calls_at(checkpoint)
        found = {_RUNS_AGAIN: index.repeated_after(data), _NOT_RECORDED: unrecorded_tools_after(index, data)}
        return [remark.format(names=", ".join(names)) for remark, names in found.items() if names]

    def _calls_at(self, checkpoint: str) -> tuple[CallIndex, CheckpointData]:
        self._history.refresh()
        catalog = self._history.catalog
        data = catalog.reader.checkpoint_data(checkpoint)
        return catalog.calls(catalog.run(split_checkpoint_id(checkpoint)[0]).record.root), data

    async def options_at(self, checkpoint: str, effects: ReuseOptions) -> ReuseOptions:
        """For a branch from a checkpoint. It asks the user if that goes back past effects."""
        index, ahead = self.effects_ahead(checkpoint)
        replaced = {*effects.typed, *effects.resent}
        settled = replaced.union(effects.redo.doubted, *map(index.calls_around, replaced))
        ahead = [key for key in ahead if call_of(key) not in settled]
        if ahead and self.ask_what_to_redo is not None and effects.redo.what != "all":
            calls = await self.ask_what_to_redo(index, ahead, set(effects.redo.calls))
            effects = replace(effects, redo=replace(effects.redo, calls=tuple(sorted(calls))))
        return self.with_settings(effects)
