"""Requests that are edited and sent again, through the user's own code."""

import asyncio
import json
import threading

import pytest

from stepscope.debug.call_editor import EDIT_IS_NOT_IN_CODE
from stepscope.debug.calls.request_draft import RequestDraft
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.runners.protocol import UserInput
from stepscope.runtime.calls.apis.openai_chat import OpenAIChat
from stepscope.runtime.calls.request_edit import RequestEdit
from tests.agents.fake_model import Refusal, Reply
from tests.calls.editing_rig import AGENTS, ASK, KEY, calls_of, draft_with, editor_of, go_on, run, server  # noqa: F401
from tests.debug.conftest import debuggers  # noqa: F401
from tests.workflow_files import one_handler, replace_in, traced, until

# ruff: noqa: F811


@pytest.mark.parametrize("engine", AGENTS)
async def test_an_edited_request_is_sent_alone_and_its_answer_is_taken(debuggers, server, tmp_path, engine):
    debugger = await run(debuggers, *AGENTS[engine])
    store = debugger.history.catalog.record_store.store
    stored = store.cursor()
    editor = editor_of(debugger, "gpt-4.1")
    draft = draft_with(editor, "Apologise.")
    draft.set_model("gpt-4.1-mini")
    draft.set_options(json.dumps(draft.options | {"temperature": 0}))
    server.script = ["Sorry, it has shipped."]
    resent = await editor.resend(draft)

    _, recorded, sent = server.requests
    messages = [{**recorded["messages"][0], "content": "Apologise."}, *recorded["messages"][1:]]
    assert sent == recorded | {"model": "gpt-4.1-mini", "temperature": 0, "messages": messages}
    assert server.headers[-1]["authorization"] == f"Bearer {KEY}"
    assert resent.changes == ["model gpt-4.1-mini", "instructions", "temperature 0"]
    assert (resent.view.answers[0].text, resent.view.usage.output) == ("Sorry, it has shipped.", 4)
    assert 0 < resent.view.cost < editor.original.cost
    assert (store.cursor(), traced(tmp_path)) == (stored, ["lookup", "answered"])

    await editor.fork_with(resent)
    assert EDIT_IS_NOT_IN_CODE in debugger.notices.current.details
    assert await go_on(debugger) == "Sorry, it has shipped."
    assert calls_of(debugger)[-1][1].outcome.source == "resent"
    await debugger.workflow.rehydrate(debugger.history.current_selection().line[0])
    assert (await go_on(debugger), len(server.requests)) == ("It is shipped.", 3)


async def test_a_secret_in_the_request_is_sent_as_the_code_sends_it(debuggers, server, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "token-of-the-shop")
    server.script = ["one", "two"]
    debugger = await run(debuggers, ASK + one_handler("ctx.output(ask('Use ' + os.environ['SHOP_TOKEN']))", "def"))
    editor = editor_of(debugger, "m")
    draft = RequestDraft(editor.original)
    message = draft.prompt.messages[0]
    draft.set_text(message.text_path, message.text + ", not ${OPENAI_API_KEY}")
    resent = await editor.resend(draft)
    assert server.requests[1]["messages"][1]["content"] == "Use token-of-the-shop, not ${OPENAI_API_KEY}"
    assert "token-of-the-shop" not in repr(resent.view.attempt)


async def test_the_way_to_the_call_has_the_recorded_answers_and_failures(debuggers, server):
    server.script = [Refusal(503), "one", Refusal(400, "No such option.")]
    source = """
@ss.executor
def work(text, ctx):
    try:
        ask("first choice")
    except httpx.HTTPError:
        ctx.output(ask(text))

port = ss.RequestPort("port", request=str, response=str)
workflow = ss.WorkflowBuilder(port).add_edge(port, work).build()
"""
    debugger = await run(debuggers, ASK + source, "What?")
    (request,) = debugger.history.catalog.open_requests
    await debugger.answers.store(request, UserInput("This."))
    assert await go_on(debugger) == "one"
    editor = editor_of(debugger, "m")
    resent = await editor.resend(RequestDraft(editor.original))
    assert (server.requests[2:], resent.changes) == ([server.requests[1]], [])
    assert "HTTP 400: No such option." in resent.view.outcome.error
    with pytest.raises(StepscopeError, match="has no answer to fork with"):
        await editor.fork_with(resent)


