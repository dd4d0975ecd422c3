"""The links on the start page that say how many requests wait, and open them in Review."""

import os
from concurrent.futures import Future

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QWidget

from stepscope.adapters.targets import names_store, parse_target
from stepscope.debug.review.waiting_counts import WaitingCount, count_waiting
from stepscope.history.stores.postgres_timeouts import in_thread
from stepscope.values.display import counted, shorten
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import button, menu_text, row, tip

_POLL_MS = 50
_LONGEST_NAME = 24
_EXAMPLE = "example:"

_Query = tuple[tuple[str, ...], str]
"""The arguments of `count_waiting`."""


class WaitingLinks(QObject):
    """The maker of the start page's links, such as "3 waiting". Each store is read in a thread of its own."""

    changed = Signal()

    def __init__(self, page: QWidget, session: Session) -> None:
        super().__init__(page)
        self._page = page
        self._session = session
        self._places: dict[str, QHBoxLayout] = {}
        self.links: dict[tuple[str, str], QPushButton] = {}
        """By the name of a target or a store, and the store that a target was given in place of its default one."""
        self._counts: dict[tuple[str, str], WaitingCount] = {}
        self._to_start: list[_Query] = []
        self._counting: dict[_Query, Future[dict[str, WaitingCount]]] = {}
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    def place_for(self, name: str) -> QHBoxLayout:
        """A layout in which the links of a target or a store will appear."""
        self._places[name] = row()
        return self._places[name]

    def clear(self) -> None:
        """Take all links away, and forget the places of all but the examples."""
        for key in list(self.links):
            self._remove(key)
        self._places = {name: place for name, place in self._places.items() if name.startswith(_EXAMPLE)}

    def count(self) -> None:
        """It begins a moment later, so that the page is painted first."""
        examples = tuple(name for name in self._places if name.startswith(_EXAMPLE))
        others = self._session.settings.recent_stores()
        self._to_start = [(examples, "")]
        self._to_start += [((name,), "") for name in self._places if name not in examples]
        self._to_start += [((name,), others[name]) for name in self._places if name in others]
        self._timer.start()

    def _poll(self) -> None:
        if self._page.isVisible():
            for query in self._to_start:
                if query not in self._counting:  # else its store has still not answered
                    self._start(query)
        self._to_start = []
        for query, counts in list(self._counting.items()):
            if counts.done():
                del self._counting[query]
                self._show(query, counts.result())
        if not self._counting:
            self._timer.stop()

    def _start(self, query: _Query) -> None:
        self._counting[query] = in_thread(lambda: count_waiting(*query))

    def _show(self, query: _Query, counts: dict[str, WaitingCount]) -> None:
        names, other_store = query
        for name in names:
            key = name, other_store
            if name in counts and name in self._places:
                self._set_link(key, counts[name])
            elif key in self.links:
                self._remove(key)
        self.changed.emit()

    def _set_link(self, key: tuple[str, str], count: WaitingCount) -> None:
        name, other_store = key
        if key not in self.links:
            made = button("", lambda: self._open(key))
            made.setProperty("waiting", True)
            made.setFont(theme.font(0.88, bold=True))
            made.setCursor(Qt.CursorShape.PointingHandCursor)
            self._places[name].insertWidget(-1 if other_store else 0, made)
            self.links[key] = made
        self._counts[key] = count
        text = f"{count.number:,} waiting"
        if other_store:
            text += f" in {shorten(os.path.basename(other_store.rstrip('/')), _LONGEST_NAME)}"
        hint = f"Answer in Review. The store is {count.store}."
        if elsewhere := count.in_whole_store - count.number:
            hint += f"\nIt also has {counted(elsewhere, 'waiting request')} of other workflows."
        link = self.links[key]
        link.setText(menu_text(text))
        link.setAccessibleName(f"Review {name}: {text}")
        link.setToolTip(tip(hint))

    def _remove(self, key: tuple[str, str]) -> None:
        del self._counts[key]
        link = self.links.pop(key)
        link.hide()
        link.deleteLater()

    def _open(self, key: tuple[str, str]) -> None:
        count = self._counts[key]
        self._session.spawn(self._review(key[0], count.store, count.first))

    async def _review(self, name: str, store: str, request: str) -> None:
        """The user's own code is not loaded for reading requests. Review asks before it does that."""
        session = self._session
        if name.startswith(_EXAMPLE):
            await session.debug(parse_target(name), store)
        elif names_store(name):
            await session.debug(None, store)
        else:
            await session.view_runs_of(parse_target(name), store, lambda url: self._review(name, url, request))
            session.settings.add_recent(name)
        if session.debugger is not None:  # else the store has asked for a password
            session.review_asked.emit(request)
