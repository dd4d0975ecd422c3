"""A drop-down list of names that change from one checkpoint to the next."""

from collections.abc import Callable, Sequence

from stepscope_gui.widgets.basics import combo


class Chooser:
    """A drop-down list that stays on the name that the user chose, whenever that is among its names."""

    def __init__(self, name: str, changed: Callable[[], None]) -> None:
        self.box = combo(name)
        self._changed = changed
        self._chosen = ""
        self.box.activated.connect(self._choose)

    def _choose(self) -> None:
        self._chosen = self.box.currentText()
        self._changed()

    def forget(self) -> None:
        self._chosen = ""
        self.box.clear()

    def offer(self, names: Sequence[str], usual: str) -> str:
        """Returns the name to show."""
        if list(names) != [self.box.itemText(index) for index in range(self.box.count())]:
            self.box.clear()
            self.box.addItems(names)
        name = self._chosen if self._chosen in names else usual
        self.box.setCurrentIndex(names.index(name))
        return name
