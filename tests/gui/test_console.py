"""The console and the Watch list, and plots of watches."""

import math

from PySide6.QtGui import QGuiApplication

from tests.gui.user import rows
from tests.lines.shop import SHOP
from tests.workflow_files import one_handler, write_workflow

SLOW = "len([a for a in range(100) for b in range(100)]) + step"


async def enter(user, *texts):
    for text in texts:
        await user.type(text)
        await user.press("Return")


async def run_to(user, target, status, **options):
    await user.launch(target, **options)
    await user.press("F5")
    await user.sees_status(status)


async def test_the_console_completes_shows_a_table_and_follows_the_selection(user, tmp_path):
    store = tmp_path / "runs.db"
    await run_to(user, write_workflow(tmp_path, SHOP), "Finished at step 2", store=store)
    await user.launch(store)  # without the code
    console = user.debug.code.console
    await user.press("Ctrl+Shift+Y")
    await user.type("tax.")
    await user.sees(lambda: console.input.choices[:2], ("tax", "by_city"))
    await user.press("Down", "Down", "Return")
    await user.type("['R")
    await user.press("Tab", "Return")
    await enter(user, "rows", "[r for r in shared.rows if r.cny == 0]")
    earlier = ["tax.by_city['Rome'] step 2", "20", "rows step 2", "Unknown name rows. Did you mean shared.rows?"]
    table = ["id customer.name size cny 1 row", "2 Cy Size.SMALL 0.0"]
    assert rows(console.transcript) == [*earlier, "[r for r in shared.rows if r.cny == 0] step 2", *table]

    await user.choose_on_row(console.transcript, "2 Cy", "Copy value")
    assert '"name": "Cy"' in QGuiApplication.clipboard().text()
    await user.select_step(0)
    await user.sees(lambda: rows(console.transcript), [*earlier, "[r for r in shared.rows if r.cny == 0] step 0", "[]"])

    await user.type("draft ", into=console.input)
    await user.press("Up", "Up")
    assert console.input.text() == "rows"
    await user.press("Down", "Down")
    assert console.input.text() == "draft "
    await user.press("Esc")
    await enter(user, SLOW)
    await user.sees(lambda: rows(console.transcript)[-1], "10000")
    await user.click("Add to Watch")
    await user.sees(lambda: rows(user.debug.watch.tree), [f"{SLOW} 10000"])
    await user.click("Clear", console)
    assert rows(console.transcript) == []


async def test_watches_follow_the_selection_are_edited_and_kept(user):
    await run_to(user, "example:guess", "Finished at step 14")
    watch = user.debug.watch
    await user.choose_on_row(user.debug.state.tree, "tries", "Add to Watch")
    await user.press("Ctrl+Shift+W")
    await enter(user, "message", "step +")
    assert watch.remark.text() == "The expression is not complete."
    await enter(user, " 1")
    await user.sees(lambda: rows(watch.tree)[:2], ["judge.tries 6 → 7", "message No message is in flight here."])
    await user.select_step(3)
    await user.sees(lambda: rows(watch.tree), ["judge.tries 1", "message Signal.ABOVE → 25", "step + 1 3 → 4"])

    await user.click_row(watch.tree, "step + 1")
    await user.press("Ctrl+Up", "Ctrl+Up", "F2")
    await enter(user, "0")
    await user.click_row(watch.tree, "judge.tries")
    await user.select_step(3)
    await user.press("Delete")  # which is not meant for the watch
    await user.show(user.debug.breakpoints)  # which has the same keys
    await user.click_row(watch.tree, "message")
    await user.press("Delete")
    await user.launch("example:guess")
    await user.sees(lambda: rows(user.debug.watch.tree), ["step + 10 23 → 24", "judge.tries 6 → 7"])


async def test_a_watch_is_plotted_with_gaps_until_it_is_removed(user):
    await run_to(user, "example:guess", "Finished at step 14")
    tree = user.debug.watch.tree
    await user.press("Ctrl+Shift+W")
    await enter(user, "message * 2 - 1", SLOW)
    for text in ("message * 2", "len(["):
        await user.choose_on_row(tree, text, "Plot")
    view = await user.until(lambda: user.debug.plots.view)
    await user.sees_row(view.table, "+ step 10014")
    await user.select_step(3)
    await user.sees_row(view.table, "☑ message * 2 - 1 49")
    curves = [item.getData()[1] for item in view.plot.listDataItems() if item.getData()[1] is not None]
    guesses = next(each for each in curves if 49 in each)
    assert [None if math.isnan(each) else each for each in guesses[:8:2]] == [None, 99, None, 49]
    await user.choose_on_row(tree, "message * 2", "Remove")
    await user.until(lambda: not any("message * 2" in row for row in rows(view.table)))


async def test_at_a_failure_both_read_the_selected_frame(user, tmp_path):
    source = one_handler("limit = 7\ndef divide(count):\n    return 1 / count\ndivide(limit - 7)")
    await run_to(user, write_workflow(tmp_path, source), "Failed in step 1", input="1")
    await user.press("Ctrl+Shift+Y")
    await enter(user, "count + 1")
    await user.click("Add to Watch")
    transcript = user.debug.code.console.transcript
    assert "step 1 · divide, line" in rows(transcript)[0].replace("work.<locals>.", "")
    await user.sees(lambda: rows(user.debug.watch.tree), ["count + 1 1"])
    user.session.debugger.lines.current.cursor.select_frame(1)
    for table in (transcript, user.debug.watch.tree):
        await user.sees_row(table, "No such variable was kept at this line")


async def test_at_a_live_stop_it_runs_python_once_and_watches_do_not(user, tmp_path):
    file = write_workflow(tmp_path, one_handler("items = [1]\nbreakpoint()\nctx.output(items)"))
    await user.launch(file, input="1")
    await user.press("F5")
    console = user.debug.code.console
    await user.sees(console.prompt.text, "Python ›")
    await user.press("Ctrl+Shift+W")
    await enter(user, "len(items)")
    await user.press("Ctrl+Shift+Y")
    await user.type("items.app")
    await user.sees(lambda: console.input.choices, ("append",))
    await user.press("Tab")
    await enter(user, "(2); print('added'); items[5]")
    await user.sees(lambda: rows(console.transcript)[1:], ["added", "IndexError: list index out of range"])
    await user.sees(lambda: rows(user.debug.watch.tree), ["len(items) 2"])
    await user.click("Add to Watch")
    assert user.session.debugger.watches.expressions == ("len(items)",)
    await user.press("F5")
    await user.sees_status("Finished at step 1")
    await user.sees(console.prompt.text, "›")
    await user.type("outputs[0] == [1, 2]", into=console.input)
    await user.press("Return")
    assert rows(console.transcript)[-1] == "True"


async def test_escape_belongs_to_the_box_that_has_the_focus(user):
    await user.launch("example:guess")
    search = user.debug.checkpoints.filter
    await user.press("F10")
    await user.until(search.isVisible)
    await user.type("step", into=search)
    await user.focus(user.debug.graph_pane.graph)
    await user.press("Esc")
    assert search.text() == "step"
    await user.focus(search)
    await user.press("Esc")
    assert search.text() == ""
