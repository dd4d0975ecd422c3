"""Run, pause, step and stop; the input form; and runs in another process."""

import os
import shutil

from tests.gui.user import rows
from tests.gui.workflows import alone, write

ENDLESS = "await asyncio.sleep(0.001)\nctx.state['n'] = n\nctx.send(n + 1)"


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


async def test_step_runs_one_superstep_and_in_the_past_runs_nothing(user):
    await user.launch("example:guess")
    for step in (1, 2, 3):
        await user.press("F10")
        await user.sees_status(f"Paused at step {step}")
    await user.press("Shift+F10", "Shift+F10")
    assert user.banner == "Viewing step 1, in the past"

    await user.press("F10")
    assert user.banner == "Viewing step 2, in the past"
    await user.press("F5")
    await user.sees(lambda: user.banner, "At step 3, live")
    assert len(user.checkpoints) == 4


async def test_a_stream_that_a_handler_leaves_early_is_closed_as_under_asyncio(user, tmp_path):
    body = """
        closed = asyncio.Event()

        async def stream():
            try:
                yield "first"
                yield "second"
            finally:
                await asyncio.sleep(0)
                closed.set()

        async for piece in stream():
            break
        await closed.wait()
        ctx.output(piece)
    """
    await user.launch(alone(tmp_path, body))
    await user.press("F5")
    await user.sees_status("Finished at step 1")


async def test_pause_stop_and_resume(user, tmp_path):
    await user.launch(alone(tmp_path, ENDLESS, loop=True))
    await user.press("F5")
    await user.until(lambda: len(user.checkpoints) > 5)
    await user.click("Pause")
    await user.until(lambda: user.debug.toolbar.status.text().startswith("Paused"))
    paused_at = len(user.checkpoints) - 1
    await user.sees_status(f"Paused at step {paused_at}")

    await user.press("Shift+F5")
    await user.sees_status(f"Stopped at step {paused_at}")
    await user.press("F10")
    await user.sees_status(f"Paused at step {paused_at + 1}")
    await user.sees_card("the same run, with new objects")


async def test_the_past_can_be_browsed_while_the_run_goes_on(user, tmp_path):
    await user.launch(alone(tmp_path, ENDLESS, loop=True))
    await user.press("F5")
    await user.until(lambda: user.debug.checkpoints.table.rows.rowCount() > 5)
    await user.select_step(3)
    count = user.debug.checkpoints.table.rows.rowCount()
    await user.until(lambda: user.debug.checkpoints.table.rows.rowCount() > count + 20)

    assert user.banner == "Viewing step 3, in the past"
    assert "n 1 → 2" in rows(user.debug.state.tree)


async def test_viewing_another_run_shows_its_own_status_and_the_way_back(user, tmp_path):
    await user.launch(alone(tmp_path, ENDLESS, loop=True))
    await user.press("F10")
    await user.sees_status("Paused at step 1")
    await user.press("Ctrl+F5")
    await user.sees_dialog("New run")
    await user.press("Return")
    await user.until(lambda: "Running" in user.debug.toolbar.status.text())
    runs = await user.show(user.debug.runs)
    await user.click_row(runs.table, "Run 1")
    await user.sees_status("Paused at step 1")
    await user.sees_card("run 2 is running")

    await user.press("Ctrl+L")
    await user.until(lambda: user.banner.endswith(", live"))


async def test_the_slowest_pace_holds_the_run_between_steps_until_it_is_raised(user):
    await user.launch("example:guess")
    await user.focus(user.debug.toolbar.pace)
    await user.press("Home", "F5")
    await user.sees_status("Running step 2")
    await user.press("End")
    await user.sees_status("Finished at step 14")


async def test_a_workflow_without_a_default_input_asks_for_one(user, tmp_path):
    source = """
        from dataclasses import dataclass

        @dataclass
        class Job:
            name: str
            copies: int = 2

        @ss.executor
        async def work(job: Job, ctx):
            ctx.output(job.name * job.copies)

        workflow = ss.WorkflowBuilder(work).build()
    """
    await user.launch(write(tmp_path, source))
    await user.press("F5")
    await user.sees_dialog("New run")
    await user.type("ab")
    await user.press("Return")
    await user.sees(lambda: user.checkpoints[1:], ["1 work abab"])

    await user.click("Input")
    await user.sees_dialog("New run")
    await user.press("Tab")
    await user.type("3")
    await user.press("Return")
    await user.sees(lambda: user.checkpoints[1:], ["1 work ababab"])


async def test_input_on_the_command_line_starts_a_paused_run(user):
    await user.launch("example:guess", input="BELOW")
    await user.sees_status("Paused at step 0")
    assert user.checkpoints == ["0 start BELOW"]


async def test_streamed_text_shows_in_the_log_before_its_step_is_stored(user, tmp_path):
    body = """
        ctx.stream("Hel")
        ctx.stream("lo")
        ctx.emit("progress", 50)
        while not (HERE / "go").exists():
            await asyncio.sleep(0.01)
    """
    await user.launch(alone(tmp_path, body))
    log = await user.show(user.debug.log)
    await user.press("F5")
    await user.sees(lambda: rows(log.table)[1:], ["1 work stream Hello", "1 work event progress 50"])
    assert (len(user.checkpoints), user.node("work").appearance.badge) == (1, "running")

    (tmp_path / "go").touch()
    await user.sees_status("Finished at step 1")
    await user.sees(lambda: rows(log.table)[1:3], ["1 work stream Hello", "1 work event progress 50"])


