"""A resend through each provider's own client, and through frameworks' models that use no HTTP."""

import pytest

from stepscope.debug.call_editor import CallEditor
from stepscope.debug.calls.request_draft import RequestDraft
from stepscope.debug.control.reruns import RerunDeclined
from stepscope.errors import StepscopeError
from tests.agents.fake_model import Reply
from tests.calls.editing_rig import ASK, calls_of, draft_with, editor_of, go_on, run, server  # noqa: F401
from tests.debug.conftest import debuggers  # noqa: F401
from tests.workflow_files import one_handler, traced

# ruff: noqa: F811

ORIGIN = 'ORIGIN = os.environ["OPENAI_BASE_URL"].removesuffix("/v1")\n'

AZURE = """
import openai
client = openai.AsyncAzureOpenAI(azure_endpoint=ORIGIN, api_key="any", api_version="2024-10-21")
messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
ctx.output((await client.chat.completions.create(model="old", messages=messages)).choices[0].message.content)
"""

RESPONSES = """
import openai
events = await openai.AsyncOpenAI().responses.create(model="old", instructions="Be brief.", input="Hi", stream=True)
ctx.output("".join([each.delta async for each in events if each.type == "response.output_text.delta"]))
"""

ANTHROPIC = """
import anthropic
client = anthropic.AsyncAnthropic(base_url=ORIGIN, api_key="any")
messages = [{"role": "user", "content": "Hi"}]
async with client.messages.stream(model="old", max_tokens=50, system="Be brief.", messages=messages) as stream:
    whole = await stream.get_final_message()
ctx.output(" ".join(getattr(block, block.type) for block in whole.content))
"""

GEMINI = """
from google import genai
async with genai.Client(api_key="any", http_options={"base_url": ORIGIN}).aio as client:
    config = {"system_instruction": "Be brief."}
    ctx.output((await client.models.generate_content(model="old", contents="Hi", config=config)).text)
"""


@pytest.mark.parametrize(
    ("body", "output"),
    [(AZURE, "Good day."), (RESPONSES, "Good day."), (ANTHROPIC, "Politely. Good day."), (GEMINI, "Good day.")],
    ids=["azure", "responses", "anthropic", "gemini"],
)
async def test_another_model_is_asked_with_other_instructions(debuggers, server, body, output):
    server.script = ["Hi.", Reply("Good day.", thought="Politely.")]
    debugger = await run(debuggers, ORIGIN + one_handler(body))
    editor = editor_of(debugger, "old")
    draft = draft_with(editor, "Be formal.")
    draft.set_model("new")
    resent = await editor.resend(draft)
    recorded, sent = (f"{path} {request}" for path, request in zip(server.paths, server.requests, strict=True))
    assert sent == recorded.replace("old", "new").replace("Be brief.", "Be formal.")
    assert (resent.view.name, resent.changes) == ("new", ["model new", "instructions"])
    await editor.fork_with(resent)
    assert (await go_on(debugger), len(server.requests)) == (output, 2)


AGENT_FRAMEWORK = """
from agent_framework import Agent, BaseChatClient, ChatResponse, Message, WorkflowBuilder, WorkflowContext, executor

class Echo(BaseChatClient):
    async def _inner_get_response(self, *, messages, stream, options, **more):
        trace("model")
        said = [options["instructions"], messages[-1].text, str(options.get("temperature"))]
        return ChatResponse(messages=[Message("assistant", [" ".join(said)])])

@executor(id="agent")
async def agent(text: str, ctx: WorkflowContext[str, str]) -> None:
    await ctx.yield_output((await Agent(Echo(), "Be brief.").run(text)).text)

workflow = WorkflowBuilder(start_executor=agent).build()
"""


@pytest.mark.parametrize(("source", "input"), [(AGENT_FRAMEWORK, "Hi")], ids=["agent_framework"])
async def test_a_model_that_uses_no_http_is_given_the_edit(debuggers, tmp_path, source, input):
    debugger = await run(debuggers, source, input)
    editor = editor_of(debugger, calls_of(debugger)[0][1].name)
    draft = draft_with(editor, "Be formal.")
    draft.set_text(draft.prompt.messages[0].text_path, "Hello")
    draft.set_options('{"temperature": 0.2}')
    resent = await editor.resend(draft)
    assert resent.view.answers[0].text == "Be formal. Hello 0.2"
    await editor.fork_with(resent)
    assert (await go_on(debugger), traced(tmp_path)) == ("Be formal. Hello 0.2", ["model", "model"])


SCRIPT = """
from langgraph.graph import START, StateGraph
from typing import TypedDict

class State(TypedDict):
    text: str

graph = StateGraph(State).add_node("say", lambda state: {"text": ask(state["text"])}).add_edge(START, "say").compile()
trace("script")
print(graph.invoke(graph.invoke({"text": ask("Greet me")})))
"""


async def test_a_script_runs_again_only_with_consent(debuggers, server, tmp_path):
    server.script = ["Hi", "one", "two", "three"]
    debugger = await run(debuggers, ASK + SCRIPT)
    editor = editor_of(debugger, "m")
    with pytest.raises(RerunDeclined):
        await editor.resend(RequestDraft(editor.original))
    assert traced(tmp_path) == ["script"]

    async def agree(question):
        return True

    debugger.workflow.confirm_rerun = agree
    resent = await editor.resend(RequestDraft(editor.original))
    assert (resent.view.answers[0].text, server.requests[3:]) == ("three", [server.requests[2]])
    index = debugger.history.catalog.calls(next(iter(debugger.history.catalog.runs)))
    own = next(each for each in map(index.attempt, index.begun) if not each.record.executor)
    with pytest.raises(StepscopeError, match="outside its workflow"):
        CallEditor(debugger, editor.place.checkpoint, own)
