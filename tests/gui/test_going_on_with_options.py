"""Going on from a checkpoint that lacks a secret or a context, in the window."""

from tests.gui.test_threads import KEY, say_next, start_desk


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
