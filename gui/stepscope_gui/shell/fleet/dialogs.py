"""Asks where a shared store and a fleet are. Only addresses are remembered, never a password."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QWidget

from stepscope.adapters.viewing import framework_to_view
from stepscope.debug.control.fleet import connect
from stepscope.errors import StepscopeError, StoreError
from stepscope.history.copying import copy_run
from stepscope.history.locations import open_store
from stepscope.history.record_store import RecordStore
from stepscope.history.stores.postgres_address import URL_FORM, conceal_passwords, is_address, split
from stepscope_gui.forms.dialog import CommandDialog
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, button, column, named, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS

_WIDTH = 560


class _AddressDialog(CommandDialog):
    cancels_when_closed = True

    def __init__(self, parent: QWidget, session: Session, title: str, url: str) -> None:
        super().__init__(parent, session, title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(round(_WIDTH * theme.magnification()))
        self.url = named(QLineEdit(url or session.settings.text("fleet/store"), placeholderText=URL_FORM), "Store")
        self.password = named(QLineEdit(echoMode=QLineEdit.EchoMode.Password), "Password")
        self.password.setPlaceholderText("Not saved. Leave it empty to use ~/.pgpass")
        self.url.editingFinished.connect(self._move_password)
        self._length = len(self.url.text())
        self.url.textEdited.connect(self._notice_paste)

    def _notice_paste(self, text: str) -> None:
        before = self._length
        self._length = len(text)
        if abs(len(text) - before) > 1:
            self._move_password()

    def _move_password(self) -> None:
        typed = self.url.text()
        with contextlib.suppress(StoreError):  # sending says what is wrong
            if conceal_passwords(typed) != typed.strip():
                shown, secrets = split(typed)
                self.url.setText(shown)
                self.password.setText(secrets.get("password", ""))

    def _store_url(self) -> str:
        if not is_address(self.url.text().strip()):
            self.url.setFocus()
            raise StepscopeError(f"Enter the store's address, as {URL_FORM}")
        self._move_password()
        return conceal_passwords(self.url.text(), self.password.text())

    def _present(self, words: str, fields: list[QLineEdit], verb: str) -> None:
        labelled = (column(Label(field.accessibleName(), "dim"), field, gap=3) for field in fields)
        buttons = row(STRETCH, button("Cancel", self.reject), button(verb, self.send, primary=True))
        about = Label(self.windowTitle(), bold=True, scale=1.2), Label(words, "dim", wrap=True)
        self.setLayout(column(*about, *labelled, self.problem, buttons, margins=DIALOG_MARGINS, gap=10))
        for field in fields:
            field.textEdited.connect(self.problem.hide)
        self.fit()
        self.show()
        next((field for field in fields if not field.text()), fields[0]).setFocus()


class StoreDialog(_AddressDialog):
    """The dialog that asks for a PostgreSQL store's address and password.

    `then` is given the URL once the store has accepted a connection.
    """

    def __init__(
        self, parent: QWidget, session: Session, then: Callable[[str], Awaitable[None]], url: str = ""
    ) -> None:
        super().__init__(parent, session, "Open a PostgreSQL store", url)
        self._then = then
        words = "Follow its runs as they go, and answer their requests."
        if url:
            words = "This store needs a password."
        self._present(words, [self.url, self.password], "Open")
        self._is_for_viewing = not url

    async def submit(self) -> None:
        url = self._store_url()
        if not await asyncio.to_thread(framework_to_view, url):
            await asyncio.to_thread(lambda: open_store(url, create=not self._is_for_viewing).close())
        self.session.settings.set("fleet/store", url)
        self.session.spawn(self._then(url))


class FleetDialog(_AddressDialog):
    """The dialog that asks for a fleet's Temporal server.

    Unless the open store is `shared`, it asks for one, and copies `run` there. `then` gets both addresses.
    """

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        title: str,
        words: str,
        then: Callable[[str, str], Awaitable[None]],
        *,
        shared: str,
        run: str = "",
    ) -> None:
        super().__init__(parent, session, title, shared)
        self._then = then
        self._run = "" if shared else run
        self.address = named(
            QLineEdit(session.settings.text("fleet/temporal"), placeholderText="HOST:PORT"), "Temporal"
        )
        fields = [self.address]
        if not shared:
            fields += [self.url, self.password]
        self._present(words, fields, "Send" if run else "Next")
        session.opened.connect(self.reject)

    async def submit(self) -> None:
        if not (address := self.address.text().strip()):
            self.address.setFocus()
            raise StepscopeError("Enter the address of the Temporal server, as HOST:PORT")
        debugger = self.session.debugger
        url = self._store_url()
        if debugger is None:
            raise StepscopeError("No workflow is open.")
        with contextlib.closing(await asyncio.to_thread(open_store, url)) as store:
            await connect(address, RecordStore(store))
            if self._run:
                await asyncio.to_thread(
                    copy_run, debugger.history.catalog.record_store, self._run, RecordStore(store), as_past=True
                )
        self.session.settings.set("fleet/store", url)
        self.session.settings.set("fleet/temporal", address)
        self.session.spawn(self._then(address, url))
