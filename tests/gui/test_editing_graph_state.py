"""Edit and fork, on a graph whose state declares more keys than it has."""


async def test_a_declared_key_that_is_not_written_yet_is_offered_and_set(user):
    await user.launch("example:langgraph-trip")
    await user.sees_status("Ready")
    await user.click_item(user.node("compare"))
    await user.press("F9", "F5")
    await user.sees_card("Stopped before compare")
    await user.press("Ctrl+E")
    await user.click_row(user.debug.state.tree, "choice not written yet")
    editor = await user.sees_editor()
    assert (str(editor.path), editor.field.box.exact_text()) == ("shared.choice", "")
    await user.type("Faro")
    await user.click("Fork in place", editor)
    await user.sees_card("Restored in place at step 2")
    await user.sees_row(user.debug.state.tree, "Faro")
