"""Desktop notifications for requests that come while the window is in the background."""

import shutil

import pytest
from PySide6.QtCore import Qt

import stepscope as ss
from stepscope_gui.review import notifications
from tests.gui.review.notification_service import notification_service
from tests.gui.screen import has_x_tools
from tests.support import drain

pytestmark = pytest.mark.skipif(
    not (has_x_tools() and shutil.which("dbus-daemon") and shutil.which("notify-send")),
    reason="needs a window manager, dbus-daemon and notify-send",
)


async def ask(manager, *questions, port="ask"):
    @ss.executor
    async def begin(texts: list, ctx):
        for text in texts:
            ctx.send(text)

    asking = ss.RequestPort(port, request=str, response=int)
    workflow = ss.WorkflowBuilder(begin).add_edge(begin, asking).build()
    async with await ss.start(workflow, list(questions), checkpoints=manager) as run:
        await drain(run)


async def minimise(user):
    user.window.showMinimized()
    await user.sees(user.app.applicationState, Qt.ApplicationState.ApplicationInactive)


async def test_only_requests_that_come_unseen_notify_and_a_click_opens_them(user, tmp_path, monkeypatch):
    monkeypatch.setattr(notifications, "_QUIET_SECONDS", 0)

    async def sees_waiting(count):
        await user.sees(lambda: user.button("Review").text(), f"Review {count}")

    with notification_service(tmp_path, monkeypatch) as desktop:
        async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
            await ask(manager, "It waited before")
            await user.launch(store=tmp_path / "runs.db")
            await user.press("Ctrl+3")
            await ask(manager, "It came in plain sight")
            await sees_waiting(2)

            await minimise(user)
            await ask(manager, "-u <b>C:\\new</b> & more?", port="a<b>&c")
            await user.until(lambda: desktop.shown, "a notification")
            ((title, body),) = desktop.shown
            assert title == "-u <b>C:\\new</b> & more?"
            assert "a&lt;b&gt;&amp;c · run 3" in body

            await ask(manager, "One", "Two", "Three")
            await user.sees(lambda: (len(desktop.shown), desktop.closed), (2, [1]))
            assert desktop.shown[1] == ("4 new requests", "-u &lt;b&gt;C:\\new&lt;/b&gt; &amp; more?\nand 3 more")
            desktop.click()
            await user.sees(lambda: user.window.review.page.title.text(), title)
            await user.until(lambda: user.window.isActiveWindow() and not user.window.isMinimized())

            await user.choose("View", "Notify of new requests")
            await minimise(user)
            await ask(manager, "It came while they were off")
            await sees_waiting(7)
            await user.choose("View", "Notify of new requests")
            await ask(manager, "The last")
            await user.sees(lambda: [title for title, _ in desktop.shown[2:]], ["The last"])
