"""Other frameworks' agents in the Chat pane."""

import pytest

from tests.agents.fake_model import Reply
from tests.gui.test_agents import chat, offered, server, show_details  # noqa: F401
from tests.gui.workflows import write

LANGGRAPH = '''
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    def add(a: int, b: int) -> int:
        """Add."""
        return a + b

    model = ChatOpenAI(model="m", base_url={url!r}, api_key="none").bind_tools([add])

    def agent(state: MessagesState):
        return {{"messages": [model.invoke(state["messages"])]}}

    builder = StateGraph(MessagesState).add_node(agent).add_node("tools", ToolNode([add]))
    builder.add_edge(START, "agent").add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
    graph = builder.compile()
'''
AGENT_FRAMEWORK = '''
    from agent_framework import Agent, WorkflowBuilder
    from agent_framework.openai import OpenAIChatCompletionClient

    def add(a: int, b: int) -> int:
        """Add."""
        return a + b

    client = OpenAIChatCompletionClient(model="m", base_url={url!r}, api_key="none")
    first, second = Agent(client, name="adder", tools=[add]), Agent(client, name="critic")
    workflow = WorkflowBuilder(start_executor=first, name="sums").add_edge(first, second).build()
'''


@pytest.mark.parametrize(
    ("source", "given", "tokens"),
    [
        (LANGGRAPH, '{"messages": [{"role": "user", "content": "One and two?"}]}', "7 in, 4 out"),
        (AGENT_FRAMEWORK, '"One and two?"', "14 in, 5 out"),
    ],
    ids=["langgraph", "agent-framework"],
)
async def test_a_run_is_shown_as_chat_with_its_tokens(user, server, tmp_path, source, given, tokens):  # noqa: F811
    server.script += [Reply(calls=[("add", {"a": 1, "b": 2})]), "It is 3", "Right"]
    await user.launch(write(tmp_path, source.format(url=server.url)), input=given)
    await user.click("Continue")
    await user.until(lambda: user.debug.toolbar.status.text().startswith("Finished"), user.debug.toolbar.status.text)
    await user.launch(store=user.session.debugger.history.store)
    await user.sees(lambda: offered(user), ["Conversation"])
    await user.show(user.debug.conversation)
    wanted = ["User", "One and two?", "▸ add(a=1, b=2)  → 3", "It is 3"]
    assert [line for line in chat(user) if line in wanted] == wanted
    details = await show_details(user)
    await user.sees(lambda: details.tokens.text().rpartition("\n")[2], f"So far: {tokens}")
