"""The warning on a node, the audit's dialog, and saving a test."""

import contextlib
import os

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QContextMenuEvent, QGuiApplication
from PySide6.QtWidgets import QApplication, QLabel

from tests.audit.conftest import Project
from tests.audit.framework_rig import EXECUTORS
from tests.audit.test_faults import SUM, init, work
from tests.audit.test_framework_faults import COUNTERS
from tests.audit.test_saved_tests import run_pytest
from tests.audit.test_waiting import SOURCE
from tests.gui.test_opening import pick_file


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, None)


async def finished(user, target, step):
    await user.launch(target)
    await user.press("F5")
    await user.sees_status(f"Finished at step {step}")


async def audited(user, button="Audit this run"):
    await user.choose("Checkpoint", "Audit")
    dialog = await user.sees_dialog("Audit")
    await user.click(button, dialog)
    return dialog


async def reads(user, dialog, part):
    def text():
        return "\n".join(each.text() for each in dialog.findChildren(QLabel) if each.isVisible())

    await user.until(lambda: part in text(), lambda: f"{part!r} in {text()!r}")
    return text()


async def test_the_node_names_the_attribute_and_the_fix_from_the_step_that_changed_it(user):
    await finished(user, "example:guess-forgetful", 14)
    caution = await user.until(lambda: user.node("judge").appearance.warning, "a warning")
    assert caution[:2] == ("tries: in no checkpoint", 'checkpointed = ("tries",)')
    assert "In ForgetfulJudge, write" in user.node("judge").toolTip()
    assert user.node("guess").appearance.warning is None
    await user.sees_row((await user.show(user.debug.log)).table, "undeclared judge.tries changes")

    await user.click_item(user.node("judge"))
    graph = user.debug.graph_pane.graph
    QApplication.sendEvent(graph.viewport(), QContextMenuEvent(QContextMenuEvent.Reason.Keyboard, QPoint(), QPoint()))
    menu = await user.until(QApplication.activePopupWidget, "a menu")
    menu.setActiveAction(next(each for each in menu.actions() if each.text().startswith("Copy the line")))
    await user.press("Return")
    assert QGuiApplication.clipboard().text() == 'checkpointed = ("tries",)'
    await user.select_step(1)
    await user.until(lambda: user.node("judge").appearance.warning is None, "no warning before the change")

    await user.launch("example:guess-forgetful")
    await user.until(lambda: user.node("judge").appearance.warning, "the warning, from history")


async def test_a_warning_far_into_a_long_run_is_found(user, project, monkeypatch):
    monkeypatch.setenv("ROUNDS", "1200")
    project.write(work("if n == 1100: self.total = n", init("self.total = 0")))
    await finished(user, project.file, 2401)
    await user.launch(project.file)
    await user.until(lambda: user.node("work").appearance.warning, "a warning")


@pytest.mark.parametrize("example", ["guess", "guess-human", "guess-designed", "order-review", "research"])
async def test_a_sound_example_has_no_warning_and_no_finding(user, example):
    await user.launch(f"example:{example}")
    await user.press("F5")
    await user.until(lambda: user.debug.toolbar.status.text().startswith(("Finished", "Waiting")), "a rest")
    for dialog in user.dialogs:
        dialog.close()
    await reads(user, await audited(user), "No divergence")
    assert [path for path, node in user.debug.graph_pane.graph.graph.nodes.items() if node.appearance.warning] == []


async def test_a_finding_leads_to_its_step_and_the_live_run_goes_on(user, project):
    project.write(work(SUM, init("self.total = 0")))
    await user.launch(project.file)
    for step in range(1, 7):
        await user.press("F10")
        await user.sees_status(f"Paused at step {step}")
    dialog = await audited(user)
    text = await reads(user, dialog, "Step 4 diverges, in work.")
    assert "handlers do run" in text and "Undeclared state" in text and 'checkpointed = ("total",)' in text
    await user.click("Go to step 4", dialog)
    assert (user.session.selection.checkpoint_data.step, user.session.executor) == (4, "work")
    await user.until(user.node("work").isSelected, "the node being selected")
    await user.click("Show source", dialog)
    await user.until(user.debug.code.isVisible, "the source")

    await user.focus(user.window)
    await user.press("Ctrl+L", "F5")
    await user.sees_status("Finished at step 9")
    assert user.session.selection.checkpoint_data.document["outputs"] == [1, 3, 6, 10]


def is_alive(process):
    with contextlib.suppress(ProcessLookupError):
        os.kill(process, 0)
        return True
    return False


@pytest.mark.parametrize("way", ["Cancel", "Close", "quit"])
async def test_an_audit_shows_progress_and_can_be_stopped_even_if_a_handler_blocks(user, project, monkeypatch, way):
    marker = project.folder / "process"
    block = f"await asyncio.sleep(0.5); open({str(marker)!r}, 'w').write(str(os.getpid())); time.sleep(600)"
    project.write(work(f'if n == 3 and os.environ.get("HOLD"): {block}'))
    await finished(user, project.file, 9)
    monkeypatch.setenv("HOLD", "yes")
    dialog = await audited(user)
    await reads(user, dialog, "Replayed 5 of 9 steps")
    assert (dialog.progress.value(), dialog.progress.maximum()) == (5, 9)
    process = int(await user.until(lambda: marker.exists() and marker.read_text(), "the handler blocking"))
    await (user.quit() if way == "quit" else user.click(way, dialog))
    await user.until(lambda: not is_alive(process), "the process ending")
    if way == "Cancel":
        await reads(user, dialog, "cancelled")
        monkeypatch.delenv("HOLD")
        await user.click("Audit this run", dialog)
        await reads(user, dialog, "No divergence: 9 steps")


async def test_waiting_runs_are_checked_against_the_code_as_it_is_saved(user, project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write(SOURCE)
    await user.launch(project.file)
    await user.press("F5")
    (await user.sees_dialog("Request")).close()
    dialog = await audited(user, "Check waiting runs")
    await reads(user, dialog, "The waiting run can be resumed.")
    project.edit("total: int", "total: int\n    tax: int")
    await user.click("Check waiting runs", dialog)
    assert "requires the field 'tax'" in await reads(user, dialog, "The waiting run cannot be resumed.")
    project.edit("tax: int", "tax int")
    await user.click("Check waiting runs", dialog)
    assert "SyntaxError" in await reads(user, dialog, "could not be made")


async def test_a_run_and_a_step_are_saved_as_tests_that_pass(user, tmp_path):
    await finished(user, "example:guess", 14)
    await user.choose("Checkpoint", "Save run as test")
    await pick_file(user, "Save as test", tmp_path / "test_run.py")
    await user.sees_card("test_run.stepscope")
    await user.select_step(6)
    await user.choose("Checkpoint", "Save step as test")
    await pick_file(user, "Save as test", tmp_path / "test_step.py")
    await user.sees_card("test_step.stepscope")
    assert "def test_guess_step_6():" in (tmp_path / "test_step.py").read_text()
    assert "2 passed" in run_pytest(tmp_path, tmp_path).stdout


async def test_a_frameworks_run_is_audited_too(user, project):
    start = "\nasync def main():\n    await workflow.run(4)\n\nif __name__ == '__main__':\n    asyncio.run(main())\n"
    project.file.write_text(EXECUTORS + COUNTERS + start)
    await finished(user, project.file, 4)
    dialog = await audited(user)
    text = await reads(user, dialog, "Step 2 diverges, in count.")
    assert "Restore hook" in text and "the global TOTALS" in text
    await user.click("Go to step 2", dialog)
    assert (user.session.selection.checkpoint_data.step, user.session.executor) == (2, "count")
