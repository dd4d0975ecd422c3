"""Looks in the background for the origins of the messages that the Calls pane shows."""

import asyncio
import time
from collections.abc import Callable

from stepscope.debug.calls.origins import HistoryTexts, OriginSearch, files_of
from stepscope.debug.calls.source_texts import SourceTexts
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import Segment
from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope_gui.panes.calls.contents import CallContents
from stepscope_gui.shell.session import Session

_SHOW_EVERY_SECONDS = 0.3


class OriginLinks:
    """The finder of a call's origins. It keeps what it has read of the branch and of the source for the next call."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._segment: Segment | None = None
        self._history = HistoryTexts()
        self._sources = SourceTexts([])
        self._files: set[str] = set()

    async def find(self, selection: Selection, contents: CallContents, show: Callable[[], None]) -> None:
        """Fill in `contents.origins`, and call `show` now and then."""
        if selection.segment is not self._segment:
            self._segment = selection.segment
            self._history = HistoryTexts()
        files = files_of(selection, contents.call)
        if not self._files.issuperset(files) or self._sources.is_outdated:
            files = list(dict.fromkeys([*files, *self._files]))
            self._sources = await asyncio.to_thread(SourceTexts, files)
            self._files = set(files)
        search = OriginSearch(
            selection, contents.related, contents.number, contents.messages, self._history, self._sources
        )
        wanted = [position for position in contents.shown if position not in contents.origins]
        shown = time.monotonic()
        async for position, origins in iterate_cooperatively(search.run(wanted), self._session.scheduler.yield_to_ui):
            contents.origins[position] = origins
            if time.monotonic() - shown > _SHOW_EVERY_SECONDS:
                show()
                shown = time.monotonic()
        show()