@pytest.mark.parametrize(
    ("new", "problem"),
    [
        ("ask('Hello')", "another request to m than the recorded one"),
        ("await ctx.effect('mail', trace, 'mailed')", "calls mail first, which has no recorded result"),
        ("'nothing'", "no longer makes this call"),
        ("1 / 0", "failed before it came to this call.*ZeroDivisionError"),
    ],
)
async def test_nothing_is_sent_if_the_code_no_longer_makes_the_call(debuggers, server, tmp_path, new, problem):
    server.script = ["one"]
    debugger = await run(debuggers, ASK + one_handler("ctx.output(ask('Hi'))"))
    editor = editor_of(debugger, "m")
    replace_in(tmp_path / "flow.py", "ask('Hi')", new)
    with pytest.raises(StepscopeError, match=f"Nothing was sent.*{problem}"):
        await editor.resend(RequestDraft(editor.original))
    assert (len(server.requests), traced(tmp_path)) == (1, [])


async def test_an_outer_effect_runs_only_up_to_the_call(debuggers, server, tmp_path):
    server.script = ["one", "two", "three"]
    source = 'def both():\n    said = [ask("a"), ask("b")]\n    trace("mailed")\n    return said\n'
    debugger = await run(debuggers, ASK + source + one_handler('ctx.output(await ctx.effect("both", both))'))
    editor = editor_of(debugger, "m")
    assert [each.record.name for each in editor.outer_calls] == ["both"]
    resent = await editor.resend(RequestDraft(editor.original))
    assert (len(server.requests), traced(tmp_path)) == (3, ["mailed"])
    await editor.fork_with(resent)
    assert await go_on(debugger) == ["one", "three"]


async def test_a_resend_is_cancelled(debuggers, server):
    hold = threading.Event()
    server.script = ["one", Reply("never comes", hold=hold)]
    debugger = await run(debuggers, *AGENTS["own"])
    editor = editor_of(debugger, "gpt-4.1")
    sending = asyncio.ensure_future(editor.resend(RequestDraft(editor.original)))
    await until(lambda: len(server.requests) == 2)
    sending.cancel()
    await asyncio.wait([sending])
    hold.set()
    assert sending.cancelled()


async def test_a_draft_refuses_what_cannot_be_sent(debuggers, server):
    draft = RequestDraft(editor_of(await run(debuggers, *AGENTS["own"]), "gpt-4.1").original)
    for change, text, problem in [
        (draft.set_model, " ", "needs a name"),
        (draft.set_options, "{temperature: 1}", "The options: Not valid JSON.*line 1, column 2"),
        (draft.set_options, '{"messages": []}', '"messages" is not an option'),
        (draft.set_options, '{"stream": true}', '"stream" cannot be changed'),
        (draft.set_json, "[]", "must be a JSON object"),
        (draft.set_json, '{"model": 4}', "must be the name of a model"),
    ]:
        with pytest.raises(ValueRefused, match=problem):
            change(text)
    assert draft.changes() == []


def test_what_was_not_edited_stays_as_the_code_has_it():
    recorded = {"messages": [{"id": 1, "text": "a"}, {"id": 2, "text": "b"}], "key": "(not stored)"}
    real = {"messages": [{"id": 8, "text": "a"}, {"id": 9, "text": "b"}], "key": "k"}
    edited = {"messages": [{"text": "new"}, {"id": 1, "text": "a"}, {"id": 2, "text": "c"}], "key": "(not stored)"}
    sent = {"messages": [{"text": "new"}, {"id": 8, "text": "a"}, {"id": 9, "text": "c"}], "key": "k"}
    assert RequestEdit(OpenAIChat(), recorded, edited, "", {}).request_for(real) == sent
