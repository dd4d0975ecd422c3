"""Finding and fixing a project's planted bug, by each of the debugger's means."""

import shlex
import shutil
import sys

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel, QPlainTextEdit

from tests.gui.buggy_project import FIXED_RULES, write_buggy_project
from tests.gui.designer.author import CHAIN, written
from tests.gui.user import rows
from tests.gui.workflows import alone
from tests.lines.failing_workflows import native


@pytest.fixture
def buggy_project(tmp_path):
    return write_buggy_project(tmp_path)


async def fail(user, buggy_project):
    await user.launch(buggy_project)
    await user.press("F5")
    await user.sees_status("Failed in step 122")


async def fix_from_step_73(user, buggy_project):
    await user.select_step(73)
    buggy_project.with_name("rules.py").write_text(FIXED_RULES)
    await user.sees_card("rules.py changed")
    await user.click("Reload and go on from here")
    await user.sees_status("Finished at step 122")


async def add_breakpoint(user, kind, text):
    pane = await user.show(user.debug.breakpoints)
    pane.kind.setCurrentText(kind)
    if text:
        await user.type(text, into=pane.text)
    await user.click("Add", pane)


async def test_a_failure_shows_its_cause_input_and_source_line(user, buggy_project):
    await fail(user, buggy_project)
    card = await user.sees_card("audit failed in step 122")
    assert "ValueError: the book says 1266" in card and "Input: 'close'" in card and "Traceback" in card
    assert "stepscope" not in card.replace(str(buggy_project), "")
    assert user.node("audit").appearance.badge == "failed"

    await user.click("Source", user.debug.graph_pane)
    code = user.debug.code.view
    assert code.isVisible() and "raise ValueError" in code.textCursor().block().text()


async def test_the_failure_card_is_one_line_until_asked_and_folds_the_frames_of_libraries(user, tmp_path):
    file = tmp_path / "failing.py"
    file.write_text(native("json.dumps(ss, default=lambda _: ratio(ROW))"))
    await user.launch(file)
    await user.press("F5")
    await user.sees_card("work failed in step 1")
    card = user.debug.graph_pane.cards.widgets[-1]
    details = card.findChild(QPlainTextEdit)
    shown = [label.text() for label in card.findChildren(QLabel) if label.isVisible()]
    assert shown.count("ZeroDivisionError: division by zero") == 1 and not details.isVisible()

    await user.click("Details", card)
    assert details.isVisible() and "3 frames of libraries" in details.toPlainText()
    await user.click("Show the frames of libraries", card)
    assert "encoder.py" in details.toPlainText()


async def test_the_timeline_marks_the_failed_step_on_its_branch_only(user, buggy_project):
    await fail(user, buggy_project)
    lanes = (await user.until(lambda: user.debug.timeline.view)).lanes

    def crosses():
        return {path: cross.pos().toTuple() for path, cross in lanes.crosses.items()}

    await user.select_step(5)
    await user.sees(crosses, {"audit": (122, list(lanes.lanes).index("audit"))})
    assert lanes.viewRange()[0][1] > 123
    await fix_from_step_73(user, buggy_project)
    await user.sees(crosses, {})


async def test_the_failing_line_opens_in_the_editor(user, tmp_path, monkeypatch):
    (folder := tmp_path / "a b; $c").mkdir()
    buggy_project = write_buggy_project(folder)
    opened = tmp_path / "opened"
    script = f"import sys, pathlib; pathlib.Path({str(opened)!r}).write_text(repr(sys.argv[1:]))"
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", script, "{file}", "{line}"]))
    await fail(user, buggy_project)
    await user.click("Open in editor", user.debug.graph_pane)

    line = next(n for n, text in enumerate(buggy_project.read_text().splitlines(), 1) if "raise ValueError" in text)
    await user.sees(lambda: opened.exists() and opened.read_text(), repr([str(buggy_project), str(line)]))


async def test_one_action_reloads_and_goes_on_from_just_before_the_failure(user, buggy_project):
    await fail(user, buggy_project)
    buggy_project.write_text(buggy_project.read_text().replace("if balance != TILL", "if balance < TILL"))
    await user.sees_card("ledger.py was saved")
    await user.click("Reload and go on")

    await user.sees_card("the code of audit changed")
    await user.sees(
        lambda: user.checkpoints[122:], ["Branch 2 · rehydrated from step 121 as run 2", "122 audit closed at 1266"]
    )


