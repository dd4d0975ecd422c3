"""A tool that steers the graph still steers it after going back, and yet nothing is paid twice."""

import json

import pytest

from stepscope.history.effects import ReuseOptions
from tests.calls import langchain_rig

flow = langchain_rig.flow

APPROVED = '''
@tool
def pay(amount: int) -> str:
    """Pays."""
    who = interrupt("Who?")
    how = interrupt({"how": who})
    return f"{who} by {how}: {did('pay')}"

graph = agent([pay], ("pay", {"amount": 5}))
'''

SPEND = '''
class Wallet(MessagesState):
    balance: int

@tool
def pay(amount: int, state: Annotated[dict, InjectedState], id: Annotated[str, InjectedToolCallId]) -> Command:
    """Pays."""
    left = state["balance"] - amount
    return Command(update={"balance": left, "messages": [ToolMessage(f"{did('pay')}: {left}", tool_call_id=id)]})

graph = agent([pay], ("pay", {"amount": 5}), state=Wallet)
'''

HAND_OFF = '''
@tool
def hand_off(state: Annotated[dict, InjectedState], id: Annotated[str, InjectedToolCallId]):
    """Hands off."""
    did("hand off")
    messages = [*state["messages"], ToolMessage("Over to you", tool_call_id=id)]
    return Command(goto="expert", graph=Command.PARENT, update={**state, "messages": messages})

builder = StateGraph(MessagesState)
builder.add_node("greet", lambda state: {"messages": [AIMessage("Welcome")]})
builder.add_node("desk", agent([hand_off], ("hand_off", {})), destinations=("expert",))
builder.add_node("expert", lambda state: {"messages": [AIMessage(" ".join(each.type for each in state["messages"]))]})
builder.add_edge(START, "greet")
builder.add_edge("greet", "desk")
graph = builder.compile()
'''


@pytest.mark.parametrize("prefix", ["", "async "])
async def test_a_tool_interrupts_again_and_pays_again_only_for_another_answer(flow, prefix):
    assert await flow.run(APPROVED.replace("def pay", f"{prefix}def pay")) == "Who?"
    assert await flow.answer("ada") == {"how": "ada"}
    assert await flow.answer("card") == "ada by card: 1"
    flow.done()
    for who, how, result, done in [
        ("ada", "card", "ada by card: 1", []),
        ("ada", "cash", "ada by cash: 2", ["model", "pay"]),
        ("bob", "card", "bob by card: 3", ["model", "pay"]),
        ("ada", "cash", "ada by cash: 2", []),
    ]:
        assert await flow.again() == "Who?"
        assert await flow.answer(who) == {"how": who}
        assert (await flow.answer(how), flow.done()) == (result, done)


async def test_changed_code_is_asked_about_once_though_the_tool_interrupts(flow):
    await flow.run(APPROVED)
    await flow.answer("ada")
    await flow.answer("card")
    flow.edit(" by ", " with ")
    assert "code has changed" in await flow.again()
    assert await flow.answer("retry") == "Who?"
    await flow.answer("ada")
    await flow.reopen()
    assert await flow.answer("card") == "ada with card: 2"


@pytest.mark.parametrize("is_closed", [False, True])
async def test_calls_beside_and_before_an_interrupt_are_made_as_in_langgraph_and_then_reused(flow, is_closed):
    source = '''
        @tool
        def pay(to: str) -> str:
            """Pays."""
            return f"{to} {did(to)}"

        def asks(state):
            return {"said": [pay.invoke("ada"), interrupt("Go on?")]}

        def sibling(state):
            return {"said": [pay.invoke("bob")]}

        graph = nodes(asks, sibling)
    '''
    await flow.run(source)
    if is_closed:
        await flow.reopen()
    assert (await flow.answer("yes"), flow.done()) == (["ada 2", "yes", "bob 1"], ["ada", "ada", "bob"])
    await flow.again()
    assert (await flow.answer("yes"), flow.done()) == (["ada 2", "yes", "bob 1"], [])


async def test_a_command_is_reused_unless_the_state_that_the_tool_reads_differs(flow):
    assert await flow.run(SPEND, langchain_rig.GREETING | {"balance": 20}) == "1: 15"
    assert flow.calls("tool")[0].response == "1: 15"
    flow.done()
    assert (await flow.again("refresh"), flow.output()["balance"], flow.done()) == ("1: 15", 15, ["model", "model"])
    assert "that the tool reads is different" in await flow.again(edits={"shared.balance": 30})
    assert await flow.answer("retry") == "2: 25"


async def test_a_reused_handoff_has_the_ids_of_todays_messages(flow):
    assert await flow.run(HAND_OFF) == "human ai ai tool"
    flow.done()
    assert (await flow.again("refresh"), flow.done()) == ("human ai ai tool", ["model"])
    *_, asked, answered, _ = flow.output()["messages"]
    assert answered["tool_call_id"] == asked["tool_calls"][0]["id"]


async def test_a_tool_that_only_hands_off_runs_unasked_on_another_conversation(flow):
    await flow.run(HAND_OFF.replace('    did("hand off")\n', ""))
    flow.edit("Welcome", "Good day")
    assert await flow.again() == "human ai ai tool"
    assert flow.output()["messages"][1]["content"] == "Good day"


