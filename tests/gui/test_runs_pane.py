"""The Runs pane: what it shows of a run, and naming, filtering and deleting there."""

from tests.gui.user import rows
from tests.workflow_files import COUNTER, write_workflow


async def test_runs_are_named_filtered_and_deleted(user):
    await user.launch("example:guess")
    await user.press("F5")
    await user.sees_status("Finished at step 14")
    await user.press("Ctrl+D")
    await user.select_step(4)
    await user.click("Rehydrate")
    await user.sees_status("Paused at step 4")
    pane = await user.show(user.debug.runs)
    await user.sees_row(pane.table, "At step 4 just now · live · from run 1, step 4")

    await user.click_row(pane.table, "Out 42 found in 7 tries!")
    await user.press("F2")
    await user.sees_dialog("Name")
    await user.type("Lucky ONE")
    await user.press("Return")
    await user.sees_row(pane.table, "Lucky ONE Finished")
    await user.until(lambda: "“Lucky ONE”" in user.debug.toolbar.where.text())
    await user.type("found finished", pane.filter)
    await user.sees(lambda: (len(rows(pane.table)), pane.count.text()), (1, "1 of 2 runs"))
    await user.press("Escape")
    await user.sees(lambda: len(rows(pane.table)), 2)

    await user.choose_on_row(pane.table, "Lucky ONE Finished", "Delete")
    dialog = await user.sees_dialog("Delete runs")
    await user.sees(dialog.goes.text, "“Lucky ONE”, with 10 checkpoints.")
    assert dialog.stays.text() == "5 checkpoints, as the past of run 2."
    await user.click("Delete", dialog)
    await user.sees_card("Deleted “Lucky ONE”.")
    await user.sees_row(pane.table, "from deleted run 1, step 4")
    await user.sees((await user.show(user.debug.state)).placeholder.text, "")
    await user.press("F5")
    await user.sees_status("Finished at step 14")
    await user.press("F5")
    await user.sees_row(pane.table, "Run 3 Finished")

    await user.click_row(pane.table, "Run 3")
    await user.press("Shift+Down", "Delete")
    dialog = await user.sees_dialog("Delete runs")
    await user.sees(
        dialog.goes.text, "Run 2 and run 3, with 30 checkpoints.\nRun 3 is the live run, and is stopped first."
    )
    await user.click("Delete", dialog)
    await user.sees(pane.placeholder.text, pane.empty_text)
    await user.sees_status("Ready")


async def test_compare_gives_no_final_verdict_while_a_run_is_going(user, tmp_path):
    await user.launch(str(write_workflow(tmp_path, COUNTER)))
    pane = await user.show(user.debug.runs)
    for title in ("Run 1", "Run 2"):
        await user.press("F5")
        await user.sees_row(pane.table, f"{title} Finished")
    await user.choose_on_row(pane.table, "Run 1", "Compare with run 2")
    compare = user.debug.compare
    await user.sees(compare.verdict.text, "They agree at every step")
    (tmp_path / "hold 2").touch()
    await user.press("F5")
    await user.sees(compare.verdict.text, "They agree so far, up to step 2")
    assert compare.table.rows.headings[3] == "No result yet: running"
    (tmp_path / "go").touch()
    await user.sees(compare.verdict.text, "They agree at every step")