async def test_a_saved_local_module_is_used_from_the_selected_step(user, buggy_project):
    await fail(user, buggy_project)
    await fix_from_step_73(user, buggy_project)
    await user.sees_card("signed, which book uses, changed")
    assert user.checkpoints[-1] == "122 audit closed at 266"


async def test_a_fix_that_does_not_load_is_shown_and_the_next_save_goes_on(user, buggy_project):
    await fail(user, buggy_project)
    await user.select_step(73)
    buggy_project.with_name("rules.py").write_text("def signed(:")
    await user.click("Reload and go on from here")
    assert "rules.py, line 1: def signed(:\n" in await user.sees_card("ledger.py cannot be loaded")

    buggy_project.with_name("rules.py").write_text(FIXED_RULES)
    await user.sees_card("could not be loaded  ·  rules.py was saved")
    await user.click("Reload and go on")
    await user.sees(lambda: user.checkpoints[-1], "122 audit closed at 266")


async def test_prints_and_log_records_belong_to_their_step(user, buggy_project):
    await fail(user, buggy_project)
    log = await user.show(user.debug.log)
    await user.sees_row(log.table, "74 book warning entry 37 needs a receipt")
    await user.sees_row(log.table, "122 audit stdout counting the till")
    await user.click_row(log.table, "74 book stdout a large entry: 37")

    assert user.banner == "Viewing step 74, in the past"


@pytest.mark.parametrize(
    ("kind", "text", "step"),
    [
        ("When true", "book.count > 3 and message.kind == 'refund'", 73),
        ("When it changes", "book.count", 2),
        ("Before executor", "audit", 121),
        ("On edge", "book -> feed", 2),
    ],
)
async def test_each_kind_of_breakpoint_stops_the_run_and_is_kept(user, buggy_project, kind, text, step):
    await user.launch(buggy_project)
    await add_breakpoint(user, kind, text)
    await user.launch(buggy_project)
    await user.press("F5")

    await user.sees_card("Stopped")
    await user.sees_status(f"Paused at step {step}")


async def test_a_failure_breakpoint_stops_at_a_retry(user, tmp_path):
    file = alone(
        tmp_path, "if n == 2 and not hasattr(os, 'tried'):\n    os.tried = 1\n    1 / 0\nctx.send(n + 1)", loop=True
    )
    text = file.read_text().replace(
        "@ss.executor", "import types; os = types.SimpleNamespace()\n@ss.executor(retry=ss.Retry(delay=0))"
    )
    file.write_text(text)
    await user.launch(file)
    await add_breakpoint(user, "On failure", "")
    await user.press("F5")

    await user.sees_card("work failed and was retried")
    await user.sees_status("Paused at step 3")
    await user.sees_row((await user.show(user.debug.log)).table, "retry Attempt 1 of 3 failed: ZeroDivisionError")


async def test_a_breakpoint_is_added_switched_off_and_removed_by_keyboard(user, buggy_project):
    await user.launch(buggy_project)
    table = user.debug.breakpoints.table
    await user.press("Alt+6", "Shift+Tab", "End", "Tab", "Tab", "Return")
    await user.sees_row(table, "☑ Break on any failure")
    await user.press("Tab", "Home", "Space")
    await user.sees_row(table, "☐ Break on any failure")
    await user.press("Delete")
    await user.sees_row(table, "No breakpoints yet")


async def test_the_heading_of_a_named_first_branch_stands_for_its_start(user, buggy_project):
    await fail(user, buggy_project)
    await user.choose("Checkpoint", "Name this branch")
    await user.sees_dialog("Name")
    await user.type("original")
    await user.press("Return", "Ctrl+1", "Home")
    assert (user.checkpoints[0], user.banner) == ("original · from the start", "Viewing step 0, in the past")

    await user.press("Down", "Down")
    assert user.banner == "Viewing step 1, in the past"


async def test_f9_breaks_before_the_selected_node_inside_a_child(user):
    await user.launch("example:order-review")
    await user.click_item(user.node("review/brief"))
    await user.press("F9", "F5")
    await user.sees_card("Stopped before review/brief")
    await user.sees_status("Paused at step 3")
    assert user.node("review/brief").appearance.has_breakpoint

    await user.press("F9")
    assert not user.node("review/brief").appearance.has_breakpoint


