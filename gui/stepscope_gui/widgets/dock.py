"""A side of the window, holding panes as tabs."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDockWidget, QTabWidget, QWidget

from stepscope_gui.widgets.pane import Pane


class Tabs(QTabWidget):
    """A tab widget whose pages are panes."""

    revealed = Signal()
    """A command has asked for the pane that is now in front."""

    def __init__(self) -> None:
        super().__init__(documentMode=True)
        self.tabBar().setExpanding(False)
        self.panes: tuple[Pane, ...] = ()

    def fill(self, *panes: Pane, optional: Collection[Pane] = (), front: Pane | None = None) -> None:
        """Adds the panes. Call it once the tabs are in the window, or the panes are styled again with each move.

        The `optional` ones are not among `panes`, and stay hidden until `offer` shows them.
        """
        self.panes = tuple(pane for pane in panes if pane not in optional)
        self._usual_front = front or self.panes[0]
        for pane in panes:
            self.addTab(pane, pane.title)
        self.setCurrentWidget(self._usual_front)
        for pane in optional:
            self.offer(pane, False)

    def offer(self, pane: Pane, is_wanted: bool) -> None:
        """Shows or hides the tab of a pane that only some runs have a use for."""
        if self.isTabVisible(self.indexOf(pane)) != is_wanted:
            if self.currentWidget() is pane:
                self.setCurrentWidget(self._usual_front)
            self.setTabVisible(self.indexOf(pane), is_wanted)

    @property
    def title_in_front(self) -> str:
        pane = self.currentWidget()
        return pane.title if isinstance(pane, Pane) else ""

    def bring_to_front(self, titles: Sequence[str]) -> None:
        """The first of those panes that has a tab here, else the usual one."""
        panes = [self.widget(index) for index in range(self.count()) if self.isTabVisible(index)]
        by_title = {pane.title: pane for pane in panes if isinstance(pane, Pane)}
        self.setCurrentWidget(next((by_title[title] for title in titles if title in by_title), self._usual_front))

    def set_count(self, pane: Pane, count: int) -> None:
        text = f"{pane.title} ({count:,})" if count else pane.title
        if text != self.tabText(self.indexOf(pane)):  # setting it repaints all of the pane in front
            self.setTabText(self.indexOf(pane), text)


class Dock(QDockWidget):
    """A side of the window that can be hidden. It has no title bar, and its title is its name in saved layouts."""

    def __init__(self, title: str, content: QWidget) -> None:
        super().__init__(title)
        self.setObjectName(title)
        self.setTitleBarWidget(QWidget())
        self.setFeatures(QDockWidget.DockWidgetFeature.DockWidgetClosable)
        self.setWidget(content)


def reveal(pane: QWidget, *, focus: bool = False) -> None:
    """Bring a pane's tab to the front, and any tab that holds that one, and its side of the window into view."""
    holder = pane.parentWidget()
    while holder is not None:
        if isinstance(holder, QTabWidget):
            pages = map(holder.widget, range(holder.count()))
            page = next((index for index, each in enumerate(pages) if each and each.isAncestorOf(pane)), -1)
            if page >= 0 and not holder.isTabVisible(page):
                return
            holder.setCurrentIndex(page)
            holder.show()
            if isinstance(holder, Tabs):
                holder.revealed.emit()
        elif isinstance(holder, QDockWidget):
            holder.show()
        holder = holder.parentWidget()
    pane.show()
    if focus:
        pane.window().activateWindow()
        pane.setFocus()
