"""Uses the real window as a person would: by clicks and keys, reading only what is on screen."""

import asyncio
import time
from itertools import islice

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QInputMethodEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QMenu, QTextEdit

from stepscope_gui.forms.value_editor import ValueEditor
from stepscope_gui.panes.checkpoints.rows import CheckpointRow
from stepscope_gui.shell.session import Session
from stepscope_gui.shell.settings import Settings
from stepscope_gui.shell.window import MainWindow
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.dock import reveal

PAUSE_SECONDS = 0.03
POLL_SECONDS = 0.01
_TIMEOUT_SECONDS = 30
_PASSES = 25
"""Of the event loop. Qt shows a new widget in one pass, and then lays out one of its ancestors in each."""


def rows(table):
    """Each row as one text."""
    return [
        " ".join(cell.text.strip() for cell in table.rows.row(number).cells if cell.text)
        for number in range(table.rows.rowCount())
    ]


def texts(widget):
    """What each text view within it shows, as one line."""
    views = [each for each in widget.findChildren(QTextEdit) if each.isVisible()]
    return [" ".join(each.toPlainText().split()) for each in views]


def covers(dialog, pane):
    return dialog.frameGeometry().intersects(pane.rect().translated(pane.mapToGlobal(QPoint())))


def menu_of(action):
    """The menu that an entry opens. In older PySide6, `action.menu()` ends by invalidating that menu's entries."""
    menus = [each for each in QApplication.allWidgets() if isinstance(each, QMenu)]
    return next((each for each in menus if each.menuAction() is action), None)


async def between_tasks(send, *arguments):
    """QTest runs the event loop when it sends to a window. Inside a task, another that woke then would be lost."""
    loop = asyncio.get_running_loop()
    sent = loop.create_future()

    def send_now():
        try:
            send(*arguments)
        finally:
            sent.set_result(None)

    loop.call_soon(send_now)
    await sent


async def _drain_events():
    """It counts passes, since on a busy machine any stretch of time may hold only one."""
    for _ in range(_PASSES):
        await asyncio.sleep(0)


def _plain(text):
    return text.replace("&", "").rstrip("…")


