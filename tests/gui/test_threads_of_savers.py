"""Choosing among the threads of a saver's database in the window."""

import pytest
from PySide6.QtWidgets import QLineEdit

from tests.gui.test_threads import DESK
from tests.gui.user import rows
from tests.services.postgres import PASSWORD

graphs = pytest.importorskip("tests.runners.workflows.langgraph_threads")


async def test_a_database_opens_at_its_newest_thread_and_another_is_searched_for(user, postgres):
    url = postgres.new_store()
    with graphs.saver_at(url) as saver:
        graphs.write_threads(saver)
    await user.launch(postgres.url(password="") + url.removeprefix(postgres.url()))
    dialog = await user.sees_dialog("Open a PostgreSQL store")
    await user.type(PASSWORD, into=dialog.password)
    await user.click("Open", dialog)
    await user.sees_card("This is thread chat, in a copy")
    assert postgres.sql("SELECT to_regclass('stepscope_store')", url) == [(None,)]

    with graphs.saver_at(url) as saver:
        graphs.chat().compile(saver).invoke({"messages": ["hi"]}, graphs.thread("begun-since"))
    await user.click("Choose a thread")
    dialog = await user.sees_dialog("Choose a thread")
    newest_first = ["begun-since", "chat", "review-2", "review-1", "order-1"]
    await user.sees(lambda: [row.split()[0] for row in rows(dialog.table)], newest_first)
    await user.type("FAILED", into=dialog.search)
    await user.click("View", dialog)
    await user.sees_card("pay/charge failed")

    await user.show(user.debug.runs)
    await user.click("Choose a thread", user.debug.runs)
    dialog = await user.sees_dialog("Choose a thread")
    await user.type("review", into=dialog.search)
    await user.sees_row(dialog.table, "review-1")
    await user.press("Down", "Return")
    await user.sees_card("This is thread review-1")


async def test_the_advice_to_open_code_goes_once_that_is_done(user, tmp_path):
    with graphs.saver_at(str(tmp_path / "service.sqlite")) as saver:
        graphs.write_threads(saver)
    (tmp_path / "desk.py").write_text(DESK)
    await user.launch(tmp_path / "service.sqlite")
    await user.choose_on_row((await user.show(user.debug.runs)).table, 0, "Delete")
    dialog = await user.sees_dialog("Delete runs")
    await user.until(lambda: "is another framework's store" in dialog.problem.text())
    assert not dialog.delete.isEnabled()
    await user.click("Cancel", dialog)
    await user.click("Rehydrate")
    await user.sees_card("does not say where its code is")
    await user.click("Open code")
    dialog = await user.sees_dialog("Open code")
    await user.type(str(tmp_path / "desk.py"), dialog.findChild(QLineEdit))
    dialog.accept()
    await user.sees(lambda: user.cards, [])
