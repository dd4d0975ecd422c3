"""The request dialog: its size, its turns, its focus, and its drafts."""

import os
import subprocess
import sys
from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication

import stepscope as ss
from stepscope.debug.reviewer import reviewer_name
from stepscope_resources.examples import guess_human
from stepscope_resources.home import user_folder
from tests.gui.workflows import write
from tests.support import drain

LETTERS = """
    from dataclasses import dataclass

    @dataclass
    class Reply:
        text: str

        def __post_init__(self):
            if "rude" in self.text:
                raise ValueError("be polite. " * 100)

    @ss.executor
    async def write(count: int, ctx):
        for number in range(count):
            ctx.send({"ticket": number, "text": f"Dear customer {number},\\n\\nwe are sorry.\\n"})

    @ss.executor
    async def send(reply: Reply, ctx):
        while not (HERE / "go").exists():
            await asyncio.sleep(0.01)

    ask = ss.RequestPort("ask", response=Reply, prefill=lambda letter: {"text": letter["text"]})
    workflow = ss.WorkflowBuilder(write, default_input=4).add_edge(write, ask).add_edge(ask, send).build()
"""


async def sees_ticket(user, number, remaining):
    def shown():
        dialog = user.debug.popups.dialog
        return dialog and (dialog.request.record.data["ticket"], dialog.remaining.text())

    await user.sees(shown, (number, remaining))
    dialog = user.debug.popups.dialog
    await user.until(dialog.isActiveWindow, "the dialog getting the keyboard")
    return dialog


def is_whole(dialog):
    parts = [dialog.answer.send_button, dialog.answer.draft_status]
    return all(dialog.rect().contains(each.geometry()) and each.height() >= each.sizeHint().height() for each in parts)


def draft_files():
    return list(user_folder().glob("drafts/*/*.json"))


async def test_the_dialog_keeps_its_size_and_goes_through_all_that_it_counts(user, tmp_path):
    await user.launch(file := write(tmp_path, LETTERS), size=(1280, 720))
    await user.press("F5")
    dialog = await sees_ticket(user, 0, "3 more waiting")
    size = dialog.size()
    assert user.window.geometry().contains(dialog.geometry())
    await user.type("a rude line\n" * 500)
    await user.press("Ctrl+Return")
    await user.until(lambda: "be polite" in dialog.problem.text())
    assert dialog.size() == size and is_whole(dialog) and not dialog.problem.visibleRegion().isEmpty()

    await user.click("Discard draft", dialog)
    assert not dialog.answer.is_edited and not draft_files()
    await user.click("Undo", dialog)
    assert "rude" in dialog.form.typed_text() and draft_files()
    await user.click("Discard draft", dialog)
    place = user.window.pos() + QPoint(40, 60)
    dialog.move(place)
    dialog.resize(600, 500)
    await user.sees(lambda: (dialog.pos(), dialog.size()), (place, QSize(600, 500)))
    await user.press("Ctrl+Return")

    dialog = await sees_ticket(user, 1, "2 more waiting")  # while the run is in the step that sends the first
    assert (dialog.pos(), dialog.size()) == (place, QSize(600, 500))
    held = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_Return, Qt.KeyboardModifier.NoModifier, autorep=True)
    QApplication.sendEvent(dialog.answer.send_button, held)
    await user.click("Later", dialog)
    dialog = await sees_ticket(user, 2, "1 more waiting")
    assert user.session.debugger.history.catalog.waiting_count == 3
    (tmp_path / "go").touch()
    await user.type("Hello. ")
    await user.click("Open in Review", dialog)
    page = await user.until(lambda: user.window.review.page)
    assert page.request.id == dialog.request.id and page.answer.form.typed_text().count("Hello. ") == 1
    page.answer.focus_form()
    await user.focus(user.window)
    await user.type("Again. ")
    await user.window.modes.to_debug()
    await user.let_events_run()
    assert not user.dialogs

    await user.launch(file, size=(1280, 720))
    await user.click("Later", await sees_ticket(user, 1, "2 more waiting"))
    dialog = await sees_ticket(user, 2, "1 more waiting")
    assert "Again. " in dialog.form.typed_text() and dialog.size() == QSize(600, 500)
    await user.press("Ctrl+Return")
    await sees_ticket(user, 3, "")
    assert not draft_files()


