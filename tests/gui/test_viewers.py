"""Values in their viewers: in the Value tab, which follows history, and in a dialog."""

import base64
import struct
import zlib

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication, QTextCursor, QTextDocument
from PySide6.QtTest import QTest

from stepscope_gui.viewers.text_pages import MarkdownPage
from stepscope_gui.widgets.markdown import LONGEST_MARKDOWN, insert_markdown
from tests.gui.realistic.flows.invoices import bar_chart
from tests.gui.workflows import alone
from tests.workflow_files import write_workflow

REPORT = """\
# Sales 🎉

销量**上升**。<img src="cat.png"> <b>raw</b> ![a cat](cat.png) [shop](https://shop.invalid/a)

> quoted

| city | total |
|---|--:|
| Rome | 12 |

3. three
"""


def cells(grid):
    model = grid.model()
    columns = range(model.columnCount())
    return [[model.index(row, column).data() for column in columns] for row in range(model.rowCount())]


def marked(editor):
    return [each.cursor.selectedText() for each in editor.extraSelections()]


async def open_value(user, row):
    await user.click_row(user.debug.state.tree, row)
    await user.press("Return")
    return user.debug.value.viewer.page


def test_markdown_becomes_text_and_formats_with_nothing_to_load_or_follow(qapp):
    document = QTextDocument()
    cell = QTextCursor(document).insertTable(1, 1).cellAt(0, 0)
    assert insert_markdown(cell.firstCursorPosition(), REPORT)
    shown = document.toPlainText()
    assert '销量上升。<img src="cat.png"> <b>raw</b> [picture: a cat] (cat.png) shop (https://shop.invalid/a)' in shown
    assert not any(mark in shown for mark in "#|*") and "three" in shown
    assert document.find("上升").charFormat().font().bold()
    for each in document.allFormats():
        assert not each.isImageFormat() and not each.toCharFormat().isAnchor()


def test_the_stars_of_a_sum_are_not_emphasis(qapp):
    document = QTextDocument()
    insert_markdown(QTextCursor(document), "2*3*4 and (a+b)**2 + c**2 are **2*12**, *so*")
    assert document.toPlainText() == "2*3*4 and (a+b)**2 + c**2 are 2*12, so"


