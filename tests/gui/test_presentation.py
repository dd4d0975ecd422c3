"""Themes, small screens, the keyboard, and values that are awkward to show."""

import shutil
from pathlib import Path

import pytest
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QAction, QFontMetrics, QImage, QPainter, QTextDocument
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QMenu

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import draw_struck_text, draw_text
from stepscope_resources.home import user_folder
from tests.gui.user import rows, texts
from tests.gui.workflows import alone, asking

MARKUP = "<b>bold</b> & <img src=x>"


def all_panes(user):
    return (*user.debug.left.panes, *user.debug.right.panes, *user.debug.bottom.panes)


def contrast(a, b):
    def luminance(colour):
        parts = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in colour.getRgbF()[:3]]
        return 0.2126 * parts[0] + 0.7152 * parts[1] + 0.0722 * parts[2]

    darker, lighter = sorted((luminance(a), luminance(b)))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("name", ["Dark", "Light"])
async def test_a_theme_is_used_at_once_is_remembered_and_can_be_read(user, name):
    await user.launch("example:guess")
    await user.choose("View", f"{name} theme")
    for _ in range(2):
        canvas = user.debug.graph_pane.graph.grab().toImage()
        assert (canvas.pixelColor(3, 3).lightness() > 128) == (name == "Light")
        await user.launch("example:guess")

    for text in ("text", "dim", "failed", *theme.SERIES):
        for ground in ("panel", "background", "node"):
            assert contrast(theme.colour(text), theme.colour(ground)) >= 4.5, (text, ground)


@pytest.mark.parametrize("mono", [False, True])
def test_chinese_text_stands_on_the_baseline_of_its_label(qapp, mono):
    def letter_in(text):
        picture = QImage(200, 40, QImage.Format.Format_RGB32)
        picture.fill(theme.colour("panel"))
        with QPainter(picture) as painter:
            draw_text(painter, QRectF(picture.rect()), text, "text", theme.font(mono=mono))
        return picture.copy(0, 0, 12, 40)

    theme.apply(qapp, "dark")
    assert letter_in("H    王芳") == letter_in("H") != letter_in(" ")


async def test_the_splitter_goes_from_all_graph_to_all_reading_and_each_kind_of_pane_keeps_its_height(user):
    def drag_to(height):
        user.debug.resizeDocks([user.debug.docks[2]], [height], Qt.Orientation.Vertical)

    await user.launch("example:guess")
    debug = user.debug
    usual = debug.bottom.height()
    assert debug.graph_pane.graph.height() > 1.5 * usual
    await user.show(debug.code)
    drag_to(9000)
    await user.until(lambda: debug.graph_pane.height() < 60, "only the banner being left of the graph")
    await user.show(debug.log)
    await user.sees(debug.bottom.height, usual)
    drag_to(1)
    await user.sees(debug.bottom.height, debug.bottom.tabBar().height())
    await user.show(debug.log)
    await user.sees(debug.bottom.height, usual)

    await user.launch("example:guess")
    await user.show(user.debug.code)
    await user.until(lambda: user.debug.graph_pane.height() < 60, "the code having all the height again")


async def test_the_layout_is_remembered(user):
    await user.launch("example:guess")
    user.debug.resizeDocks([user.debug.docks[0]], [420], Qt.Orientation.Horizontal)
    await user.show(user.debug.log)
    await user.choose("View", "Show", "Inspector")

    await user.launch("example:guess")
    assert user.debug.docks[0].width() == pytest.approx(420, abs=2)
    assert user.debug.log.isVisible() and not user.debug.state.isVisible()


async def test_a_layout_that_an_earlier_release_saved_is_restored(user):
    shutil.copy(Path(__file__).with_name("released_settings.ini"), user_folder() / "settings.ini")
    await user.launch("example:guess", size=None)
    debug = user.debug
    history, inspector, bottom = debug.docks
    assert (user.window.width(), theme.name(), history.isVisible()) == (1440, "light", False)
    assert [tabs.currentWidget().title for tabs in (debug.left, debug.right, debug.bottom)] == [
        "Runs",
        "Messages",
        "Diff",
    ]
    assert [inspector.width(), bottom.height(), *debug.inspector.sizes()] == pytest.approx([292, 330, 252, 554], abs=12)
    await user.choose("View", "Show", "History")
    await user.sees(history.width, 420)


async def test_every_menu_fits_a_projector_in_one_column(user):
    await user.launch("example:guess")
    await user.choose("Learn", "Presentation mode")
    try:
        for menu in user.window.findChildren(QMenu):
            assert sum(menu.actionGeometry(each).height() for each in menu.actions()) < 700, menu.title()
    finally:
        await user.choose("Learn", "Presentation mode")


async def test_an_old_value_is_struck_out(user):
    await user.launch("example:guess")
    image = QImage(200, 30, QImage.Format.Format_RGB32)
    image.fill(theme.colour("panel"))
    with QPainter(image) as painter:
        draw_struck_text(painter, QRectF(image.rect()), ".     .", theme.font(mono=True))
    assert [image.pixelColor(x, 15).name() for x in (100, 180)] == [theme.colour(r).name() for r in ("panel", "dim")]


