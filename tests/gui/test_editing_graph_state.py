"""Edit and fork, on a graph whose state declares more keys than it has."""


async def test_a_declared_key_that_is_not_written_yet_is_offered_and_set(user):
    await user.launch("example:langgraph-trip")
    await user.sees_status("Ready")
    await user.click_item(user.node("compare"))
    await user.press("F9", "F5")
    await user.sees_card("Stopped before compare")
    await user.press("Ctrl+E")
    dialog = await user.sees_dialog("Edit and fork")
    dialog.path.setCurrentIndex(dialog.path.findText("shared.choice"))
    assert (dialog.path.currentText(), dialog.editor.exact_text()) == ("shared.choice", "")
    await user.type("Faro", into=dialog.editor)
    await user.click("Fork in place", dialog)
    await user.sees_card("Restored in place at step 2")
    await user.sees_row(user.debug.state.tree, "Faro")
