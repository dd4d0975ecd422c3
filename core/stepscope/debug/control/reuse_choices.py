"""Which recorded calls a new run or branch reuses, and which it makes again."""

from collections.abc import Awaitable, Callable

from stepscope.debug.navigation.call_index import CallIndex
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.history.effects import ReuseOptions, call_of
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.records import Redo


class ReuseChoices:
    """The user's choices about making calls again: one setting for reads, and a question about effects."""

    def __init__(self, history: HistoryNavigator) -> None:
        self._history = history
        self.bypasses_reads = False
        """Whether new runs and branches make their reads and model calls anew."""
        self.ask_what_to_redo: Callable[[CallIndex, list[str], set[str]], Awaitable[set[str]]] | None = None
        """Is given the attempts of the effects that a new branch would go back past, and the calls chosen so far."""

    def with_bypass(self, effects: ReuseOptions) -> ReuseOptions:
        if self.bypasses_reads and effects.redo.what == "none":
            return ReuseOptions(Redo("reads", effects.redo.calls), effects.typed)
        return effects

    def effects_ahead(self, checkpoint: str) -> tuple[CallIndex, list[str]]:
        """The effects that have happened in a checkpoint's tree, but not in its past."""
        self._history.refresh()
        catalog = self._history.catalog
        data = catalog.reader.checkpoint_data(checkpoint)
        index = catalog.calls(catalog.run(split_checkpoint_id(checkpoint)[0]).record.root)
        return index, index.ahead_of(data)

    async def options_at(self, checkpoint: str, effects: ReuseOptions) -> ReuseOptions:
        """For a branch from a checkpoint. It asks the user if that goes back past effects."""
        index, ahead = self.effects_ahead(checkpoint)
        ahead = [key for key in ahead if call_of(key) not in effects.typed]
        if ahead and self.ask_what_to_redo is not None and effects.redo.what != "all":
            calls = await self.ask_what_to_redo(index, ahead, set(effects.redo.calls))
            effects = ReuseOptions(Redo(effects.redo.what, tuple(sorted(calls))), effects.typed)
        return self.with_bypass(effects)
