"""One support agent on each engine, and the way from a recorded call to its CallEditor."""

import json

import pytest

from stepscope.debug.call_editor import CallEditor
from stepscope.debug.calls.request_draft import RequestDraft
from stepscope.debug.calls.view import CallView
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from tests.agents.fake_model import FakeModel, Reply

KEY = "sk-only-the-code-knows-0123456789"

# httpx alone starts much faster than a provider's package, and each resend starts a process.
ASK = """
import httpx

def ask(text, **options):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    response = httpx.post(url, json={"model": "m", "messages": messages, **options}, timeout=60)
    return response.raise_for_status().json()["choices"][0]["message"]["content"]
"""

LOOKUP = '''
def lookup(order: int) -> str:
    """Finds an order."""
    trace("lookup")
    return "shipped"
'''

OWN = f"""
from stepscope.agents import Model
{LOOKUP}
model = Model("gpt-4.1", temperature=0.7)

@ss.executor
async def agent(text: str, ctx: ss.Context) -> None:
    messages = [{{"role": "system", "content": "Be brief."}}, {{"role": "user", "content": text}}]
    reply = await model.chat(ctx, messages, tools=[lookup])
    trace("answered")
    ctx.output(reply.text)

workflow = ss.WorkflowBuilder(agent, default_input="Where is order 7?").build()
"""

LANGGRAPH = f"""
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

@tool{LOOKUP}
model = ChatOpenAI(model="gpt-4.1", temperature=0.7, streaming=True, stream_usage=True).bind_tools([lookup])

def agent(state):
    answer = model.invoke([("system", "Be brief."), *state["messages"]])
    if not answer.tool_calls:
        trace("answered")
    return {{"messages": [answer]}}

builder = StateGraph(MessagesState).add_node(agent).add_node("tools", ToolNode([lookup]))
builder.add_edge(START, "agent").add_edge("tools", "agent")
builder.add_conditional_edges("agent", lambda state: "tools" if state["messages"][-1].tool_calls else END)
graph = builder.compile()
"""

AGENT_FRAMEWORK = f"""
from agent_framework import Agent, WorkflowBuilder, WorkflowContext, executor
from agent_framework.openai import OpenAIChatCompletionClient
{LOOKUP}
helper = Agent(OpenAIChatCompletionClient(model="gpt-4.1"), "Be brief.", tools=[lookup])

@executor(id="agent")
async def agent(text: str, ctx: WorkflowContext[str, str]) -> None:
    response = await helper.run(text)
    trace("answered")
    await ctx.yield_output(response.text)

workflow = WorkflowBuilder(start_executor=agent).build()
"""

AGENTS = {
    "own": (OWN, "Where is order 7?"),
    "langgraph": (LANGGRAPH, {"messages": [{"role": "user", "content": "Where is order 7?"}]}),
    "agent_framework": (AGENT_FRAMEWORK, "Where is order 7?"),
}


def support(body):
    """It looks the order up, and repeats what it finds."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return f"It is {last['content']}."
    return Reply(calls=[("lookup", {"order": 7})])


@pytest.fixture
def server(monkeypatch):
    with FakeModel(otherwise=support) as made:
        monkeypatch.setenv("OPENAI_BASE_URL", made.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield made


async def run(debuggers, source, input=None):
    debugger = await debuggers.on(source)
    await debugger.workflow.start(UserInput(json.dumps(input), is_json=True))
    await debugger.execution.drive(None)
    return debugger


def calls_of(debugger):
    """Those of the live branch, each with the checkpoint before the step that lists it."""
    debugger.history.refresh()
    debugger.history.select_run(debugger.workflow.live.run)
    selection = debugger.history.current_selection()
    index = selection.catalog.calls(selection.tree.root)
    found = []
    for checkpoint in selection.line:
        record = selection.catalog.reader.record(checkpoint)
        found += [(record.parent, use.attempt) for call in record.calls for use in call.effects]
    listed = {key for _, key in found}
    own = (key for key, begun in index.begun.items() if begun.branch == selection.segment.subject)
    found += [(selection.checkpoint, key) for key in own if key not in listed]
    return [(checkpoint, CallView(index.attempt(key))) for checkpoint, key in found]


def editor_of(debugger, name, number=-1):
    checkpoint, call = [each for each in calls_of(debugger) if each[1].name == name][number]
    return CallEditor(debugger, checkpoint, call.attempt)


def draft_with(editor, instructions):
    draft = RequestDraft(editor.original)
    draft.set_text(draft.prompt.instructions[0].text_path, instructions)
    return draft


def outcome(debugger):
    """The live run's last words, or why it has none."""
    live = debugger.workflow.live
    if live.status != "finished":
        return f"{live.status}: {live.reason}"
    output = plain(debugger.history.catalog.reader.checkpoint_data(live.head).document["outputs"])[-1]
    return output["messages"][-1]["content"] if isinstance(output, dict) and "messages" in output else output


async def go_on(debugger):
    await debugger.execution.drive(None)
    return outcome(debugger)