async def test_a_draft_is_kept_when_another_answer_comes_first(user, tmp_path):
    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        await user.launch(file := write(tmp_path, LETTERS), store=tmp_path / "runs.db")
        (tmp_path / "go").touch()
        await user.press("F5")
        dialog = await sees_ticket(user, 0, "3 more waiting")
        await user.type("Mine. ")
        await manager.respond(dialog.request.id, {"text": "Theirs."}, by="Bo")
        kept = await user.until(lambda: dialog.kept_draft)
        assert "Bo answered just now" in kept.reason.text() and "Theirs." in kept.reason.text()
        await user.click("Copy", dialog)
        assert "Mine. " in QApplication.clipboard().text()
        await user.click("Discard", dialog)

        dialog = await sees_ticket(user, 1, "2 more waiting")
        await manager.respond(dialog.request.id, {"text": "Just before."})
        dialog.answer.send()
        kept = await user.until(lambda: dialog.kept_draft)
        assert "Dear customer 1" in kept.viewer.toPlainText()
        await user.click("Discard", dialog)

        dialog = await sees_ticket(user, 2, "1 more waiting")
        await user.type("Before quitting. ")
        await user.click("Later", dialog)

        last = await sees_ticket(user, 3, "")
        await manager.respond(last.request.id, {"text": "A rude one."}, by=reviewer_name())
        await user.until(lambda: (shown := user.debug.popups.dialog) and "be polite" in shown.problem.text())
        assert "A rude one." in user.debug.popups.dialog.form.typed_text()
        await user.quit()
        await manager.respond(dialog.request.id, {"text": "Meanwhile."})
    await user.launch(file, store=tmp_path / "runs.db")
    unsent = await user.sees_dialog("Drafts that were not sent")
    assert ["Before quitting. " in each.viewer.toPlainText() for each in unsent.drafts] == [True]
    await user.click("Discard", unsent)
    assert unsent not in user.dialogs and not draft_files()


async def test_the_dialog_leaves_the_keyboard_to_a_user_who_is_typing(user):
    await user.launch("example:guess-human")
    field = user.debug.checkpoints.filter
    await user.type("as", into=field)
    await user.press("F5")
    await user.until(lambda: user.dialogs)
    await user.type("k")
    assert field.text() == "ask" and not user.dialogs[0].isActiveWindow()


TYPIST = """
import sys
from PySide6.QtWidgets import QApplication
from stepscope_gui.shell.startup.event_loop import asyncio_runner
from tests.gui.user import User

async def type_for_ever(user):
    await user.launch(store=sys.argv[1])
    await user.sees_dialog("Request")
    while True:
        await user.type("7")

app = QApplication([])
with asyncio_runner(app) as runner:
    runner.run(type_for_ever(User(app)))
"""


async def test_a_draft_survives_a_crash_in_the_middle_of_typing(user, tmp_path):
    store = tmp_path / "runs.db"
    async with ss.CheckpointManager.sqlite(store) as manager:
        await drain(await ss.start(guess_human.build(), checkpoints=manager))
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    with subprocess.Popen([sys.executable, "-c", TYPIST, store], env=environment, cwd=Path(__file__).parents[3]) as app:
        try:
            await user.launch()
            await user.until(lambda: any("777" in each.read_text() for each in draft_files()), "a saved draft")
        finally:
            app.kill()

    await user.session.open(None, str(store))
    dialog = await user.sees_dialog("Request")
    assert dialog.form.field.editor.text().startswith("777") and dialog.answer.draft_status.text() == "Draft saved"