async def test_a_tool_that_always_runs_again_is_not_offered_for_reuse(flow):
    await flow.run(HAND_OFF.replace('    did("hand off")\n', ""))
    index, ahead = flow.debugger.workflow.reuse.effects_ahead(flow.debugger.history.selection.line[0])
    assert ([each.name for each in index.begun.values() if each.how == "effect"], ahead) == (["hand_off"], [])
    last = flow.checkpoints()[-1]
    await flow.again()
    assert flow.debugger.notices.current.details[-1].endswith("happens again: hand_off.")
    await flow.again(at=last)
    assert not flow.debugger.notices.current.details


@pytest.mark.parametrize("is_raised", [False, True])
async def test_a_typed_result_still_hands_off(flow, is_raised):
    source = "from langgraph.errors import ParentCommand" + HAND_OFF.replace("each.type for", "each.content for")
    if is_raised:
        source = source.replace("return Command(", "raise ParentCommand(Command(").replace("messages})", "messages}))")
    assert await flow.run(source) == "Hello Welcome  Over to you"
    flow.done()
    typed = ReuseOptions(typed={flow.calls("tool")[0].attempt.call: "Your turn"})
    assert (await flow.again(typed), flow.done()) == ("Hello Welcome  Your turn", [])


async def test_a_typed_result_keeps_the_update_of_a_command_only_for_the_same_state(flow):
    await flow.run(SPEND, langchain_rig.GREETING | {"balance": 20})
    typed = ReuseOptions(typed={flow.calls("tool")[0].attempt.call: "Paid"})
    assert (await flow.again(typed), flow.output()["balance"]) == ("Paid", 15)
    assert (await flow.again(typed, edits={"shared.balance": 50}), flow.output()["balance"]) == ("Paid", 50)


async def test_a_parent_command_that_is_raised_is_raised_again(flow):
    source = HAND_OFF.replace("return Command(", "raise ParentCommand(Command(").replace("messages})", "messages}))")
    assert await flow.run("from langgraph.errors import ParentCommand" + source) == "human ai ai tool"
    flow.done()
    assert (await flow.again(), flow.done()) == ("human ai ai tool", [])


async def test_an_agent_in_a_tool_runs_again_from_any_checkpoint_and_its_calls_are_reused(flow):
    source = '''
        @tool
        def pay(amount: int) -> str:
            """Pays."""
            return f"{interrupt('Sure?')} {did('pay')}"

        clerk = agent([pay], ("pay", {"amount": 5}))

        @tool
        def delegate(task: str) -> str:
            """Asks the clerk."""
            return "clerk: " + clerk.invoke({"messages": [task]})["messages"][-1].content

        graph = agent([delegate], ("delegate", {"task": "Pay"}))
    '''
    assert await flow.run(source) == "Sure?"
    assert await flow.answer("yes") == "clerk: yes 1"
    flow.done()
    for checkpoint in flow.checkpoints()[:-1]:
        result = await flow.again(at=checkpoint)
        if result == "Sure?":
            result = await flow.answer("yes")
        assert (result, flow.done()) == ("clerk: yes 1", [])


async def test_a_forks_store_gets_the_writes_of_a_reused_tool(flow):
    (flow.folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": {"a": "./flow.py:graph"}}))
    source = '''
        from langgraph.config import get_store

        @tool
        def remember(text: str) -> int:
            """Remembers."""
            get_store().put(("notes",), "a", {"text": text})
            return did("remember")

        @tool
        def recall() -> str:
            """Recalls."""
            did("recall")
            return get_store().get(("user",), "name").value["text"]

        def talk(state):
            get_store().put(("user",), "name", {"text": "Ada"})
            return {"said": [remember.invoke("tea"), get_store().get(("notes",), "a").value, recall.invoke({})]}

        graph = nodes(talk)
    '''
    result = await flow.run(source, target=str(flow.folder))
    assert (result, flow.done()) == ([1, {"text": "tea"}, "Ada"], ["recall", "remember"])
    assert (await flow.again(), flow.done()) == (result, [])
    flow.edit('"Ada"', '"Bob"')
    assert "long-term store is different" in await flow.again()
    assert (await flow.answer("retry"))[-1] == "Bob"


async def test_approval_by_middleware_and_a_tool_with_a_runtime(flow):
    source = '''
        from langchain.agents import create_agent
        from langchain.agents.middleware import HumanInTheLoopMiddleware
        from langchain.tools import ToolRuntime

        @tool
        def pay(amount: int, runtime: ToolRuntime) -> str:
            """Pays."""
            return f"{did('pay')} after {len(runtime.state['messages'])}"

        model = Asks(calls=[("pay", {"amount": 5})])
        graph = create_agent(model, [pay], middleware=[HumanInTheLoopMiddleware({"pay": True})])
    '''
    approve = {"decisions": [{"type": "approve"}]}
    await flow.run(source)
    assert await flow.answer(approve) == "1 after 2"
    assert flow.calls("tool")[0].request == {"amount": 5}
    flow.done()
    assert "action_requests" in await flow.again()
    assert (await flow.answer(approve), flow.done()) == ("1 after 2", [])


async def test_a_tool_that_writes_to_the_graphs_channels_runs_again(flow):
    source = '''
        from langgraph.config import get_config

        @tool
        def note(text: str) -> str:
            """Writes as a deep agent's file tools do."""
            get_config()["configurable"]["__pregel_send"]([("said", [text])])
            return "noted"

        def talk(state):
            return {"said": [note.invoke("tea")]}

        graph = nodes(talk)
    '''
    assert await flow.run(source) == ["tea", "noted"]
    assert await flow.again() == ["tea", "noted"]
