"""The calls of each provider's package for LangChain and for Agent Framework."""

import json

import pytest
from agent_framework import Agent
from agent_framework_anthropic import AnthropicClient
from agent_framework_gemini import GeminiChatClient
from agent_framework_openai import OpenAIChatClient, OpenAIChatCompletionClient
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI

from stepscope.history.effects import ReuseOptions, call_of
from tests.agents.fake_model import Reply
from tests.calls import http_rig
from tests.calls.http_clients import Anthropic, Chat, Gemini
from tests.calls.http_rig import KEY

rig = http_rig.rig
server = http_rig.server

whole_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])

GRAPH = """
import operator
from typing import Annotated, TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from tests.calls.http_rig import Rig

class State(TypedDict):
    copies: int
    answers: Annotated[list, operator.add]

async def ask(state):
    return {"answers": [await Rig.call(None)]}

builder = StateGraph(State).add_node(ask)
builder.add_conditional_edges(START, lambda state: [Send("ask", {})] * state["copies"], ["ask"])
graph = builder.compile()
"""

PLAIN_GRAPH = GRAPH.replace("async def", "def").replace("await Rig.call", "Rig.step")

WORKFLOW = """
from typing import Never
from agent_framework import WorkflowBuilder, WorkflowContext, executor
from tests.calls.http_rig import Rig

@executor(id="ask")
async def ask(text: str, ctx: WorkflowContext[Never, str]) -> None:
    await ctx.yield_output(await Rig.call(ctx))

workflow = WorkflowBuilder(start_executor=ask).build()
"""

LANGCHAIN_MODELS = {
    "chat": lambda server: ChatOpenAI(model="gpt-4o", base_url=server.url, api_key=KEY, stream_usage=True),
    "responses": lambda server: ChatOpenAI(model="gpt-4o", base_url=server.url, api_key=KEY, use_responses_api=True),
    "anthropic": lambda server: ChatAnthropic(model="claude-x", base_url=server.origin, api_key=KEY, max_tokens=50),
    "gemini": lambda server: ChatGoogleGenerativeAI(model="gemini-x", base_url=server.origin, api_key=KEY),
}

AGENT_FRAMEWORK_CLIENTS = {
    "chat": lambda server: OpenAIChatCompletionClient(model="gpt-4o", async_client=Chat(server).open_async()),
    "responses": lambda server: OpenAIChatClient(model="gpt-4o", async_client=Chat(server).open_async()),
    "anthropic": lambda server: AnthropicClient(model="claude-x", anthropic_client=Anthropic(server).open_async()),
    "gemini": lambda server: GeminiChatClient(model="gemini-x", client=Gemini(server).open()),
}


def add(a: int, b: int) -> int:
    """Adds."""
    return a + b


def use_the_tool_first(server):
    def reply(body):
        if any(word in json.dumps(body) for word in ('"tool"', "_output", "tool_result", "functionResponse")):
            return f"Answer {len(server.requests)}."
        return Reply("I will add.", [("add", {"a": 1, "b": 2})], thought="Let me see.")

    server.otherwise = reply


async def check_going_back(rig, server, outputs, requests):
    assert "Answer" in str(outputs) and not isinstance(outputs, str), outputs
    assert len(rig.model_calls()) == len(server.requests) == requests
    first, *_, last = rig.model_calls()
    asked, result = [*first.answers, *last.prompt.messages][-2:]  # the server may keep the conversation
    assert [(each.name, each.arguments) for each in asked.tool_requests] == [("add", {"a": 1, "b": 2})]
    assert (result.role, result.answers) == ("tool", asked.tool_requests[0].id)
    assert "3" in result.text

    assert await rig.again() == outputs
    assert len(server.requests) == requests
    assert await rig.again("refresh") != outputs
    assert (len(server.requests), rig.tokens()) == (2 * requests, server.tokens)
    assert KEY.encode() not in rig.stored_bytes()


@pytest.mark.parametrize("provider", LANGCHAIN_MODELS)
@whole_and_streamed
async def test_a_graph_that_fans_out_with_equal_prompts_goes_back_without_a_request(rig, server, provider, stream):
    use_the_tool_first(server)
    model = LANGCHAIN_MODELS[provider](server).bind_tools([add])

    def after(asked):
        [call] = asked.tool_calls
        return [HumanMessage("Add them."), asked, ToolMessage(str(add(**call["args"])), tool_call_id=call["id"])]

    def whole(_):
        answer = model.invoke(after(model.invoke("Add them.")))
        return [answer.text, answer.usage_metadata]

    async def streamed(_):
        first, *rest = [chunk async for chunk in model.astream("Add them.")]
        return [[chunk.text, chunk.usage_metadata] async for chunk in model.astream(after(first + rest))]

    source = GRAPH if stream else PLAIN_GRAPH
    outputs = await rig.run(streamed if stream else whole, source, '{"copies": 3}')
    await check_going_back(rig, server, outputs, 6)


@pytest.mark.parametrize("provider", AGENT_FRAMEWORK_CLIENTS)
@whole_and_streamed
async def test_an_agent_with_a_tool_goes_back_without_a_request(rig, server, provider, stream):
    use_the_tool_first(server)

    async def step(_):
        agent = Agent(client=AGENT_FRAMEWORK_CLIENTS[provider](server), instructions="Be brief.", tools=[add])
        if stream:
            response = await agent.run("Add them.", stream=True).get_final_response()
        else:
            response = await agent.run("Add them.")
        return f"{response.text} {response.usage_details}"

    await check_going_back(rig, server, await rig.run(step, WORKFLOW), 2)


@pytest.mark.parametrize("provider", LANGCHAIN_MODELS)
async def test_langchain_takes_a_typed_answer(rig, server, provider):
    model = LANGCHAIN_MODELS[provider](server)

    def step(_):
        first, *rest = model.stream("Add them.")
        answer = first + rest
        model.invoke([HumanMessage("Add them."), answer, HumanMessage("Thanks.")])
        return [str(answer.text), [[each["name"], each["args"]] for each in answer.tool_calls]]

    def typed(text):
        return ReuseOptions(typed={call_of(rig.calls()[0].attempt.key): text})

    await rig.run(step, PLAIN_GRAPH, '{"copies": 1}')
    outputs = await rig.again(typed('{"content": "Typed.", "tool_calls": [{"name": "add", "arguments": {"a": 7}}]}'))
    assert outputs == [{"copies": 1, "answers": [["Typed.", [["add", {"a": 7}]]]]}]