@pytest.mark.parametrize(
    ("text", "explanation"),
    [
        ("book.count = 3", "To compare, write =="),
        ("boook.count > 3", "Did you mean book?"),
        ("book.clear()", "only reads values"),
        ("book.count >", "not complete"),
    ],
)
async def test_a_bad_condition_is_explained_as_it_is_typed(user, buggy_project, text, explanation):
    await user.launch(buggy_project)
    pane = await user.show(user.debug.breakpoints)
    await user.type(text, into=pane.text)

    assert explanation in pane.remark.text() and not pane.add_button.isEnabled()


async def test_continuing_backwards_stops_at_a_breakpoint_and_runs_nothing(user, buggy_project):
    await fail(user, buggy_project)
    await add_breakpoint(user, "When true", "message.amount > 100")
    await user.press("Shift+F6")
    await user.sees(lambda: user.banner, "Viewing step 73, in the past")
    await user.press("Shift+F6")
    await user.sees(lambda: user.banner, "Viewing step 0, in the past")
    await user.press("F5")
    await user.sees(lambda: user.banner, "Viewing step 73, in the past")

    assert len(user.checkpoints) == 122


async def test_who_changed_a_value_leads_to_the_step_and_on_to_the_chain_of_causes(user, buggy_project):
    await fail(user, buggy_project)
    await user.click_row(user.debug.state.tree, "balance")
    why = user.debug.why
    await user.sees_row(why.table, "step 0 0 at the start")
    await user.click_row(why.table, "step 74 466 → 966 by book, on Entry: number 37, kind refund")
    assert user.banner == "Viewing step 74, in the past" and len(rows(why.table)) == 61

    await user.press("Return")
    await user.sees_row(why.table, "step 0 1 from the input to feed")
    assert rows(why.table)[1] == "step 72 37 from book to feed"
    await user.click_row(why.table, 1)
    assert user.banner == "Viewing step 72, in the past"


async def test_who_changed_a_value_follows_the_selected_checkpoint(user, buggy_project):
    await fail(user, buggy_project)
    await user.click_row(user.debug.state.tree, "count")
    await user.select_step(5)

    await user.sees(lambda: [row.split()[1] for row in rows(user.debug.why.table)], ["4", "2", "0"])


async def test_a_step_tells_which_edges_it_took_and_why_not_the_others(user, buggy_project):
    await fail(user, buggy_project)
    messages = await user.show(user.debug.messages)

    assert rows(messages.table)[1:] == [
        "not taken feed → book  'close' is_entry is false",
        "taken feed → audit  'close' no case matched",
    ]


@pytest.mark.parametrize(
    ("query", "steps"),
    [("refund", [73, 74]), ("receipt", [74]), ("book.count == 37", [74, 75]), ("book", range(2, 121, 2))],
)
async def test_history_is_filtered_by_text_condition_or_executor(user, buggy_project, query, steps):
    await fail(user, buggy_project)
    await user.press("Ctrl+F")
    await user.type(query)
    await user.until(lambda: f"{len(steps)} of 122 checkpoints match" in user.debug.checkpoints.remark.text())
    assert [int(row.split()[0]) for row in user.checkpoints] == list(steps)

    await user.press("Escape")
    assert len(user.checkpoints) == 122


async def test_any_two_checkpoints_are_diffed_with_long_text_by_line(user, buggy_project):
    await fail(user, buggy_project)
    await user.select_step(10)
    await user.choose_on_row(user.debug.checkpoints.table, 74, "Diff with step 10")
    table = user.debug.diff.table

    assert table.isVisible() and table.rows.headings[1:] == ["Old: step 10", "New: step 74"]
    assert {"book.count − 5 + 37", "line 2 − entries: 5 + entries: 37", "line 3 currency: EUR currency: EUR"} <= set(
        rows(table)
    )


async def test_an_edit_is_checked_by_type_and_becomes_a_checkpoint_on_a_new_branch(user, buggy_project):
    await fail(user, buggy_project)
    await user.select_step(74)
    await user.choose_on_row(user.debug.state.tree, "balance", "Edit and fork")
    editor = await user.sees_editor()
    await user.type("minus")
    await user.press("Return")
    await user.until(lambda: "Expected int" in editor.problem.text())
    assert editor.field.box.exact_text() == "minus"
    await user.type("-34", into=editor.field.box)
    await user.press("Return")
    await user.sees(
        lambda: user.checkpoints[122:], ["Branch 2 · restored in place from step 74", "74 edit book.balance 966 → -34"]
    )

    await user.press("F5")
    await user.sees(lambda: user.checkpoints[-1], "122 audit closed at 266")


