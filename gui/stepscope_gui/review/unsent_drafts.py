"""Tells the user, in Debug mode, of drafts that can no longer be sent."""

from collections.abc import Iterable

from PySide6.QtCore import QObject, QPoint, Qt
from PySide6.QtWidgets import QDialog, QScrollArea, QSizePolicy, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.history.requests import StoredRequest
from stepscope_gui.review.kept_draft import DraftText, KeptDraft, LeftoverDraft
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import Label, boxed, button, column, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS

_MOST_AT_ONCE = 20
_LEAST_LINES = 4
_WIDTH = 520
_HEIGHT = 380
_PLACE = QPoint(20, 140)
"""In the window. A request's dialog keeps to the other side."""


class UnsentDraftsDialog(QDialog):
    """The dialog that lists drafts which were overtaken or left over. It never takes the keyboard by itself."""

    def __init__(self, parent: QWidget, drafts: list[DraftText]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Drafts that were not sent")
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.drafts = drafts
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setWidget(boxed(column(*drafts, gap=18)))
        close = button("Close", self.reject, primary=True)
        bottom = row(
            Label("What you do not discard is shown again when the store is next opened.", "dim", wrap=True), close
        )
        bottom.setStretch(0, 1)
        self.setLayout(column(scroller, bottom, margins=DIALOG_MARGINS, gap=10))
        self.resize(round(_WIDTH * theme.magnification()), round(_HEIGHT * theme.magnification()))
        self.move(parent.mapToGlobal(_PLACE))
        close.setFocus()
        for draft in drafts:
            draft.viewer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
            draft.viewer.setMinimumHeight(draft.viewer.fontMetrics().lineSpacing() * _LEAST_LINES)
            draft.discarded.connect(self._close_if_empty)

    def _close_if_empty(self) -> None:
        if all(each.isHidden() for each in self.drafts):
            self.accept()


class UnsentDrafts(QObject):
    """The record of which such drafts the user has been shown since the store was opened."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._dialog: UnsentDraftsDialog | None = None
        self._seen: set[str] = set()
        self._as_of: object = None

    def forget(self) -> None:
        self._seen = set()
        self._as_of = None

    def note_seen(self, requests: Iterable[StoredRequest]) -> None:
        self._seen.update(each.id for each in requests)

    def tell(self, window: QWidget, debugger: Debugger) -> None:
        """Show those that are new, unless others are still showing."""
        as_of = debugger.drafts.version, debugger.history.catalog.version
        if self._dialog is not None or as_of == self._as_of:
            return
        self._as_of = as_of
        overtaken = [each for each in debugger.drafts.overtaken() if each.id not in self._seen][:_MOST_AT_ONCE]
        leftovers = [each for each in debugger.drafts.leftovers() if each.name not in self._seen][:_MOST_AT_ONCE]
        if not (overtaken or leftovers):
            return
        self.note_seen(overtaken)
        self._seen.update(each.name for each in leftovers)
        drafts: list[DraftText] = [KeptDraft(debugger, each, names_request=True) for each in overtaken]
        drafts += [LeftoverDraft(debugger, each) for each in leftovers]
        self._dialog = UnsentDraftsDialog(window, drafts)
        self._dialog.finished.connect(self.hide)
        self._dialog.show()

    def hide(self) -> None:
        dialog = self._dialog
        self._dialog = None
        if dialog is not None:
            self._as_of = None
            dialog.hide()
            dialog.deleteLater()
