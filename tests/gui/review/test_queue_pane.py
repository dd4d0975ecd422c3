"""Review's queue, and the way to it from the start page."""

import json
import socket

from stepscope.debug.review.draft_files import Draft
from stepscope.history.record_store import record_of
from stepscope.history.records import AnswerRecord, RequestRecord
from tests.gui.user import rows
from tests.workflow_files import TICKETS, write_workflow


async def ask(user, file, subjects, store=None):
    await user.launch(file, store=store, input=json.dumps(subjects))
    await user.press("F5")
    await user.until(lambda: user.session.debugger.history.catalog.waiting_count == len(subjects))


async def test_the_queue_is_filtered_by_keyboard_and_holds_still_while_others_write(user, tmp_path):
    await ask(user, write_workflow(tmp_path, TICKETS), [f"Refund #{number}" for number in range(60)])
    debugger = user.session.debugger
    catalog = debugger.history.catalog
    requests = list(catalog.requests.values())
    run = requests[0].run
    queue = user.window.review.queue
    user.session.review_asked.emit("")
    await user.sees(queue.position_text, "1 of 60 · oldest < 1 min")
    assert rows(queue.table)[0] == "Refund #0 < 1 min support › check · run 1"

    await user.type("refund #4", queue.filter)
    await user.sees(queue.position_text, "1 of 11 matching · oldest < 1 min")
    await user.press("Down", "Down")
    assert queue.table.hasFocus() and queue.current == requests[40].id
    await user.type("x", queue.filter)
    await user.until(lambda: "No request matches" in queue.empty.text())
    await user.press("Escape")
    await user.sees(queue.position_text, "41 of 60 · oldest < 1 min")

    def top_row():
        return queue.table.rows.row(queue.table.rowAt(0)).subject

    top = top_row()
    assert top != requests[0].id
    debugger.drafts.save(Draft(request=requests[41].id, form="Dear", text="Dear"))
    debugger.drafts.save(Draft(request=requests[42].id, form="Dear", text="Dear"))
    answers = [record_of(run, requests[n].answer_key, AnswerRecord(n, "Fine", by="Ada")) for n in (0, 1, 42)]
    early = record_of(run, f"{run}-b1-9.0", RequestRecord("check", "9.0", "Early", {}, 5.0))
    damaged = early._replace(key=f"{run}-b1-9.1")
    catalog.record_store.store.append([*answers, early, damaged], {}, None)
    await user.sees(lambda: [queue.tabs.tabText(0), queue.tabs.tabText(1)], ["Waiting 58", "Answered 3"])
    assert (queue.current, top_row()) == (requests[40].id, top)
    assert "cannot be read" in queue.problem.text() and queue.problem.isVisible()
    await user.sees_row(queue.table, "Refund #41 draft")
    await user.click_row(queue.table, "Refund #42 answered elsewhere")
    assert queue.current == requests[42].id

    queue.select(requests[1].id)
    assert (queue.tabs.currentIndex(), queue.position_text()) == (1, "2 of 3 answered")
    assert "d ago Ada · Fine" in rows(queue.table)[1]


async def test_the_start_page_says_how_many_wait_and_opens_them_without_the_code(user, tmp_path):
    file = write_workflow(tmp_path, TICKETS)
    await ask(user, file, ["a", "b"], store=tmp_path / "other.db")
    links = user.window.start_page.waiting.links

    def texts():
        return [link.text() for link in links.values()]

    with socket.create_server(("127.0.0.1", 0)) as silent:
        user.session.settings.add_recent(f"postgresql://127.0.0.1:{silent.getsockname()[1]}/runs")
        await user.session.close_workflow()
        await user.sees(texts, ["2 waiting in other.db"])
    await user.click("2 waiting in other.db")
    queue = user.window.review.queue
    await user.sees(queue.position_text, "1 of 2 · oldest < 1 min")
    assert queue.isVisible() and user.session.target is None
    assert user.session.settings.recent()[0] == str(file) and not (tmp_path / ".stepscope").exists()

    catalog = user.session.debugger.history.catalog
    request = catalog.requests[queue.current]
    catalog.record_store.store.append([record_of(request.run, request.answer_key, AnswerRecord(1, "ok"))], {}, None)
    await user.session.close_workflow()
    await user.sees(texts, ["1 waiting in other.db"])
