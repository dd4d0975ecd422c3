"""The store that a graph's factory gets, before any run exists."""

from collections.abc import Iterable
from contextvars import ContextVar

from langgraph.store.base import BaseStore, Op, Result

from stepscope.errors import StepscopeError

_in_this_context: ContextVar[BaseStore | None] = ContextVar("long_term_store", default=None)


class ProjectStore(BaseStore):
    """A stand-in for the long-term store of whichever run uses it."""

    _latest: BaseStore | None = None
    """For a thread that the user's code starts, which has no context."""

    @classmethod
    def stand_for(cls, store: BaseStore) -> None:
        """From now on, in the task that invokes a graph."""
        _in_this_context.set(store)
        cls._latest = store

    def _store(self) -> BaseStore:
        store = _in_this_context.get() or self._latest
        if store is None:
            raise StepscopeError("The long-term store can be used once the graph runs, but not while it is built.")
        return store

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._store().batch(ops)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._store().abatch(ops)