async def test_a_message_in_flight_is_edited_into_a_new_run(user, buggy_project):
    await fail(user, buggy_project)
    await user.select_step(73)
    await user.press("Ctrl+E")
    await user.click_row(user.debug.state.tree, "→ book")
    await user.click_row(user.debug.state.tree, "amount 500")
    editor = await user.sees_editor()
    await user.type("-500")
    await user.click("Fork as a new run", editor)
    await user.sees_status("Paused at step 73")
    await user.press("F5")

    await user.sees(lambda: user.checkpoints[-1], "122 audit closed at 266")


async def test_two_branches_are_compared_and_can_be_named_and_annotated(user, buggy_project):
    await fail(user, buggy_project)
    await fix_from_step_73(user, buggy_project)
    await user.choose("Checkpoint", "Name this branch")
    await user.sees_dialog("Name")
    await user.type("refunds negated")
    await user.press("Return")
    compare = await user.show(user.debug.compare)
    await user.sees(compare.verdict.text, "First divergence at step 74")
    first = await user.sees_row(compare.table, "74  ◆ book.balance = 966")
    assert "book.balance = -34" in rows(compare.table)[first]
    assert compare.table.rows.headings[1::2] == ["Failed: ValueError", "Output: closed at 266"]
    assert compare.boxes[1].currentText() == "Run 2 · refunds negated"

    await user.select_step(12)
    await user.sees(
        lambda: (compare.table.subject and compare.table.subject.step, compare.table.shows_current_row()), (12, True)
    )
    await user.select_step(74)
    await user.press("Ctrl+B", "Ctrl+Shift+B")
    await user.sees_dialog("Note")
    await user.type("here it goes astray")
    await user.press("Return")
    await user.launch(buggy_project)
    await user.sees_row(user.debug.checkpoints.table, "refunds negated · rehydrated from step 73")
    for query in ("is:bookmarked", "astray"):
        await user.type(query, into=user.debug.checkpoints.filter)
        await user.sees(lambda: user.checkpoints, ["74 book → 38"])


async def test_compare_picks_no_run_of_another_workflow_by_itself(user, tmp_path):
    mine = alone(tmp_path, "ctx.output(n)")
    other = shutil.copy(mine, tmp_path / "other.py")
    for file in (other, mine):
        await user.launch(file)
        await user.press("F5")
        await user.sees_status("Finished at step 1")
    compare = await user.show(user.debug.compare)
    await user.sees_row(compare.table, "This workflow has one branch")
    await user.focus(compare.boxes[0])
    await user.press("Down")
    await user.sees(compare.verdict.text, "They agree at every step")

    for file, run in ((other, 3), (mine, 4)):
        await user.launch(file)
        await user.press("F5")
        await user.until(lambda run=run: f"run {run}" in user.debug.toolbar.where.text())
    compare = await user.show(user.debug.compare)
    await user.sees(lambda: [box.currentText() for box in compare.boxes], ["Run 2 · flow.py", "Run 4 · flow.py"])


async def test_what_is_gone_is_counted_but_not_listed(user, tmp_path):
    body = """
        ctx.state["seen"] = {n: n}
        if n == "a":
            ctx.send("b")
    """
    await user.launch(alone(tmp_path, body, input="'a'", loop=True))
    await user.press("F5")
    await user.sees_status("Finished at step 2")
    await user.click_row(user.debug.state.tree, "seen")

    assert rows(user.debug.state.tree) == ["work", "seen 1 key (1 removed)", "b 'b' (new)"]
    assert user.checkpoints[-1] == "2 work wrote seen"


@pytest.mark.parametrize(
    ("query", "remark"), [("receipt", "1 of 122 checkpoints matches."), ("zebra", "No checkpoint matches.")]
)
async def test_one_match_and_none_are_put_in_words(user, buggy_project, query, remark):
    await fail(user, buggy_project)
    await user.type(query, into=user.debug.checkpoints.filter)
    await user.sees(user.debug.checkpoints.remark.text, remark)