async def test_everything_fits_on_a_small_screen(user):
    await user.launch("example:order-review", size=(1280, 690))
    await user.press("F5")
    await user.sees_dialog("Request")
    await user.press("Escape")
    await user.select_step(3)
    for pane in all_panes(user):
        await user.show(pane)
        assert (user.window.width(), user.window.height()) == (1280, 690)
        for button in user.window.findChildren(QAbstractButton):
            if button.isVisible() and button.text():
                assert button.width() >= button.sizeHint().width() - 2, button.text()
    assert user.debug.toolbar.status.isVisible()


async def test_empty_panes_say_what_to_do(user):
    await user.launch("example:guess")
    for pane in (user.debug.why, *all_panes(user)):
        await user.show(pane)
        if pane not in (user.debug.code, user.debug.breakpoints):
            assert pane.placeholder.isVisible() and len(pane.placeholder.text()) > 20, pane.title
    assert "press F9" in rows(user.debug.breakpoints.table)[0]


async def test_every_pane_has_a_key_and_no_key_has_two_meanings(user):
    await user.launch("example:guess")
    await user.press("F5")
    await user.sees_status("Finished at step 14")
    actions = [each for each in user.window.findChildren(QAction) if each.isEnabled() and each.isVisible()]
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert len(keys) == len(set(keys))

    for pane in all_panes(user):
        (key,) = [each.shortcut().toString() for each in actions if each.text() == pane.title and each.shortcut()]
        await user.press(key)
        assert pane.isVisible(), pane.title


async def test_a_session_by_keyboard_alone(user):
    await user.launch()
    await user.press("Return")
    await user.sees_status("Ready")
    await user.press("Ctrl+G", "Down", "Down", "Down", "F9", "F5")
    await user.sees_card("Stopped before judge")
    await user.press("F9", "F5")
    await user.sees_status("Finished at step 14")
    await user.press("Ctrl+1", "Home", *["Down"] * 6, "Escape", "Ctrl+4", "Home", "Down")
    await user.sees(user.debug.why.heading.text, "Who changed judge.tries?")
    await user.press("Ctrl+E")
    await user.sees_editor()
    await user.type("30")
    await user.press("Return")
    await user.sees_status("Paused at step 6")
    await user.press("F5")

    await user.sees(lambda: user.checkpoints[-1], "14 judge 42 found in 34 tries!")


async def test_users_text_is_never_taken_for_markup(user, tmp_path):
    file = asking(tmp_path, "str")
    file.write_text(file.read_text().replace("What shall it be?", MARKUP).replace('"ask"', '"<i>ask"'))
    await user.launch(file)
    await user.press("F5")
    dialog = await user.sees_dialog("Request")
    assert texts(dialog.view) == [MARKUP]
    labels = [each for each in QApplication.allWidgets() if isinstance(each, QLabel) and "<" in each.text()]
    assert len(labels) >= 2 and all(each.textFormat() == Qt.TextFormat.PlainText for each in labels)

    model = user.debug.checkpoints.table.rows
    for tooltip in (model.data(model.index(0, 0), Qt.ItemDataRole.ToolTipRole), user.node("<i>ask").toolTip()):
        shown = QTextDocument()
        shown.setHtml(tooltip)
        assert MARKUP in shown.toPlainText() or "<i>ask" in shown.toPlainText()


async def test_chinese_and_emoji_are_shown_with_real_glyphs(user, tmp_path, screen):
    await user.launch(alone(tmp_path, "ctx.state['名前'] = '你好 🎉'"))
    await user.press("F5")
    await user.sees_row(user.debug.state.tree, "名前 '你好 🎉' (new)")
    if screen:
        assert all(QFontMetrics(theme.font(mono=True)).inFontUcs4(ord(each)) for each in "名你🎉")


async def test_ten_megabyte_values_are_only_looked_at_in_part(user, tmp_path):
    body = """
        ctx.state["text"] = "x" * 10_000_000 + str(n)
        ctx.state["items"] = [f"item {i:090}" for i in range(100_000 + n)]
        ctx.send(n + 1) if n == 0 else ctx.output("y" * 10_000_000)
    """
    await user.launch(alone(tmp_path, body, loop=True))
    await user.press("F5")
    await user.sees_status("Finished at step 2")
    tree = user.debug.state.tree
    await user.click_row(tree, "items 100,000 → 100,001 items")
    assert "Show more…" in rows(tree) and len(rows(tree)) < 200
    await user.choose_on_row(tree, "text", "Show in full")
    assert 1000 < len(user.debug.value.viewer.page.editor.toPlainText()) < 200_000

    for pane in all_panes(user):
        await user.show(pane)
        assert pane.grab().width() > 0
    for table in (tree, user.debug.checkpoints.table, user.debug.diff.table, user.debug.log.table):
        assert 0 < max(map(len, rows(table))) < 1000