def test_markdown_that_is_too_long_or_too_deep_is_shown_whole_as_text(qapp):
    for text in ("**a** " * (LONGEST_MARKDOWN // 6 + 1), "- " * 40 + "deep", "*" * 500 + "a" + "*" * 500):
        document = QTextDocument()
        assert not insert_markdown(QTextCursor(document), text)
        assert document.toPlainText() == text


async def test_a_table_follows_history_sorts_filters_and_marks_what_changed(user, tmp_path):
    body = """
        rows = [{"id": i, "customer": {"name": name}, "cny": 5.0 - i} for i, name in enumerate(("Ada", "王芳", "Cy"))]
        if n:
            rows[1]["cny"] = 0.0
            rows.append({"id": 3, "customer": {"name": "Adam"}, "cny": None})
        ctx.state["rows"] = rows
        ctx.send(n + 1) if n == 0 else ctx.output("done")
    """
    await user.launch(alone(tmp_path, body, loop=True))
    await user.press("F5")
    await user.sees_status("Finished at step 2")
    tabs = user.debug.bottom
    viewer = user.debug.value.viewer
    await user.show(user.debug.log)
    assert not tabs.isTabVisible(tabs.indexOf(user.debug.value))
    page = await open_value(user, "rows")
    grid = page.grid
    await user.sees(page.status.text, "4 rows · 1 cell changed, 1 row added")
    assert cells(grid)[1] == ["1", "王芳", "4.0 → 0.0"]
    assert "was 4.0" in grid.model().index(1, 2).data(Qt.ItemDataRole.ToolTipRole)
    assert grid.model().headerData(3, Qt.Orientation.Vertical) == "+ 3"

    def ids():
        return "".join(row[0] for row in cells(grid))

    header = grid.horizontalHeader()
    QTest.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(header.sectionPosition(2) + 20, 8))
    await user.sees(ids, "1203")
    await user.press("Ctrl+F")
    await user.type("ada")
    await user.sees(viewer.find_bar.count.text, "1 of 2")
    await user.press("Return")
    assert (viewer.find_bar.count.text(), grid.currentIndex().data()) == ("2 of 2", "Adam")
    await user.press("Shift+Return", "Escape", "Ctrl+C")
    assert QGuiApplication.clipboard().text() == "Ada" and not viewer.find_bar.isVisible()
    await user.press("Ctrl+A", "Ctrl+C")
    await user.until(lambda: QGuiApplication.clipboard().text().startswith("1\t王芳\t0.0\n2\tCy"))
    await user.click("Only changes", page)
    await user.sees(ids, "13")
    await user.click("Only changes", page)
    await user.type("cnyy > 3", into=page.filter)
    await user.until(lambda: "Did you mean cny" in page.status.text())
    await user.type("cny > 3", into=page.filter)
    await user.sees(ids, "0")

    await user.select_step(1)
    await user.sees(ids, "10")
    spot = grid.visualRect(grid.model().index(0, 2)).center()
    await user.choose_at(grid.viewport(), spot, "Add to Watch")
    await user.sees_row(user.debug.watch.tree, "work.rows[1].cny")
    await user.choose_at(grid.viewport(), spot, "Why")
    await user.until(lambda: "work.rows[1].cny" in user.debug.why.heading.text())
    await user.select_step(0)
    await user.sees(viewer.remark.text, "Step 0 has no work.rows.")
    await user.click("Close the value")
    assert tabs.currentWidget() is user.debug.log and not tabs.isTabVisible(tabs.indexOf(user.debug.value))


def with_size(png, width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


async def test_texts_pictures_and_trees_are_shown_and_searched_without_the_code(user, tmp_path):
    png = bar_chart([100] * 30)
    body = f"""
        import base64, numpy
        ctx.state["report"] = {REPORT!r}
        ctx.state["long"] = "🎉" + "x" * 250_000 + "🎉 Needle"
        ctx.state["reply"] = '{{"order": {{"items": [1, "teapot"]}}}}'
        ctx.state["block"] = {{"image_url": {{"url": "data:image/png;base64," + base64.b64encode({png!r}).decode()}}}}
        ctx.state["vast"] = {with_size(png, 30_000, 30_000)!r}
        ctx.state["batch"] = {{"grid": numpy.eye(2)}}
    """
    store = tmp_path / "runs.db"
    await user.launch(alone(tmp_path, body), store=store)
    await user.press("F5")
    await user.sees_status("Finished at step 1")
    await user.launch(store)
    viewer = user.debug.value.viewer

    async def find(text, count):
        await user.press("Ctrl+F")
        await user.type(text)
        await user.sees(viewer.find_bar.count.text, count)

    page = await open_value(user, "report")
    await find("rome", "1 of 1")
    assert marked(page.editor) == ["Rome"] and "**" not in page.editor.toPlainText()
    await user.click("Raw", viewer)
    await user.sees(viewer.page.editor.toPlainText, REPORT)
    await user.sees(lambda: marked(viewer.page.editor), ["Rome"])

    page = await open_value(user, "long")
    await find("needle", "1 of 1")
    assert (marked(page.editor), page.place.text()) == (["Needle"], "Characters 200,001 to 250,009 of 250,009")

    page = await open_value(user, "reply")
    await find("tea", "1 of 1")
    assert page.tree.subject.value == "teapot"
    await user.press("Escape", "Return")
    dialog = await user.sees_dialog()
    await user.sees(dialog.viewer.page.editor.toPlainText, "teapot")
    await user.press("Escape")

    page = await open_value(user, "block")
    assert (page.about.text(), page.picture.image.pixelColor(5, 50).name()) == ("PNG, 30 × 100", "#464646")
    page = await open_value(user, "vast")
    assert "30,000 × 30,000 pixels, and the limit is 50,000,000" in page.problem.text()

    page = await open_value(user, "batch")
    await user.choose_on_row(page.tree, 1, "Show in full")
    await user.sees(lambda: cells(viewer.page.grid), [["1.0", "0.0"], ["0.0", "1.0"]])
    await user.click("Back to the whole")
    assert viewer.name.text() == "work.batch"


LANGGRAPH = """
from langchain_core.messages import HumanMessage
from langgraph.graph import START, MessagesState, StateGraph

def look(state):
    return {"messages": [HumanMessage([{"type": "image_url", "image_url": {"url": URL}}])]}

graph = StateGraph(MessagesState).add_node(look).add_edge(START, "look").compile()
"""
AGENT_FRAMEWORK = """
from agent_framework import Content, Message, WorkflowBuilder, WorkflowContext, executor

@executor
async def look(given: dict, ctx: WorkflowContext) -> None:
    ctx.set_state("messages", [Message("user", [Content.from_uri(URL, media_type="image/png")])])

workflow = WorkflowBuilder(start_executor=look).build()
"""


@pytest.mark.parametrize("code", [LANGGRAPH, AGENT_FRAMEWORK], ids=["langgraph", "agent_framework"])
async def test_the_picture_in_a_frameworks_message_is_shown(user, tmp_path, code):
    url = f"data:image/png;base64,{base64.b64encode(bar_chart([100] * 30)).decode()}"
    (tmp_path / "looking.py").write_text(f"URL = {url!r}\n{code}")
    await user.launch(tmp_path / "looking.py", input='{"messages": []}')
    await user.press("F5")
    await user.until(lambda: user.debug.toolbar.status.text().startswith("Finished"))
    await open_value(user, "messages")
    viewer = user.debug.value.viewer
    await user.click("Picture", viewer)
    assert viewer.page.about.text() == "PNG, 30 × 100"


async def test_a_cell_of_a_data_frame_is_edited_in_its_table(user, tmp_path):
    body = """
        import pandas
        ctx.state["sales"] = pandas.DataFrame({"euros": [5.0, 6.0 + n]})
        if not n:
            ctx.send(1)
    """
    await user.launch(alone(tmp_path, body, loop=True))
    await user.press("F5")
    await user.sees_status("Finished at step 2")
    await user.sees_row(user.debug.state.tree, "sales 2 rows × 1 column (changed)")
    await user.show(user.debug.diff)
    await user.sees_row(user.debug.diff.table, "work.sales.euros[1] − 6.0 + 7.0")
    page = await open_value(user, "sales")
    await user.sees_row(user.debug.why.table, "changed euros")
    await user.focus(page.grid)
    page.grid.setCurrentIndex(page.grid.model().index(0, 0))
    await user.press("F2")
    await user.sees_editor()
    await user.type("8")
    await user.press("Return")
    await user.until(lambda: "edit work.sales.euros[0] 5.0 → 8.0" in user.checkpoints[-1])


REVIEW = """
@ss.executor
async def write(_: int, ctx: ss.Context[dict]):
    ctx.send({"text": "# Reply\\n\\nIt is **done**."})

port = ss.RequestPort("ask", request=dict, response=bool)
workflow = ss.WorkflowBuilder(write, default_input=0).add_edge(write, port).build()
"""


async def test_a_requests_long_text_opens_in_its_viewer(user, tmp_path):
    await user.launch(write_workflow(tmp_path, REVIEW))
    await user.press("F5")
    await user.click("Open Text in its viewer", await user.sees_dialog("Request"))
    dialog = await user.sees_dialog("Text")
    assert isinstance(dialog.viewer.page, MarkdownPage)
