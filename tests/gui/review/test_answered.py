"""Answering for a workflow that is not loaded, reading the answer, and answering differently."""

from stepscope.adapters.targets import parse_target
from stepscope.debug.debugger import Debugger
from stepscope.values.display import plain
from stepscope_gui.review.answered_page import AnsweredPage
from stepscope_gui.review.reviewer_button import ReviewerButton
from stepscope_gui.review.waiting_page import WaitingPage
from tests.workflow_files import write_workflow

REPLIES = """
@dataclass
class Reply:
    subject: str
    text: str

@dataclass
class Verdict:
    text: str
    approved: bool

@ss.executor
async def write(count: int, ctx):
    for number in range(count):
        ctx.send(Reply(f"Ticket {number}", "Dear Bo,\\n\\nIt will be returned within ten days."))

@ss.executor
async def post(verdict: Verdict, ctx):
    ctx.output([verdict.approved, verdict.text.split()[-1]])

review = ss.RequestPort("review", request=Reply, response=Verdict, prefill=lambda reply: {"text": reply.text})
workflow = ss.WorkflowBuilder(write, default_input=2).add_edge(write, review).add_edge(review, post).build()
"""


async def store_with_a_waiting_run(folder):
    store = str(folder / "runs.db")
    async with Debugger(store) as debugger:
        await debugger.workflow.load(parse_target(str(write_workflow(folder, REPLIES))))
        await debugger.go()
    return store


async def page_of(user, request, kind):
    user.session.review_asked.emit(request)
    return await sees_page(user, kind, lambda page: page.request.id == request)


async def sees_page(user, kind, fits=lambda page: True):
    def page():
        shown = user.window.findChild(kind)
        return shown if shown is not None and shown.isVisible() and fits(shown) else None

    return await user.until(page, f"a {kind.__name__}")


async def test_an_answer_is_stored_under_a_name_goes_on_after_consent_and_is_given_differently(user, tmp_path):
    await user.launch(store=await store_with_a_waiting_run(tmp_path))
    debugger = user.session.debugger
    catalog = debugger.history.catalog
    first, second = catalog.waiting_requests()
    page = await page_of(user, first.id, WaitingPage)
    await user.click(next(each.text() for each in user.window.findChildren(ReviewerButton)))
    await user.sees_dialog("Your name")
    await user.type("Ada")
    await user.press("Return")
    assert user.button("Answering as Ada")

    page.answer.form.set_value({"text": "Dear Bo,\n\nIt will be returned within ten hours.", "approved": True})
    page.answer.send()
    await user.click("Cancel", await user.sees_dialog("Load the code?"))
    await user.until(lambda: not page.answer.is_sending, "the form being free")
    assert first.id in catalog.open_requests
    page.answer.send()
    await user.click("Only store the answer", await user.sees_dialog("Load the code?"))

    page = await sees_page(user, WaitingPage, lambda page: page.request.id == second.id)
    page.answer.form.set_value({"approved": False})
    page.answer.send()
    await user.until(lambda: not catalog.open_requests, "the second answer, without a question")
    assert debugger.workflow.target is None

    page = await page_of(user, first.id, AnsweredPage)
    assert (page.who.text(), page.delivery.text()) == ("Answered by Ada", "It has not taken the answer yet.")
    assert page.texts[0].remark.text() == "1 change to what was offered"
    await user.click("Go on with the run")
    await user.click("Load and go on", await user.sees_dialog("Load the code?"))
    await user.sees(page.run_status.text, "Run 1: Finished")
    assert page.delivery.text() == "It took the answer in step 3."

    await user.focus(page.scroller)
    await user.press("Ctrl+D")
    page = await sees_page(user, WaitingPage)
    assert [each.id for each in catalog.waiting_requests()] == [page.request.id]
    assert page.answer.form.field.fields["approved"].draft() == ""
    await user.click("No", page)
    page.answer.send()
    await user.until(lambda: catalog.run(first.run).status == "finished", "the new branch's end")
    outputs = catalog.reader.checkpoint_data(catalog.run(first.run).head).document["outputs"]
    assert plain(outputs) == [[False, "hours."], [False, "days."]]
    assert user.session.is_reviewing