class User:
    """A simulated user. After an action, Qt's own events have run; for a thread, timer or process, use `until`."""

    def __init__(self, app):
        self.app = app
        self.window = None
        self.faults = []

    async def launch(self, target=None, *, store=None, input=None, size=(1440, 900)):
        """Start the app, quitting it first if it is running."""
        await self.quit()
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: self.faults.append(context))
        settings = Settings()
        theme.apply(self.app, settings.text("theme"))
        self.session = Session(settings)
        self.window = MainWindow(settings)
        if size:
            self.window.resize(*size)
        self.window.show()
        self.window.build_panes(self.session)
        self.debug = self.window.debug
        await self.focus(self.window)
        if target or store:
            await self.session.open(target and str(target), store and str(store), input)
        await self.let_events_run()

    async def quit(self):
        if self.window is not None:
            window = self.window
            self.window = None
            window.close()
            await self.session.close()
            window.deleteLater()
            await self.let_events_run()

    async def __aexit__(self, *exception):
        await self.quit()
        for fault in self.faults:
            raise AssertionError(fault["message"]) from fault.get("exception")

    async def let_events_run(self):
        await asyncio.sleep(PAUSE_SECONDS)
        await _drain_events()

    async def until(self, holds, what=""):
        """Wait for something to show and be laid out. `what` may be a function that says what shows instead."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while True:
            if holds():
                await _drain_events()
                if result := holds():
                    return result
            assert not self.faults, self.faults
            assert time.monotonic() < deadline, f"Never happened: {what() if callable(what) else what}; {self.cards}"
            await asyncio.sleep(POLL_SECONDS)

    async def sees(self, read, expected):
        await self.until(lambda: read() == expected, lambda: f"expected {expected!r}, saw {read()!r}")

    async def sees_status(self, expected):
        """It waits as long as a run goes on taking steps, since a busy machine is slow at thousands of them."""
        read = self.debug.toolbar.status.text
        while (shown := read()) != expected:
            await self.until(lambda: read() != shown, lambda: f"expected {expected!r}, saw {read()!r}")

    async def sees_card(self, part):
        return await self.until(lambda: next((card for card in self.cards if part in card), None), part)

    async def sees_row(self, table, part):
        """Returns the number of the first row that has `part`."""
        await self.until(lambda: any(part in row for row in rows(table)), lambda: f"{part!r} in {rows(table)[:40]}")
        return next(number for number, row in enumerate(rows(table)) if part in row)

    async def sees_dialog(self, title=""):
        dialog = await self.until(lambda: next((d for d in self.dialogs if title in d.windowTitle()), None), title)
        await self.focus(dialog)
        return dialog

    async def sees_editor(self):
        """The editor that lies over a value."""
        return await self.until(lambda: self.editor, "a value's editor")

    @property
    def editor(self):
        return next((each for each in self.window.findChildren(ValueEditor) if each.isVisible()), None)

    @property
    def dialogs(self):
        return [each for each in self.app.topLevelWidgets() if isinstance(each, QDialog) and each.isVisible()]

    @property
    def cards(self):
        return ["\n".join((each.card.title, *each.card.lines)) for each in self.debug.graph_pane.cards.widgets]

    @property
    def banner(self):
        return self.debug.graph_pane.banner.label.text()

    @property
    def checkpoints(self):
        """The rows of the checkpoint list, without those of calls."""
        table = self.debug.checkpoints.table
        return [text for number, text in enumerate(rows(table)) if isinstance(table.rows.row(number), CheckpointRow)]

    def node(self, path):
        return self.debug.graph_pane.graph.graph.nodes[path]

    def edge(self, source, target):
        return self.debug.graph_pane.graph.graph.edges[source, target]

    async def focus(self, widget):
        window = widget.window()
        await self.until(lambda: window.isActiveWindow() or window.activateWindow(), "the window becoming active")
        if widget is not window:
            widget.setFocus()

    async def show(self, pane):
        reveal(pane)
        await self.let_events_run()
        return pane

    async def press(self, *keys):
        for key in keys:
            if QApplication.activeWindow() is None:
                await self.focus(self.dialogs[-1] if self.dialogs else self.window)
            combination = QKeySequence(key)[0]
            target = QApplication.activePopupWidget() or QApplication.focusWidget() or QApplication.activeWindow()
            QTest.keyClick(target, combination.key(), combination.keyboardModifiers())
            await self.let_events_run()

    async def type(self, text, into=None):
        """With `into`, the text replaces what that widget holds."""
        if into is not None:
            await self.focus(into)
            await self.press("Ctrl+A", "Delete")
        if text.isascii() and text.isprintable():
            QTest.keyClicks(QApplication.focusWidget(), text)
        else:
            event = QInputMethodEvent()
            event.setCommitString(text)
            QApplication.sendEvent(QApplication.focusWidget(), event)
        await self.let_events_run()

    def button(self, text, within=None):
        buttons = (within or self.window).findChildren(QAbstractButton)
        fitting = (each for each in buttons if text in (_plain(each.text()), each.accessibleName()))
        return next((each for each in fitting if each.isVisible()), None)

    async def click(self, text, within=None):
        def usable():
            button = self.button(text, within)
            return button if button is not None and button.isEnabled() else None

        button = await self.until(usable, f"a usable button {text!r}")
        QTest.mouseClick(button, Qt.MouseButton.LeftButton, pos=QPoint(8, button.height() // 2))
        await self.let_events_run()

    async def hover(self, widget, point):
        """Through the window. On a widget, QTest would move the screen's own pointer, which later tests share."""
        window = widget.window()
        await between_tasks(QTest.mouseMove, window.windowHandle(), widget.mapTo(window, point))

    async def _spot(self, table, row, column):
        index = table.rows.index(await self.sees_row(table, row) if isinstance(row, str) else row, column)
        table.scrollTo(index)
        return table.visualRect(index).center()

    async def click_row(self, table, row, column=0):
        """`row` is its number, or part of its text."""
        await self.focus(table)
        spot = await self._spot(table, row, column)
        QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=spot)
        await self.let_events_run()

    async def select_step(self, step):
        """In the first branch."""
        table = self.debug.checkpoints.table
        numbers = range(table.rows.rowCount())
        without_calls = (number for number in numbers if isinstance(table.rows.row(number), CheckpointRow))
        await self.click_row(table, next(islice(without_calls, step, None), step))

    async def click_item(self, item, view=None):
        view = view or self.debug.graph_pane.graph
        await self.focus(view)
        view.bring_into_view(item)
        spot = view.mapFromScene(item.sceneBoundingRect().center())
        QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=spot)
        await self.let_events_run()

    async def choose(self, *path):
        """An entry of the menu bar, by the names that lead to it."""
        holder = self.window.menuBar()
        for name in path:
            if isinstance(holder, QMenu):
                holder.aboutToShow.emit()
            action = next(each for each in holder.actions() if _plain(each.text()) == name)
            holder = menu_of(action)
        await self.until(action.isEnabled, f"{path} being enabled")
        action.trigger()
        await self.let_events_run()

    async def choose_on_row(self, table, row, entry):
        """An entry of a row's context menu."""
        await self.choose_at(table.viewport(), await self._spot(table, row, 0), entry)

    async def choose_at(self, widget, point, entry):
        """An entry of the context menu at a point. While a menu is open, its window cannot become active."""
        await self.focus(widget.window())
        event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, widget.mapToGlobal(point))
        QApplication.sendEvent(widget, event)
        await self.choose_in_popup(entry)

    async def choose_in_popup(self, entry):
        menu = await self.until(QApplication.activePopupWidget, "a menu")
        menu.setActiveAction(next(each for each in menu.actions() if _plain(each.text()) == entry))
        await self.press("Return")

    async def answer(self, text):
        dialog = await self.sees_dialog("Request")
        await self.type(text)
        await self.press("Return")
        await self.until(lambda: dialog not in self.dialogs, "the dialog closing")
