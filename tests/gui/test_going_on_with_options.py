"""Going on from a checkpoint that lacks a secret or a context, in the window."""

import runpy

import pytest

from stepscope.adapters.targets import parse_target
from tests.gui.test_threads import DESK, KEY, say_next, start_desk

sqlite = pytest.importorskip("langgraph.checkpoint.sqlite")


async def fill_context(user, dialog, **context):
    for key, text in context.items():
        await user.type(text, into=dialog.options[0].form.field.fields[key])


async def test_a_thread_goes_on_with_its_own_secret_after_another_was_typed(user, tmp_path):
    await start_desk(user, tmp_path, api_key=KEY)
    await user.press("Ctrl+F5")
    dialog = await user.sees_dialog("New run")
    await fill_context(user, dialog, tenant="other", api_key="short")
    await user.click("Run", dialog)
    await user.sees_row(user.debug.checkpoints.table, "other/5: one")

    await user.show(user.debug.runs)
    await user.click_row(user.debug.runs.table, "Run 1")
    await user.show(user.debug.checkpoints)
    await say_next(user, "two", 3)
    assert f"acme/{len(KEY)}: one two" in user.checkpoints[-1]


@pytest.mark.parametrize("key", ["F5", "Ctrl+Shift+G"])
async def test_a_secret_that_was_not_stored_is_asked_for_when_a_run_goes_on(user, tmp_path, key):
    await start_desk(user, tmp_path, api_key=KEY)
    await user.select_step(0)
    await user.click("Restore in place")
    await user.sees_status("Paused at step 0")
    await user.launch(str(tmp_path / "desk.py"))
    await user.sees_status("Paused at step 0")

    await user.press(key)
    await user.click("Cancel", await user.sees_dialog("Go on"))
    await user.press(key)
    dialog = await user.sees_dialog("Go on")
    await user.click("Go on", dialog)
    await user.until(lambda: "context.api_key was not stored" in dialog.problem.text())
    await fill_context(user, dialog, api_key="short")
    await user.click("Go on", dialog)
    await user.sees_row(user.debug.checkpoints.table, "acme/5: one")


async def test_a_viewed_thread_is_given_the_context_that_its_graph_requires(user, tmp_path):
    (tmp_path / "desk.py").write_text(DESK)
    desk = runpy.run_path(str(tmp_path / "desk.py"))
    with sqlite.SqliteSaver.from_conn_string(str(tmp_path / "service.sqlite")) as saver:
        graph = desk["graph"].builder.compile(saver)
        graph.invoke({"messages": ["one"]}, {"configurable": {"thread_id": "1"}}, context={"tenant": "acme"})
    await user.launch(tmp_path / "service.sqlite")
    await user.session.debugger.workflow.load(parse_target(str(tmp_path / "desk.py")))

    await user.select_step(0)
    await user.press("Ctrl+Shift+G")
    dialog = await user.sees_dialog("Go on")
    await fill_context(user, dialog, tenant="other")
    await user.click("Go on", dialog)
    await user.sees_row(user.debug.checkpoints.table, "other/0: one")

    await user.select_step(0)
    await user.press("Ctrl+R")  # which would drop the context
    await user.sees_card("Rehydrate the checkpoint instead")


async def test_an_earlier_turn_does_not_go_on_with_a_later_turns_secret(user, tmp_path):
    await start_desk(user, tmp_path, api_key=KEY)
    await user.press("Ctrl+T")
    dialog = await user.sees_dialog("Next turn")
    dialog.form.set_value({"messages": ["two"]})
    await fill_context(user, dialog, tenant="other", api_key="short")
    await user.click("Run", dialog)
    await user.sees_status("Finished at step 3")

    await user.select_step(0)
    await user.press("Ctrl+R")
    await user.sees_card("Rehydrate the checkpoint instead")
    await user.press("Ctrl+Shift+G")
    await user.sees_status("Finished at step 1")
    await user.sees(lambda: user.checkpoints[-1], f"1 reply acme/{len(KEY)}: one")


async def test_a_required_field_that_the_context_has_gained_is_asked_for(user, tmp_path):
    await start_desk(user, tmp_path)
    (tmp_path / "desk.py").write_text(DESK.replace("tenant: str", "tenant: str\n    region: str"))
    await user.select_step(0)
    await user.press("Ctrl+Shift+G")
    dialog = await user.sees_dialog("Go on")
    dialog.options[0].form.set_value({"tenant": "other", "region": "eu"})
    await user.click("Go on", dialog)
    await user.sees_row(user.debug.checkpoints.table, "other/0: one")