async def test_a_stuck_run_says_what_it_lacks(user, tmp_path):
    source = """
        a, b, c = (ss.executor(id=id)(lambda n, ctx: ctx.send(n)) for id in "abc")
        join = ss.executor(id="join")(lambda parts, ctx: None)
        workflow = (
            ss.WorkflowBuilder(a, default_input=7)
            .add_fan_out(a, [b, c], select=lambda n: ["b"])
            .add_fan_in([b, c], join)
            .build()
        )
    """
    await user.launch(write(tmp_path, source))
    await user.press("F5")
    await user.sees_status("Stuck at step 2")
    await user.sees_card("nothing is left to come from c")
    assert (user.edge("b", "join").appearance.message, user.node("join").appearance.badge) == ("held: 7", "joining")


async def test_a_spinning_handler_in_its_own_process_is_killed_and_the_run_resumes(user, tmp_path):
    body = """
        print("about to spin")
        (HERE / "pid").write_text(str(os.getpid()))
        while not (HERE / "go").exists():
            pass
        ctx.output("done")
    """
    await user.launch(alone(tmp_path, body))
    await user.choose("Run", "Run in a separate process")
    await user.click("Run")
    pid = int(await user.until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
    assert pid != os.getpid()

    log = await user.show(user.debug.log)
    await user.sees_row(log.table, "1 work stdout about to spin")
    await user.click("Stop")
    await user.sees_card("Waiting for a handler to end. Kill ends it at once.")

    await user.click("Kill")
    await user.sees_status("Killed at step 0")
    assert not is_alive(pid) and rows(log.table)[-1] == "1 work stdout about to spin"

    (tmp_path / "go").touch()
    await user.click("Resume")
    await user.sees_status("Finished at step 1")
    second = int((tmp_path / "pid").read_text())
    await user.sees_card(f"new objects in process {second}")
    await user.quit()
    assert second != pid and not is_alive(second)


async def test_a_run_that_is_killed_while_paused_says_so_until_it_goes_on(user, tmp_path):
    await user.launch(alone(tmp_path, "ctx.send(n + 1)", loop=True))
    await user.choose("Run", "Run in a separate process")
    await user.click("Step")
    await user.sees_status("Paused at step 1")
    await user.click("Kill")
    await user.sees_status("Killed at step 1")
    await user.click("Step")
    await user.until(lambda: user.debug.toolbar.status.text().startswith("Paused"), user.debug.toolbar.status.text)


async def test_saving_a_fix_leaves_the_focus_and_the_open_details_on_the_failure_card(user, tmp_path):
    flow = alone(tmp_path, "ctx.output(1 / n)")
    await user.launch(flow)
    await user.press("F5")
    await user.sees_status("Failed in step 1")
    assert user.banner == "Before step 1, which failed"
    await user.click("Details")
    await user.focus(user.button("Reload and go on"))
    flow.write_text(flow.read_text().replace("1 / n", "n + 1"))
    await user.sees_card("flow.py was saved")
    assert user.button("Reload and go on").hasFocus() and user.button("Details").isChecked()
    await user.press("Space")
    await user.sees_status("Finished at step 1")


async def test_a_handler_that_crashes_its_process_leaves_the_window_alive(user, tmp_path):
    await user.launch(alone(tmp_path, "os._exit(9)"))
    await user.choose("Run", "Run in a separate process")
    await user.click("Run")
    await user.sees_card("ended with exit status 9")
    await user.sees_status("Interrupted at step 0")


async def test_a_run_whose_store_is_deleted_is_shown_as_failed(user, tmp_path):
    body = "(HERE / 'began').touch()\nwhile (HERE / '.stepscope').exists():\n    await asyncio.sleep(0.01)"
    await user.launch(alone(tmp_path, body))
    await user.click("Run")
    await user.until(lambda: user.checkpoints and (tmp_path / "began").exists())
    shutil.rmtree(tmp_path / ".stepscope")
    await user.sees_card("is gone")
    await user.sees_status("Failed in step 1")


async def test_restoring_while_a_thread_still_runs_is_refused_and_rehydrate_works(user, tmp_path):
    body = "(HERE / 'began').touch()\nwhile not (HERE / 'go').exists():\n    time.sleep(0.01)"
    await user.launch(alone(tmp_path, body, kind="def"))
    try:
        await user.press("F5")
        await user.until((tmp_path / "began").exists)
        await user.press("Shift+F5")
        await user.sees_status("Stopped at step 0")
        await user.press("Ctrl+R")
        await user.sees_card("still running. Rehydrate the checkpoint instead")
        await user.press("Ctrl+Shift+R")
        await user.sees_status("Paused at step 0")
    finally:
        (tmp_path / "go").touch()


async def test_the_list_follows_a_run_until_the_user_scrolls_away(user, tmp_path):
    await user.launch(alone(tmp_path, "await asyncio.sleep(0.005); ctx.send(n + 1)", loop=True))
    table = user.debug.checkpoints.table
    bar = table.verticalScrollBar()
    await user.press("F5")
    await user.until(lambda: bar.value() > 30)
    await user.until(lambda: bar.setValue(0) or not table.shows_current_row())
    steps = table.rows.rowCount()
    await user.until(lambda: table.rows.rowCount() > steps + 30)
    assert bar.value() == 0
    await user.press("F6")
