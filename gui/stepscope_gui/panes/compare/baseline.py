"""The checkpoint that the selected one is compared with: the one before, unless the user pinned another."""

from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QComboBox, QSizePolicy, QToolButton

from stepscope.debug.navigation.selection import Selection
from stepscope.errors import NotFoundError, StepscopeError
from stepscope.history.document import CheckpointData
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.reader import Reader
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import tip
from stepscope_gui.widgets.menus import MenuEntries, pop_up


class Baseline(QObject):
    """The checkpoint that the State and Diff panes compare the selected one with."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session
        self.checkpoint = ""
        self._checked_with: Reader | None = None
        """A catalog gets a new reader whenever its store is pruned."""
        session.diff_asked.connect(self.pin)
        session.opened.connect(lambda: self.pin(""))
        session.changed.connect(self._unpin_if_gone)

    def _unpin_if_gone(self) -> None:
        debugger = self.session.debugger
        if not self.checkpoint or debugger is None or self._checked_with is debugger.history.catalog.reader:
            return
        self._checked_with = debugger.history.catalog.reader
        try:
            self._checked_with.record(self.checkpoint)
        except NotFoundError:
            self.pin("")
        except StepscopeError:
            return  # the panes say why it cannot be read

    def pin(self, checkpoint: str) -> None:
        self.checkpoint = checkpoint
        self.session.note_change()

    def checkpoint_data(self, selection: Selection) -> CheckpointData | None:
        if self.checkpoint:
            return selection.catalog.reader.checkpoint_data(self.checkpoint)
        return selection.parent()

    def choices(self, selection: Selection) -> dict[str, str]:
        """What to call each checkpoint that is offered. The one before has no id."""
        pinned = self.checkpoint
        marks = selection.catalog.marks
        bookmarks = [id for id, mark in marks.items() if mark.bookmarked and selection.tree.segment_of(id)]
        choices = {"": "previous" if selection.position else "nothing"}
        for id in filter(None, (pinned, selection.line[0], *bookmarks)):
            choices[id] = checkpoint_name(selection, id)
            if id == pinned:
                choices[id] += ", pinned"
            elif id in bookmarks:
                choices[id] += " ★"
        choices.setdefault(selection.checkpoint, f"pin {checkpoint_name(selection, selection.checkpoint)}")
        return choices

    def menu(self) -> MenuEntries:
        selection = self.session.selection
        choices = self.choices(selection) if selection else {}
        return [(_entry_text(name, id == self.checkpoint), partial(self.pin, id)) for id, name in choices.items()]


def _entry_text(name: str, is_chosen: bool) -> str:
    if is_chosen:
        return f"✓ Compared with {name}"
    return f"P{name[1:]}" if name.startswith("pin ") else f"Compare with {name}"


def checkpoint_name(selection: Selection, id: str) -> str:
    """Its step, and its branch or run if the viewed line does not pass through it."""
    catalog = selection.catalog
    run = split_checkpoint_id(id)[0]
    try:
        record = catalog.reader.record(id)
    except StepscopeError:
        return id
    name = f"step {record.step}"
    if record.cause in ("edit", "migration"):
        name += f" ({record.cause})"
    if selection.line.position_of(id) is not None:
        return name
    segment = selection.tree.segment_of(id)
    return f"{name} of {catalog.branch_name(segment) if segment else catalog.run_name(run)}"


class BaselineBox(QComboBox):
    """The drop-down list that chooses the baseline."""

    def __init__(self, baseline: Baseline) -> None:
        super().__init__()
        self.setAccessibleName("Compared with")
        self._baseline = baseline
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(8)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setToolTip(tip("To compare any two: pin one here, then select the other."))
        self.activated.connect(lambda: baseline.pin(self.currentData()))

    def show_choices(self, selection: Selection) -> None:
        if not self.view().isVisible():
            self.clear()
            for id, name in self._baseline.choices(selection).items():
                self.addItem(name, id)
            self.setCurrentIndex(self.findData(self._baseline.checkpoint))


class BaselineButton(QToolButton):
    """The same choice as a small button with a menu, for a narrow pane."""

    def __init__(self, baseline: Baseline) -> None:
        super().__init__()
        self.setAccessibleName("Compared with")
        self.setProperty("flat", True)
        self.setToolTip(tip("Choose the checkpoint that changes are marked against"))
        self.clicked.connect(lambda: pop_up(self, baseline.menu(), self.mapToGlobal(self.rect().bottomLeft())))
        baseline.session.restyled.connect(self._paint_icon)
        self._paint_icon()

    def _paint_icon(self) -> None:
        self.setIcon(theme.icon("git-compare", "dim"))
