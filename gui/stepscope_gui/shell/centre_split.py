"""How the graph and the panes under it share the height of the window's centre."""

from collections.abc import Mapping

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

from stepscope_gui.shell.settings import Settings
from stepscope_gui.widgets.dock import Tabs

USUAL = "usual"
READING = "reading"
CODE = "code"
_FIRST_SHARES = {USUAL: 0.3, READING: 0.58, CODE: 0.64}
_LEAST_USEFUL_SHARE = 0.12


class CentreSplit:
    """The splitter between the graph and the bottom panes.

    Text needs more height than a timeline, so each kind of pane has a share of its own, which the user can change.
    """

    def __init__(self, page: QMainWindow, dock: QDockWidget, tabs: Tabs, kinds: Mapping[QWidget, str]) -> None:
        self._page = page
        self._dock = dock
        self._tabs = tabs
        self._kinds = kinds
        self._shares = dict(_FIRST_SHARES)
        self._kind = USUAL
        """Whose share the dock has now."""
        tabs.setMinimumHeight(tabs.tabBar().sizeHint().height())  # or its panes would stop the splitter halfway
        tabs.currentChanged.connect(self._follow_tab)
        tabs.tabBarClicked.connect(self._follow_tab)
        tabs.revealed.connect(self._follow_tab)

    def reset(self) -> None:
        self._shares = dict(_FIRST_SHARES)
        self._apply(self._kind_in_front())

    def saved_docks(self, settings: Settings) -> QByteArray:
        """The page's layout has the usual share. The others are settings of their own."""
        self._note_share()
        for kind in (READING, CODE):
            settings.set(f"debug/{kind}_percent", f"{self._shares[kind] * 100:.0f}")
        if self._kind != USUAL:
            self._apply(USUAL)
        return self._page.saveState()

    def restore_docks(self, settings: Settings) -> None:
        for kind in (READING, CODE):
            if (percent := settings.text(f"debug/{kind}_percent")).isdecimal():
                self._shares[kind] = min(int(percent) / 100, 1)
        self._apply(USUAL)
        self._page.restoreState(settings.data("debug/docks"))

    def _kind_in_front(self) -> str:
        return self._kinds.get(self._tabs.currentWidget(), USUAL)

    def _follow_tab(self) -> None:
        if not self._page.isVisible():
            return
        self._note_share()
        kind = self._kind_in_front()
        if self._shares[kind] < _LEAST_USEFUL_SHARE:  # the user wants to see a pane that was pushed shut
            self._shares[kind] = _FIRST_SHARES[kind]
            self._apply(kind)
        elif kind != self._kind:
            self._apply(kind)

    def _note_share(self) -> None:
        if not self._dock.isHidden():
            self._lay_out()
            self._shares[self._kind] = self._dock.height() / self._page.height()

    def _apply(self, kind: str) -> None:
        self._kind = kind
        self._lay_out()
        height = round(self._page.height() * self._shares[kind])
        self._page.resizeDocks([self._dock], [height], Qt.Orientation.Vertical)

    def _lay_out(self) -> None:
        """Qt would only apply new sizes in a later pass of the event loop."""
        for widget in (self._page.window(), self._page):
            if layout := widget.layout():
                layout.activate()
