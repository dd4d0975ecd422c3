"""Opening users' files, stores and exports."""

import asyncio
import gc
import sqlite3
import tracemalloc

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

import stepscope as ss
from stepscope_resources.examples import guess
from tests.gui.user import rows
from tests.gui.workflows import alone, write
from tests.support import drain


async def pick_file(user, title, path):
    await user.sees_dialog(title)
    await user.press("Ctrl+A")
    await user.type(str(path))
    if QApplication.activePopupWidget():  # the dialog's own suggestions
        QApplication.activePopupWidget().hide()
    await user.press("Return")


async def test_a_file_opens_from_the_menu_and_then_from_the_recent_files(user, tmp_path):
    file = alone(tmp_path, "ctx.output('hello')")
    await user.launch()
    await user.press("Ctrl+O")
    await pick_file(user, "Open a workflow", file)
    await user.click("Run")
    await user.sees_status("Finished at step 1")

    await user.launch()
    await user.choose("File", "Open recent", str(file))
    await user.sees(lambda: user.checkpoints, ["0 start 0", "1 work hello"])


async def test_a_dropped_file_opens(user, tmp_path):
    await user.launch()
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(alone(tmp_path, "pass")))])
    how = Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(user.window, QDragEnterEvent(QPointF(300, 300), *how))
    QApplication.sendEvent(user.window, QDropEvent(QPointF(300, 300), *how))

    await user.sees(user.window.windowTitle, "flow.py – Stepscope")
    await user.sees(lambda: list(user.debug.graph_pane.graph.graph.nodes), ["work"])


async def test_a_file_that_fails_to_load_shows_its_line_and_can_be_mended(user, tmp_path):
    file = write(tmp_path, "\nlimit = undefined_name\n")
    await user.launch()
    user.session.spawn(user.session.open(str(file)))
    card = await user.sees_card("flow.py cannot be loaded")
    assert "NameError" in card and "flow.py, line 5: limit = undefined_name" in card

    alone(tmp_path, "ctx.output('mended')")
    await user.click("Reload")
    await user.sees(lambda: user.cards, [])
    await user.press("F5")
    await user.sees(lambda: user.checkpoints[1:], ["1 work mended"])


async def test_what_cannot_be_opened_is_explained_and_what_was_open_stays(user, tmp_path):
    (tmp_path / "notes.txt").write_text("not a store, nor a workflow")
    await user.launch("example:guess")
    user.session.spawn(user.session.open(str(tmp_path / "notes.txt")))
    await user.sees_card("is not a Stepscope store")
    await user.press("F5")
    await user.sees_status("Finished at step 14")


async def test_past_runs_are_listed_after_a_restart(user):
    await user.launch("example:guess")
    await user.press("F10")
    await user.sees_status("Paused at step 1")
    await user.launch("example:guess-forgetful")
    await user.press("F5")
    await user.sees_status("Finished at step 14")

    await user.launch("example:guess-forgetful")
    runs = await user.show(user.debug.runs)
    assert rows(runs.table) == [
        "Run 2 Finished In INIT Out 42 found in 7 tries! just now · guess-forgetful",
        "Run 1 Paused In INIT At step 1 just now · guess",
    ]
    await user.click_row(runs.table, "Run 1")
    await user.click("Resume")
    await user.sees(lambda: user.session.selection.checkpoint_data.document["outputs"], ["42 found in 7 tries!"])


async def test_an_export_opens_without_the_code_and_asks_before_running_any(user, tmp_path):
    file = write(tmp_path, "(HERE / 'imported').touch()\n" + alone(tmp_path, "ctx.state['n'] = 5").read_text())
    await user.launch(file)
    await user.press("F5")
    await user.sees_status("Finished at step 1")
    await user.choose("File", "Export run")
    await pick_file(user, "Export run", tmp_path / "sent.stepscope")
    await user.sees_card("Exported to")
    (tmp_path / "imported").unlink()
    exported = (tmp_path / "sent.stepscope").read_bytes()

    await user.launch(tmp_path / "sent.stepscope")
    assert "n 5 (new)" in rows(user.debug.state.tree)
    await user.press("Ctrl+Shift+R")
    dialog = await user.sees_dialog("Load the code?")
    assert not (tmp_path / "imported").exists() and (tmp_path / "sent.stepscope").read_bytes() == exported

    await user.click("Load and go on", dialog)
    await user.sees_card("Rehydrated at step 1")


async def test_a_store_that_another_writer_fills_is_followed_live(user, tmp_path):
    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        await user.launch(store=tmp_path / "runs.db")
        run = await ss.start(guess.build(), checkpoints=manager)
        async for event in run.watch():
            if isinstance(event, ss.SuperstepCompleted) and event.step == 3:
                await user.sees(lambda: user.banner, "At step 3, the latest of run 1")
                assert not user.window.commands.step.isEnabled()
        await user.sees_status("Finished at step 14")


async def test_a_damaged_checkpoint_is_named_and_older_ones_still_show(user, tmp_path):
    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        await drain(await ss.start(guess.build(), checkpoints=manager))
    with sqlite3.connect(tmp_path / "runs.db") as db:
        db.execute("UPDATE records SET checksum = checksum + 1 WHERE kind = 'checkpoint' AND key = '000000014'")
    db.close()

    await user.launch("example:guess", store=tmp_path / "runs.db")
    await user.sees_card("is damaged: its checksum does not match")
    for pane in (*user.debug.right.panes, *user.debug.bottom.panes):
        await user.show(pane)
    await user.select_step(13)
    await user.press("Ctrl+Shift+R")
    await user.sees_status("Paused at step 13")


async def test_memory_levels_off_over_a_hundred_workflows(user, tmp_path):
    await user.launch()

    async def open_and_run(numbers):
        for number in numbers:
            (folder := tmp_path / str(number)).mkdir()
            file = alone(folder, "ctx.state['n'] = n")
            file.write_text(file.read_text() + "BALLAST = bytes(1_000_000)\n")
            await user.session.open(str(file))
            user.window.commands.go.trigger()
            await user.sees_status("Finished at step 1")
        await user.choose("File", "Close")
        gc.collect()
        return tracemalloc.get_traced_memory()[0], len(QApplication.allWidgets()), len(asyncio.all_tasks())

    await open_and_run(range(60))
    tracemalloc.start()
    try:
        early = await open_and_run(range(60, 70))
        late = await open_and_run(range(70, 100))
    finally:
        tracemalloc.stop()
    # Thirty workflows that were kept would weigh 30 MB.
    assert late[0] - early[0] < 3_000_000
    assert late[1:] <= early[1:]
