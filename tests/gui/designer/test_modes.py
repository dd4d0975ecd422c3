"""Going between Design mode and Debug mode."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton

from stepscope.adapters.targets import example_files
from tests.gui.designer.author import CHAIN, written


async def paused_after_one_step(author, folder):
    await author.launch(written(folder))
    await author.click("Debug")
    await author.sees_status("Ready")
    await author.press("F10")
    await author.sees_status("Paused at step 1")
    await author.click("Design")


async def test_a_paused_run_is_rehydrated_onto_the_changed_design(author, tmp_path):
    await paused_after_one_step(author, tmp_path)
    await author.pick("second")
    await author.rename("scale")
    await author.fill("value", "message * 10")
    await author.click("Rehydrate onto this design")

    card = await author.sees_card("Rehydrated at step 1")
    assert "the setting value of scale changed" in card and "second" in card
    await author.press("F5")
    await author.sees_output(210)


async def test_the_keys_of_debug_mode_do_nothing_while_designing(author, tmp_path):
    await paused_after_one_step(author, tmp_path)
    await author.press("F10", "F9", "Shift+F5", "Ctrl+R", "Ctrl+E", "Ctrl+B")
    actions = [each for each in author.window.findChildren(QAction) if each.isEnabled()]
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert len(keys) == len(set(keys)) and not author.dialogs

    await author.press("Ctrl+M")
    await author.sees_status("Paused at step 1")
    assert len(author.checkpoints) == 2 and not author.session.debugger.breakpoints.enabled
    await author.press("Ctrl+Z", "F10")
    await author.sees_status("Paused at step 2")


async def test_debug_mode_says_why_a_design_cannot_be_loaded(author, tmp_path):
    await author.launch(written(tmp_path, CHAIN.replace("to: done", "to: dome")))
    await author.click("Debug")
    assert "Did you mean done?" in await author.sees_card("chain.yaml cannot be loaded")

    await author.click("Design")
    await author.click_row(author.design.problems.table, "dome")
    await author.press("Return", "End", "Left", "Left", "Backspace")
    await author.type("n")
    await author.click("Debug")
    await author.sees_status("Ready")


async def test_a_design_without_an_input_asks_for_one(author, tmp_path):
    await author.launch(written(tmp_path, CHAIN.replace("input: 20\n", "")))
    await author.press("F5")
    await author.sees_dialog()
    await author.type("4")
    await author.press("Return")
    await author.sees_output(10)


async def test_a_python_workflow_is_read_only_and_says_so(author):
    await author.launch("example:guess")
    await author.click("Design")
    await author.sees_card("is written in Python, so it is read-only here")
    before = author.middle_of("guess")
    await author.drag(before, author.middle_of("judge"))
    await author.press("Delete", "F2")
    await author.drop("Delay", 100, 100)
    assert list(author.nodes) == ["guess", "judge"] and author.middle_of("guess") == before
    assert "Guesser" in author.remarks

    await author.press("F5")
    await author.sees_status("Finished at step 14")


async def test_design_mode_fits_a_small_screen_in_both_themes(author, tmp_path):
    await author.launch(written(tmp_path, example_files()["guess-designed"].read_text()), size=(1280, 690))
    for name in ("Light", "Dark"):
        await author.choose("View", f"{name} theme")
        assert (author.canvas.grab().toImage().pixelColor(3, 3).lightness() > 128) == (name == "Light")
    for id in list(author.nodes):
        await author.pick(id)
        properties = author.design.properties
        assert author.selected == {id} and properties.sheet.width() <= properties.viewport().width()
        assert (author.window.width(), author.window.height()) == (1280, 690)
        for button in author.window.findChildren(QAbstractButton):
            assert not (button.isVisible() and button.text()) or button.width() >= button.sizeHint().width() - 2


async def test_the_switch_holds_still_between_the_modes(author, tmp_path):
    await author.launch(written(tmp_path))
    height = author.design.toolbar.height()
    await author.click("Debug")
    await author.sees_status("Ready")
    assert author.debug.toolbar.height() == height
