"""What the window shows when nothing is open: the examples, recent files, and the way to the user's own."""

import os
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QPushButton, QScrollArea, QSizePolicy

from stepscope.adapters.targets import example_files, example_summary
from stepscope.design.editing.storage import unsaved_designs
from stepscope_gui.designer.files.saving import is_own_file
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.lessons.start_button import lessons_button_row
from stepscope_gui.shell.mode_controller import ModeController
from stepscope_gui.shell.session import Session
from stepscope_gui.shell.waiting_links import WaitingLinks
from stepscope_gui.shell.workflow_choice import ask_for_folder
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import (
    STRETCH,
    ElidedLabel,
    Label,
    action_button,
    boxed,
    button,
    column,
    menu_text,
    row,
)

_WIDTH = 780
_MOST_RECENT = 4


class StartPage(QScrollArea):
    """The page of the window that is shown while nothing is open."""

    def __init__(self, session: Session, actions: Actions, modes: ModeController, new_design: QAction) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._session = session
        self._modes = modes
        self.waiting = WaitingLinks(self, session)
        self.waiting.changed.connect(self._fit_type)
        self.examples: dict[str, QPushButton] = {}
        grid = QGridLayout()
        grid.setSpacing(10)
        for index, (name, file) in enumerate(example_files().items()):
            self.examples[name] = self._example(name, example_summary(file))
            grid.addWidget(self.examples[name], index // 2, index % 2)
        logo = QLabel()
        logo.setPixmap(theme.app_icon().pixmap(52, 52))
        tagline = Label("Run a workflow, go back to any checkpoint, and try another future.", "dim", scale=1.1)
        self._open_folder = button("Open folder", lambda: ask_for_folder(self, session), hint="Open a project's folder")
        self.openers = row(
            action_button(actions.open, primary=True),
            self._open_folder,
            action_button(new_design),
            action_button(actions.open_store),
            gap=8,
        )
        self._recent = column(gap=4)
        self._recent_heading = Label("Recent", bold=True, scale=1.1)
        page = boxed(
            column(
                row(logo, column(Label("Stepscope", bold=True, scale=2), tagline, gap=0), STRETCH, gap=14),
                row(self.openers, Label("or drop a file here", "dim"), STRETCH, gap=12),
                lessons_button_row(modes.lesson_requested.emit),
                self._recent_heading,
                self._recent,
                Label("Try an example", bold=True, scale=1.1),
                grid,
                margins=(16, 16, 16, 16),
                gap=14,
            )
        )
        self._page = page
        session.restyled.connect(self._fit_type)
        self.setWidget(boxed(column(STRETCH, row(STRETCH, page, STRETCH), STRETCH)))

    def _fit_type(self) -> None:
        self._open_folder.setIcon(theme.icon("folder"))
        self._page.setFixedWidth(round(_WIDTH * theme.magnification()))
        width = (self._page.width() - 2 * 16 - 10) // 2
        cards = list(self.examples.values())
        for pair in (cards[index : index + 2] for index in range(0, len(cards), 2)):
            height = max(layout.heightForWidth(width) for card in pair if (layout := card.layout()))
            for card in pair:
                card.setFixedHeight(height)

    def _open(self, what: str) -> None:
        self._session.spawn(self._session.open(what))

    def _recover(self, path: Path) -> None:
        self._session.spawn(self._modes.recover(path))

    def _example(self, name: str, summary: str) -> QPushButton:
        card = button("", lambda: self._open(f"example:{name}"))
        card.setAccessibleName(f"Open the example {name}")
        card.setAutoDefault(True)
        card.setCursor(Qt.CursorShape.PointingHandCursor)
        text = Label(" ".join(summary.split()), "dim", wrap=True)
        heading = row(Label(name, "accent", bold=True), STRETCH, self.waiting.place_for(f"example:{name}"))
        card.setLayout(column(heading, text, STRETCH, margins=(14, 10, 14, 8), gap=3))
        card.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        return card

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowActivate and self.isVisible():  # the user is back from elsewhere
            self.waiting.count()
        return super().event(event)

    def showEvent(self, event: QShowEvent) -> None:
        self.waiting.clear()
        while (item := self._recent.takeAt(0)) is not None:
            if (widget := item.widget()) is not None:
                widget.deleteLater()
        recent = [each for each in self._session.settings.recent() if not each.startswith("example:")][:_MOST_RECENT]
        unsaved = unsaved_designs()[:_MOST_RECENT]
        self._recent_heading.setVisible(bool(recent or unsaved))
        for path in unsaved:
            link = button(menu_text(f"Recover {path.name}"), partial(self._recover, path))
            link.setAutoDefault(True)
            where = f" in {path.parent}" if is_own_file(path) else ""
            remark = ElidedLabel(f"Unsaved work{where}", "changed")
            self._recent.addWidget(boxed(row(link, remark, STRETCH, gap=10)))
        for what in recent:
            link = button(menu_text(os.path.basename(what.rstrip("/"))), lambda what=what: self._open(what), hint=what)  # type: ignore[misc]
            link.setAutoDefault(True)
            folder = ElidedLabel(os.path.dirname(what), "dim")
            self._recent.addWidget(boxed(row(link, self.waiting.place_for(what), folder, STRETCH, gap=10)))
        self.waiting.count()
        self._fit_type()
        next(iter(self.examples.values())).setFocus()
        self.verticalScrollBar().setValue(0)
