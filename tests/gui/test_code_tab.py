"""The Code tab, with Stack, Locals and Prints, used by clicks and keys."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from stepscope_gui.shell.settings import Settings
from tests.gui.user import rows

FLOW = """\
import stepscope as ss
from shares import share

@ss.executor
async def load(n: int, ctx: ss.Context[list]):
    ctx.send([4, 2, 0, 5][:n])

@ss.executor
async def split(counts: list, ctx: ss.Context):
    result = []
    for count in counts:
        result.append(share(count))
    ctx.output(sorted(result, key=lambda each: -each))

def build():
    return ss.WorkflowBuilder(load, default_input=4).add_edge(load, split).build()
"""
SHARES = """\
import json
TOTAL = 100
def share(count):
    whole = TOTAL
    return json.loads("1", parse_int=lambda text: whole / count)
"""
LOOP = 11
CALL = 12
OUTPUT = 13


@pytest.fixture
def flow(tmp_path):
    (tmp_path / "shares.py").write_text(SHARES)
    (tmp_path / "flow.py").write_text(FLOW)
    return tmp_path / "flow.py"


def place(user):
    view = user.debug.code.view
    return view.shown.file.rpartition("/")[2], view.mark.line


def chips(user, line):
    return [each.text for each in user.debug.code.view.notes.chips.get(line, ())]


def point_in(user, line):
    return QPoint(8, round(user.debug.code.view.place_of(line).center().y()))


async def click_at(user, widget, point):
    QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=point)
    await user.let_events_run()


async def click_chip(user, part, line):
    view = user.debug.code.view
    areas = await user.until(lambda: [area for spot, area in view.spots.items() if spot[:2] == (part, line)], part)
    await click_at(user, view.viewport(), areas[0].center().toPoint())


async def enter(user, title, text):
    dialog = await user.sees_dialog(title)
    await user.press("Ctrl+A")
    await user.type(text)
    await user.press("Return")
    return dialog


async def fail(user, flow):
    await user.launch(flow)
    await user.press("F5")
    await user.sees_status("Failed in step 2")


async def replay_the_failure(user, flow):
    await fail(user, flow)
    await user.press("F7")
    await user.choose_in_popup("Step 2: split, which failed")
    await user.click("Replay", await user.sees_dialog("Replay this step?"))
    await user.sees(user.debug.code.status.text, "replay matches the run")


async def test_a_failures_frames_are_read_from_the_store_alone(user, flow):
    await fail(user, flow)
    await user.launch(store=flow.parent / ".stepscope" / "runs.db")
    debug = user.debug
    assert debug.state.isVisible(), "a failure alone takes no pane's place"
    await user.click_row(debug.stack.table, "<lambda>")
    assert place(user) == ("shares.py", 5) and debug.code.view.mark.role == "failed"
    assert debug.locals.isVisible() and "count 0" in rows(debug.locals.tree)
    assert user.button("Open line by line") and not debug.code.steps.isVisible()

    await user.click_row(debug.stack.table, "▸ 3 frames of libraries")
    assert any(row.startswith("raw_decode decoder.py:") for row in rows(debug.stack.table))
    await user.click_row(debug.stack.table, "split flow.py:12")
    assert place(user) == ("flow.py", CALL) and "result [25.0, 50.0]" in rows(debug.locals.tree)
    assert OUTPUT in debug.code.view.notes.dimmed
    await user.click_row(debug.locals.tree, "result")
    await user.choose_on_row(debug.locals.tree, "[1] 50.0", "Add to Watch")
    await user.sees_row(debug.watch.tree, "result[1] 50.0")

    await user.select_step(0)
    assert debug.state.isVisible() and not debug.stack.isVisible()


async def test_a_replay_is_walked_by_lines_calls_and_passes(user, flow):
    await replay_the_failure(user, flow)
    code = user.debug.code
    tree = user.debug.locals.tree
    assert code.steps.position.text() == "line 16 of 16" and code.whose.text().startswith("in split")
    await user.press("Alt+Shift+Left", "Alt+Up")
    assert place(user) == ("shares.py", 4) and code.view.mark.role == "accent"
    await user.click("Line", code)
    assert "whole 100 (new)" in rows(tree)
    await user.click_row(tree, "Variables of shares.py")
    assert "TOTAL 100" in rows(tree)

    await user.click("Back out", code)
    assert place(user) == ("flow.py", CALL) and code.view.notes.passes[LOOP].text == "pass 3 of 3"
    await user.click_row(tree, "result")
    await click_chip(user, "previous pass", LOOP)
    assert place(user) == ("flow.py", CALL) and "count = 2" in chips(user, LOOP)
    assert "[0] 25.0" in rows(tree) and "[1] 50.0" not in rows(tree), "it stays open, with the earlier value"
    await click_chip(user, "choose pass", LOOP)
    await user.choose_in_popup("Go to pass")
    dialog = await enter(user, "Go to pass", "9")
    assert "Type a whole number from 1 to 3." in [each.text() for each in dialog.findChildren(QLabel)]
    await enter(user, "Go to pass", "1")
    assert "count = 4" in chips(user, LOOP)

    await user.press("Alt+Right")
    assert place(user) == ("shares.py", 4)
    await user.press("Alt+Left")
    assert place(user) == ("flow.py", LOOP) and "share returned 25.0" in rows(tree)
    await click_at(user, code.view.viewport(), point_in(user, CALL))
    assert place(user) == ("flow.py", CALL) and "count = 2" in chips(user, LOOP)
    await user.choose_at(code.view.viewport(), point_in(user, CALL), "Go to the previous run of this line")
    assert "count = 4" in chips(user, LOOP)
    await click_at(user, code.steps.slider, QPoint(1, code.steps.slider.height() // 2))
    assert code.steps.position.text() == "line 1 of 16"

    await user.click("Close the replay", code)
    assert code.status.text() == "as it failed"


async def test_a_print_is_added_listed_edited_and_removed(user, flow):
    await replay_the_failure(user, flow)
    code = user.debug.code
    view = code.view
    await user.press("Alt+Home")
    await user.hover(view.viewport(), point_in(user, CALL))
    await click_chip(user, "add print", CALL)
    dialog = await enter(user, "Print", "8 /")
    assert any("is not a Python expression" in each.text() for each in dialog.findChildren(QLabel))
    await enter(user, "Print", "8 // count")
    await user.sees_row(code.prints.table, "pass 3 ⚠ ZeroDivisionError")
    assert view.toPlainText().split("\n")[CALL] == "        print 8 // count"
    assert [each[0].text for each in view.print_notes.values()] == ["added afterwards · 2 values · 1 error"]

    await user.click_row(code.prints.table, "pass 2 4")
    assert place(user) == ("flow.py", CALL) and "count 0" not in rows(user.debug.locals.tree)
    await user.press("Alt+PgUp")
    assert [row.startswith("▶") for row in rows(code.prints.table)] == [True, False, False]
    await user.type("zerodiv", into=code.prints.filter)
    await user.sees(lambda: [row[:6] for row in rows(code.prints.table)], ["pass 3"])
    await user.type("", into=code.prints.filter)

    under = point_in(user, CALL) + QPoint(0, round(view.place_of(CALL).height()))
    await user.choose_at(view.viewport(), under, "Edit the print")
    await enter(user, "Print", "len(result)")
    await user.sees_row(code.prints.table, "pass 3 2 12: len(result)")
    await user.until(lambda: not code.progress.isVisible())
    under = point_in(user, CALL) + QPoint(0, round(view.place_of(CALL).height()))
    await user.choose_at(view.viewport(), under, "Remove the print")
    assert view.toPlainText() == FLOW and code.prints.placeholder.isVisible()


async def test_a_replay_can_be_declined_or_cancelled_and_says_how_it_differs(user, flow):
    await fail(user, flow)
    code = user.debug.code
    await user.press("F7")
    await user.choose_in_popup("Step 1: load")
    dialog = await user.sees_dialog("Replay this step?")
    assert "happens again" in dialog.text()
    await user.click("Cancel", dialog)
    assert not code.progress.isVisible() and not code.steps.isVisible()

    flow.write_text(FLOW.replace("ctx.send([4, 2, 0, 5][:n])", "import time; time.sleep(60)"))
    await user.press("F7")
    await user.choose_in_popup("Step 1: load")
    await user.click("Replay", await user.sees_dialog("Replay this step?"))
    await user.click("Cancel", code.progress)
    await user.until(lambda: not code.progress.isVisible())

    flow.write_text(FLOW.replace("[4, 2, 0, 5]", "[4, 2, 1, 5]"))
    await user.press("F7")
    await user.choose_in_popup("Step 1: load")
    await user.sees(code.status.text, "differs, and the code has changed")
    assert "load" in code.remarks.text()
    flow.write_text("# gone\n")
    await user.sees_card("flow.py was saved")
    assert "[4, 2, 1, 5]" in code.view.toPlainText(), "the code is shown as it was replayed"


async def test_a_live_run_stops_at_a_breakpoint_that_was_set_in_a_helper_before_it_began(user, flow):
    await user.launch(flow)
    debug = user.debug
    code = await user.show(debug.code)
    gutter = code.view.gutter
    await user.click("File", code)
    await user.choose_in_popup("shares.py")
    await click_at(user, gutter, point_in(user, 5))
    await user.choose_at(gutter, point_in(user, 5), "Disable the breakpoint")
    await user.choose_at(gutter, point_in(user, 4), "Break here if")
    await enter(user, "Breakpoint", "count == 2")
    assert {line: str(sign) for line, sign in code.view.breakpoints.items()} == {
        4: "A breakpoint, if count == 2",
        5: "A disabled breakpoint",
    }
    await click_at(user, gutter, point_in(user, 5))
    assert list(code.view.breakpoints) == [4]

    await user.show(debug.log)
    await user.press("F5")
    await user.sees(code.status.text, "live: stepping runs code")
    assert code.isVisible() and place(user) == ("shares.py", 4) and "count 2" in rows(debug.locals.tree)
    await user.click("Line", code)
    await user.sees(lambda: place(user), ("shares.py", 5))
    for key, expected in (("Alt+Up", ("shares.py", 4)), ("Alt+Up", ("flow.py", CALL)), ("Alt+Right", ("shares.py", 4))):
        await user.press(key)
        await user.sees(lambda: place(user), expected)
    assert code.status.text() == "looking back: nothing runs"
    await user.click("Back to the stop", code)
    await user.sees(lambda: place(user), ("shares.py", 5))
    await user.select_step(0)
    await user.click("Back to the stop", code)
    await user.until(code.commands.out.isEnabled)
    await user.press("Alt+Left")
    await user.sees(lambda: place(user), ("flow.py", LOOP))
    await user.press("F5")
    await user.sees_status("Failed in step 2")


async def test_a_layout_with_the_source_pane_in_front_opens_with_code(user, flow):
    Settings().set("debug/tabs", "120")
    await user.launch(flow)
    debug = user.debug
    assert [tabs.title_in_front for tabs in (debug.left, debug.right, debug.bottom)] == ["Runs", "State", "Code"]
    await user.show(debug.messages)
    await user.launch(flow)
    debug = user.debug
    assert [tabs.title_in_front for tabs in (debug.left, debug.right, debug.bottom)] == ["Runs", "Messages", "Code"]
    assert debug.bottom.height() > user.window.height() / 2


async def test_of_two_failures_the_one_not_replayed_is_not_dimmed_and_can_be_picked(user, flow):
    other = '@ss.executor\nasync def other(counts: list, ctx: ss.Context):\n    raise KeyError("other")\n'
    flow.write_text(FLOW.replace("add_edge(load, split)", "add_fan_out(load, [split, other])") + other)
    await replay_the_failure(user, flow)
    await user.click_row(user.debug.stack.table, "split")
    await user.sees(lambda: place(user), ("flow.py", CALL))
    dimmed = user.debug.code.view.notes.dimmed
    assert OUTPUT in dimmed and 19 not in dimmed
    user.session.pick_executor("other")
    await user.sees(lambda: place(user), ("flow.py", 19))
    await user.sees_row(user.debug.locals.tree, "KeyError")
