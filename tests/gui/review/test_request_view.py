"""What a request asks, as Review mode shows it."""

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QApplication, QScrollArea

from stepscope_gui.review.request_view import RequestView
from stepscope_gui.widgets import theme
from tests.gui.user import texts
from tests.gui.workflows import write

REFUND = """
    CHAT = [{"role": "user", "content": "I paid twice."}, {"role": "assistant", "content": "**Sorry!**"}]
    REQUEST = {
        "subject": "Refund #300",
        "customer": "<b>Bo</b>",
        "messages": CHAT,
        "reply": "# Dear Bo\\n\\n" + "We have **checked** it.\\n\\n" * 260 + "Goodbye",
        "charges": [{"id": number} for number in range(50)],
    }

    def build():
        ask = ss.RequestPort("ask", request=dict, response=bool)
        return ss.WorkflowBuilder(ask, default_input=REQUEST).build()
"""


async def test_a_request_is_read_from_its_facts_to_its_whole_data(user, tmp_path):
    await user.launch(write(tmp_path, REFUND))
    await user.press("F5")
    dialog = await user.sees_dialog()
    dialog.reject()
    user.session.review_asked.emit(dialog.request.id)
    view = await user.until(
        lambda: next(filter(RequestView.isVisible, user.window.review.findChildren(RequestView)), None)
    )
    facts, reply, charges = texts(view)
    assert (facts, charges) == ("Customer <b>Bo</b>", "ID 0 1 2 3 4 5 6 7 8 9")
    assert reply.startswith("Dear Bo We have checked it.") and "Goodbye" not in reply

    await user.focus(await user.until(lambda: user.button("▸ The conversation so far, 2 messages", view)))
    await user.press("Return", "Tab")
    assert texts(view)[1] == "User I paid twice. assistant Sorry!"
    while not getattr(QApplication.focusWidget(), "text", str)().startswith("Show all"):
        await user.press("Tab")
        assert view.isAncestorOf(QApplication.focusWidget())
    await user.press("Return")
    text = QApplication.focusWidget()
    assert text.toPlainText().endswith("Goodbye")
    await user.sees(text.verticalScrollBar().maximum, 0)
    page = next(each for each in user.window.findChildren(QScrollArea) if each.isAncestorOf(view)).verticalScrollBar()
    before = page.value()
    await user.press("PgDown")
    assert page.value() > before

    await user.choose("View", "Light theme")
    cursor = text.textCursor()
    cursor.movePosition(QTextCursor.MoveOperation.End)
    assert cursor.charFormat().foreground().color() == theme.colour("text")
    await user.click("Open all 50 rows × 1 column", view)
    (await user.sees_dialog("Charges")).close()
    await user.click("All data", view)
    assert await user.sees_dialog("The request")