async def test_who_changed_a_value_waits_for_a_run_at_full_pace(user, tmp_path):
    await user.launch(alone(tmp_path, "ctx.state['n'] = n\nawait asyncio.sleep(0.01)\nctx.send(n + 1)", loop=True))
    await user.press("F10")
    await user.click_row(user.debug.state.tree, "n 0 (new)")
    await user.press("F5")
    await user.sees(user.debug.why.placeholder.text, "Pause, or select a checkpoint, to see who changed work.n.")
    await user.press("F6")
    await user.sees_row(user.debug.why.table, "step 1 0 by work")


async def test_a_number_is_plotted_with_its_branches_and_dragging_scrubs(user, buggy_project):
    await fail(user, buggy_project)
    await fix_from_step_73(user, buggy_project)
    await user.click_row(user.debug.state.tree, "balance")
    await user.click("Plot")
    plot = (await user.until(lambda: user.debug.plots.view)).plot
    await user.sees(
        lambda: sorted(item.yData[-1] for item in plot.listDataItems() if item.yData is not None), [266, 1266]
    )

    def at(step):
        return plot.mapFromScene(plot.plotItem.vb.mapViewToScene(QPointF(step, 500)))

    def drag_to(step):
        """Again and again, as a mouse does: pyqtgraph drops a move that comes soon after another."""
        QTest.mouseMove(plot.viewport(), at(step))
        return user.banner

    await user.until(lambda: plot.viewRange()[1][1] > 1266, "the plot being painted, which fits it to its curves")
    await user.let_events_run()
    QTest.mousePress(plot.viewport(), Qt.MouseButton.LeftButton, pos=at(100))
    for step in (80, 40):
        await user.sees(lambda step=step: drag_to(step), f"Viewing step {step}, in the past")
    QTest.mouseRelease(plot.viewport(), Qt.MouseButton.LeftButton, pos=at(40))
    assert plot.marker.value() == 40


async def test_durations_and_sizes_name_the_slowest_and_the_heaviest(user, buggy_project):
    await fail(user, buggy_project)
    plots = await user.show(user.debug.plots)
    view = await user.until(lambda: plots.view)
    view.mode.setCurrentText("Handler durations")
    await user.sees(
        lambda: sorted(len(item.xData) for item in view.plot.listDataItems() if item.xData is not None), [60, 61]
    )

    view.mode.setCurrentText("Checkpoint size")
    await user.sees(lambda: rows(view.table)[0], "shared.summary 52 B")


async def test_messages_and_plots_show_a_large_output_in_words_that_fit(user, tmp_path):
    body = "ctx.state['sum'] = n * 10**7\nctx.send(n + 1) if n < 3 else ctx.output(n)"
    await user.launch(alone(tmp_path, body, loop=True))
    await user.press("F5")
    await user.sees_status("Finished at step 4")
    await user.sees_row((await user.show(user.debug.messages)).table, "output 3 from work")
    axis = (await user.until(lambda: user.debug.timeline.view)).values.getAxis("left")
    assert axis.tickStrings([0, 2e7], 1, 2e7) == ["0", "20M"]


@pytest.mark.parametrize("mode", ["Debug", "Design"])
async def test_tab_goes_round_the_window_as_it_is_read_and_back(user, mode, tmp_path):
    await user.launch(written(tmp_path, CHAIN))
    await user.press("F5")
    await user.sees_status("Finished at step 3")
    debug = user.debug
    design = user.window.design
    parts = [
        debug.checkpoints.table,
        debug.graph_pane.graph,
        debug.bottom.tabBar(),
        debug.right.tabBar(),
        debug.state.tree,
    ]
    if mode == "Design":
        await user.click("Design")
        parts = [design.executors.table, design.canvas, design.bottom.tabBar()]
    await user.until(lambda: mode == "Design" or debug.timeline.view)
    await user.focus(parts[0])
    stops = [parts[0]]
    for _ in range(40):
        await user.press("Tab")
        if user.window.focusWidget() is stops[0]:
            break
        stops.append(user.window.focusWidget())
    assert [each for each in stops if each in parts] == parts and len(set(stops)) == len(stops)
    for stop in reversed(stops):
        await user.press("Shift+Tab")
        assert user.window.focusWidget() is stop
