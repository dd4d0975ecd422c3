"""The window on a PostgreSQL store and a fleet."""

import asyncio
import os
from pathlib import Path

from PySide6.QtWidgets import QLabel, QLineEdit, QWidget

import stepscope as ss
from stepscope_gui.widgets.pane import Pane
from stepscope_resources.examples import guess_human
from tests.fleet.workflows import KEEPER
from tests.history.helpers import manager_at, start_and_close
from tests.history.workflows import chat
from tests.services.postgres import PASSWORD
from tests.support import drain
from tests.workflow_files import traced, write_workflow


def check_no_password_shows(user):
    texts = [each.read_text(errors="replace") for each in Path(os.environ["STEPSCOPE_HOME"]).glob("*.ini")]
    for widget in user.window.findChildren(QWidget):
        is_shown = isinstance(widget, QLabel) or (
            isinstance(widget, QLineEdit) and widget.accessibleName() != "Password"
        )
        texts += [widget.toolTip(), widget.windowTitle(), widget.text() if is_shown else ""]
    assert "s3cret" not in " ".join([user.window.windowTitle(), *texts, *user.cards])


def forget_passwords():
    for name in [name for name in os.environ if name.startswith("STEPSCOPE_") and name.endswith("PASSWORD")]:
        del os.environ[name]


async def answer_in_review(user, text):
    await user.choose("View", "Review mode")
    await user.until(lambda: user.window.review.page, "a request")
    await user.press("Return")
    await user.type(text)
    await user.press("Ctrl+Return")
    await user.sees(user.window.review.toolbar.status.text, "Nothing waiting")
    await user.press("Ctrl+M")


async def test_it_follows_and_answers_a_run_that_lives_elsewhere_through_outages(user, postgres):
    url = postgres.new_store()
    await user.launch()
    async with manager_at(url) as manager:
        run = await ss.start(guess_human.build(), checkpoints=manager)
        await drain(run)
        await user.choose("File", "Open a PostgreSQL store")
        dialog = await user.sees_dialog("PostgreSQL")
        await user.type(url.replace("s3cret", "s3cret-wrong"), dialog.url)
        await user.press("Return")
        await user.until(lambda: "password authentication failed" in dialog.problem.text())
        check_no_password_shows(user)
        await user.type(PASSWORD, dialog.password)
        await user.press("Return")
        await user.sees(lambda: len(user.checkpoints), 2)

        postgres.stop()
        await user.sees_card("cannot be reached")
        await user.press("Shift+F10", "F10")
        check_no_password_shows(user)
        await asyncio.to_thread(postgres.start)
        await user.until(lambda: not any("cannot be reached" in card for card in user.cards))
        with postgres.frozen():
            await user.sees_card("does not reply")
        await user.until(lambda: not any("does not reply" in card for card in user.cards))

        await answer_in_review(user, "42")
        await drain(run)
        assert run.outputs == ["42 found in 1 tries!"]
        await user.sees(lambda: len(user.checkpoints), 3)
    check_no_password_shows(user)

    forget_passwords()
    await user.launch()
    (recent,) = user.session.settings.recent()
    await user.choose("File", "Open recent", recent)
    dialog = await user.sees_dialog("PostgreSQL")
    await user.type(PASSWORD)
    await user.press("Return")
    await user.sees(lambda: len(user.checkpoints), 3)


async def test_every_pane_bears_an_outage_and_recovers_from_it(user, postgres):
    url = postgres.new_store()
    async with manager_at(url) as manager:
        await start_and_close(manager, guess_human.build())
        await start_and_close(manager, chat(80))
    await user.launch(store=url)
    panes = [each for each in vars(user.debug).values() if isinstance(each, Pane)]
    postgres.stop()
    await user.sees_card("cannot be reached")
    for pane in panes:
        await user.show(pane)
        await user.press("Shift+F10")
    await user.select_step(1)
    await user.click_row((await user.show(user.debug.runs)).table, "Waiting")
    await user.show(user.debug.checkpoints)
    await user.select_step(20)  # a neighbour of step 1 could be made from what has been read already
    await user.show(user.debug.state)
    assert "cannot be reached" in user.debug.state.placeholder.text()
    await asyncio.to_thread(postgres.start)
    await user.until(lambda: not any("cannot be reached" in card for card in user.cards))
    for pane in panes:
        await user.show(pane)
        await user.until(lambda pane=pane: "cannot be reached" not in pane.placeholder.text(), pane.title)


async def test_a_local_checkpoint_goes_to_the_fleet_and_one_of_the_fleets_comes_back(user, fleet):
    await user.launch("example:guess-human")
    await user.press("F5")
    await user.answer("50")
    dialog = await user.sees_dialog("Request")
    dialog.reject()
    await user.choose("Run", "Continue on the fleet")
    dialog = await user.sees_dialog("Continue on the fleet")
    await user.type(fleet.address)
    await user.type(fleet.url, dialog.url)
    await user.press("Return")
    assert "No worker serves" in await user.sees_card("to the fleet at")
    sent = user.session.selection.segment.run
    assert {each.run for each in fleet.open_requests(None)} == {sent}
    await asyncio.to_thread(fleet.workers, "example:guess-human")
    await answer_in_review(user, "42")
    assert await fleet.comes_to(sent, "finished") == ["42 found in 2 tries!"]
    await user.sees_row(user.debug.checkpoints.table, "42 found")
    check_no_password_shows(user)

    await user.focus(user.window)
    await user.press("Shift+F10", "Ctrl+Shift+R")
    await user.sees_card("Rehydrated at step 3")
    await user.answer("42")
    await user.until(lambda: user.session.debugger.workflow.live.status == "finished")
    assert user.session.debugger.workflow.live.process == os.getpid()


async def test_a_run_that_the_window_starts_outlasts_it_and_can_be_stopped_from_it(user, fleet, tmp_path):
    flow = write_workflow(tmp_path, KEEPER)
    await asyncio.to_thread(fleet.workers, flow)
    await user.launch(flow, store=fleet.url)
    await user.choose("Run", "New run on the fleet")
    dialog = await user.sees_dialog("New run on the fleet")
    await user.type("nowhere")
    await user.press("Return")
    await user.until(lambda: "HOST:PORT" in dialog.problem.text())
    await user.type(fleet.address, dialog.address)
    await user.press("Return")
    await user.sees_dialog("Input for the fleet")
    await user.press("Ctrl+A")
    await user.type("ada")
    await user.press("Return")
    await user.sees(lambda: traced(tmp_path), ["ada"])
    run = user.session.selection.segment.run

    await user.launch(flow, store=fleet.url)
    assert (fleet.info(run).status, traced(tmp_path)) == ("running", ["ada"])
    await user.choose("Run", "Stop on the fleet")
    await user.click("Stop the run", await user.sees_dialog("Stop on the fleet"))
    await user.sees(lambda: traced(tmp_path), ["ada", "cancelled"])

    (tmp_path / "go").touch()
    await user.choose("Run", "Continue on the fleet")
    await user.sees_dialog("Continue on the fleet")
    await user.press("Return")
    assert await fleet.comes_to(run, "finished") == ["ada"]


async def test_an_address_that_was_left_out_is_asked_for(user):
    await user.launch("example:guess")
    await user.choose("Run", "New run on the fleet")
    dialog = await user.sees_dialog("fleet")
    await user.press("Return")
    await user.sees(dialog.problem.text, "Enter the address of the Temporal server, as HOST:PORT")
    await user.type("somewhere")
    await user.press("Return")
    await user.until(lambda: dialog.problem.text().startswith("Enter the store's address"))
    assert dialog.url.hasFocus()
