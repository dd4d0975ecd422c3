"""Saving, closing, crashes, changes on disk, and exports."""

from xml.etree import ElementTree

from PySide6.QtGui import QImage

import stepscope as ss
from stepscope.adapters.targets import example_files
from stepscope.design.editing.storage import unsaved_designs
from tests.gui.designer.author import CHAIN, written

EDITED = CHAIN.replace("message * 2", '"message * 3"')
THEIRS = CHAIN.replace("done", "end")


async def edited(author, folder):
    file = written(folder)
    await author.launch(file)
    await author.pick("second")
    await author.fill("value", "message * 3")
    return file


async def test_closing_and_opening_something_else_ask_first(author, tmp_path):
    file = await edited(author, tmp_path)
    for leave in (lambda: author.press("Ctrl+Q"), lambda: author.choose("File", "Open example", "guess")):
        await leave()
        await author.reply("Save the design?", "Cancel")
        assert author.design.isVisible() and (author.text, file.read_text()) == (EDITED, CHAIN)

    await author.press("Ctrl+W")
    await author.reply("Save the design?", "Discard")
    assert author.window.start_page.isVisible() and file.read_text() == CHAIN and not unsaved_designs()

    await edited(author, tmp_path)
    await author.press("Ctrl+Q")
    await author.reply("Save the design?", "Save")
    await author.until(author.window.closed.is_set)
    assert file.read_text() == EDITED and not unsaved_designs()


async def test_unsaved_work_is_offered_again_after_the_window_is_gone(author, tmp_path):
    file = await edited(author, tmp_path)
    await author.launch(file)
    await author.sees_card("unsaved work from the last time")
    assert (author.text, author.design.toolbar.status.text()) == (CHAIN, "Recover or discard")
    await author.click("Recover")
    assert (author.text, file.read_text()) == (EDITED, CHAIN)

    await author.launch(file)
    await author.click("Discard")
    await author.press("Ctrl+N")
    await author.drop("Output", 200, 200)
    await author.launch()
    assert author.button("Recover chain.yaml") is None
    await author.click("Recover untitled.yaml")
    assert list(author.nodes) == ["output"]


async def test_a_change_on_disk_is_followed_or_else_never_overwritten_silently(author, tmp_path):
    file = await edited(author, tmp_path)
    file.write_text(THEIRS)
    await author.sees_card("changed by another program, and you have changes too")
    for key in ("Ctrl+S", "F5"):
        await author.press(key)
        await author.reply("Changed on disk", "Cancel")
    assert file.read_text() == THEIRS and author.design.isVisible()

    await author.click("Reload")
    assert "end" in author.nodes
    await author.press("Ctrl+Z", "Ctrl+S")
    assert file.read_text() == EDITED
    file.write_text(THEIRS)
    await author.sees_card("was reloaded")
    assert "end" in author.nodes
    file.unlink()
    await author.click("Save it again")
    assert file.read_text() == THEIRS


async def test_a_file_is_edited_and_run_in_its_own_encoding(author, tmp_path):
    file = tmp_path / "é 名.yaml"
    text = CHAIN.replace("second", "no").replace("\n", "\r\n")
    file.write_bytes(text.encode("utf-16"))
    await author.launch(file)
    await author.pick("no")
    await author.press("Ctrl+Right", "F5")

    await author.sees_output(42)
    assert file.read_bytes() == text.replace("[0, 144]", "[12, 144]").encode("utf-16")


async def test_an_example_is_saved_as_a_copy(author, tmp_path):
    original = example_files()["guess-designed"].read_bytes()
    await author.launch("example:guess-designed")
    await author.click("Design")
    await author.pick("hint")
    await author.rename("advice")
    await author.click("Debug")
    await author.name_file("Save the design", tmp_path / "mine.yaml")
    await author.sees_status("Ready")

    assert author.node("advice") and example_files()["guess-designed"].read_bytes() == original
    assert ss.load_design(tmp_path / "mine.yaml").name == "guess-designed"


async def test_exports_hold_the_graph_and_keep_text_as_text(author, tmp_path):
    await author.launch(written(tmp_path, CHAIN.replace("second", '"<b>&é"')))
    for format, name in (("Python", "made.py"), ("SVG", "made.svg"), ("PNG", "made.png"), ("Mermaid", "made.mmd")):
        await author.choose("File", "Export the design", format)
        await author.name_file(f"Export {format}", tmp_path / name)
        await author.sees_card(f"Exported to {tmp_path / name}")

    svg = ElementTree.parse(tmp_path / "made.svg")
    assert {"first", "<b>&é", "message * 2", "done"} <= {each.text for each in svg.findall(".//{*}text")}
    picture = QImage(str(tmp_path / "made.png"))
    assert picture.height() > 700 and len({picture.pixel(x, 200) for x in range(picture.width())}) > 2
    assert '"#60;b#62;#38;é"' in (tmp_path / "made.mmd").read_text(encoding="utf-8")
    await author.launch(tmp_path / "made.py")
    await author.press("F5")
    await author.sees_output(42)
