"""One conversation for a run, on real frameworks: reading it, adding to it, and forking from any message."""

import json

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.message_editor import MessageEditor
from stepscope.debug.message_sender import decide_send, send_message
from stepscope.errors import StepscopeError
from stepscope.runners.protocol import UserInput
from tests.gui.realistic import model as lines
from tests.gui.realistic.scenes import FLOWS, QUESTION, scripted_model

APPROVE = UserInput('{"decisions": [{"type": "approve"}]}')

TEAMS = """
    import os
    from agent_framework import Agent
    from agent_framework.openai import OpenAIChatCompletionClient
    from agent_framework.orchestrations import ConcurrentBuilder, GroupChatBuilder, SequentialBuilder

    def build():
        client = OpenAIChatCompletionClient(model="m", base_url=os.environ["TEST_MODEL"], api_key="none")
        team = [Agent(client, f"You are the {name}.", name=name) for name in ("analyst", "editor")]
        in_turn = lambda state: team[state.current_round % 2].name
        return BUILDER.build()
"""
BARE = """
    import os, httpx

    def ask(role, text):
        messages = [{"role": "system", "content": f"You are the {role}."}, {"role": "user", "content": text}]
        response = httpx.post(os.environ["TEST_MODEL"] + "/chat/completions", json={"model": "m", "messages": messages})
        return response.json()["choices"][0]["message"]["content"]

    from typing import TypedDict
    from langgraph.graph import StateGraph

    class State(TypedDict, total=False):
        question: str
        draft: str
        verdict: str

    builder = StateGraph(State).set_entry_point("analyst").add_edge("analyst", "editor")
    builder.add_node("analyst", lambda state: {"draft": ask("analyst", state["question"])})
    graph = builder.add_node("editor", lambda state: {"verdict": ask("editor", "Check: " + state["draft"])}).compile()
"""
CHAIN = """
    import os
    from stepscope.agents import Model

    @ss.executor
    async def chain(text: str, ctx):
        for role in ("analyst", "editor"):
            prompt = [{"role": "system", "content": f"You are the {role}."}, {"role": "user", "content": text}]
            text = (await Model("m", base_url=os.environ["TEST_MODEL"]).complete(ctx, prompt)).text

    workflow = ss.WorkflowBuilder(chain).build()
"""
PARROT = """
    @ss.executor
    async def parrot(text: str, ctx):
        chat = ctx.state.setdefault("chat", [])
        chat += [{"role": "user", "content": text}, {"role": "assistant", "content": "Noted"}]
        del chat[:-3]
        ctx.output(" / ".join(each["content"] for each in chat) if text == "sum up" else "Noted")

    workflow = ss.WorkflowBuilder(parrot).build()
"""
PIECES = """
    from dataclasses import dataclass

    @dataclass
    class ChatResponseUpdate:
        role: str
        content: str

    @ss.executor
    async def reply(anything, ctx):
        pieces = [ChatResponseUpdate("assistant", each) for each in ("Good", " day")]
        ctx.output({"messages": [{"role": "assistant", "content": "Good day"}], "raw_representation": pieces})

    workflow = ss.WorkflowBuilder(reply).build()
"""
GREETER = """
kind: Workflow
trigger:
  kind: OnConversationStart
  id: greeter
  actions:
    - {kind: Question, id: ask, question: {text: "Your name?"}, variable: Local.name}
"""


@pytest.fixture
def server():
    with scripted_model() as server:
        yield server


async def say(debugger, text):
    if await send_message(debugger, text):
        await debugger.execution.run_from_here(None)
    await debugger.execution.wait_until_idle()
    await settle(debugger)


async def settle(debugger):
    await debugger.execution.drive(None)
    debugger.history.refresh()


async def started(debuggers, name, text):
    debugger = debuggers.viewer()
    await debugger.workflow.load(parse_target(str(FLOWS / f"{name}.py")))
    await say(debugger, text)
    return debugger


def said(debugger):
    return debugger.conversations.read_all(debugger.history.selection).said()


def transcript(debugger):
    return [str(each) for each in said(debugger)]


def find(debugger, part):
    return next(each for each in said(debugger) if part in str(each))


async def fork(debugger, server, message, text):
    """Returns all that the model server was sent on the new branch."""
    count = len(server.requests)
    await MessageEditor(debugger, message).fork_with(text)
    await settle(debugger)
    return [json.dumps(each["messages"]) for each in server.requests[count:]]


async def test_an_agent_with_approvals_is_talked_to_and_forked_from_each_kind_of_message(debuggers, server):
    debugger = await started(debuggers, "approvals", "Broken teapot")
    assert decide_send(debugger).is_approval
    await debugger.answers.store(debugger.history.unanswered(debugger.workflow.live.run), APPROVE)
    await settle(debugger)
    await say(debugger, "Thanks")
    assert transcript(debugger)[2:] == [
        'model calls refund({"order": 1234, "euros": 89})',
        "Approval asked for refund",
        "User: Approved",
        "refund → Refunded 89 euros for order 1234.",
        f"model (final answer): {lines.REFUNDED}",
        "User: Thanks",
        "model (final answer): You wrote: *Thanks* I have noted it.",
    ]
    assert all(each["stream"] and each["stream_options"]["include_usage"] for each in server.requests)

    await fork(debugger, server, find(debugger, "User: Thanks"), "Goodbye")
    assert transcript(debugger)[-2:] == ["User: Goodbye", "model (final answer): You wrote: *Goodbye* I have noted it."]
    sent = await fork(debugger, server, find(debugger, "refund → "), "The bank refused")
    assert ("The bank refused" in sent[0], "Refunded 89" in sent[0]) == (True, False)
    assert find(debugger, "The bank refused").is_edited
    request = await MessageEditor(debugger, find(debugger, "User: Approved")).ask_again()
    assert list(debugger.history.catalog.open_requests) == [request]
    with pytest.raises(StepscopeError, match="must be a JSON object"):
        await fork(debugger, server, find(debugger, "calls lookup_order"), "[7]")
    assert await fork(debugger, server, find(debugger, "calls lookup_order"), '{"order": 777}') == []
    await debugger.answers.store(debugger.history.unanswered(debugger.workflow.live.run), UserInput('"retry"'))
    await settle(debugger)
    call, result = server.requests[-1]["messages"][2:4]
    assert (call["tool_calls"][0]["function"]["arguments"], result["content"][:13]) == (
        '{"order": 777}',
        '{"order": 777',
    )
    sent = await fork(debugger, server, said(debugger)[0], "Cracked cup")
    assert ("Cracked cup" in sent[0], "Broken teapot" in sent[0]) == (True, False)
    assert transcript(debugger)[0] == "User: Cracked cup"


async def test_subgraphs_repeat_nothing_and_routers_say_nothing(debuggers, server):
    debugger = await started(debuggers, "supervisor", QUESTION)
    speakers = ["User", "searcher", "searcher", "writer", "writer", "editor"]
    assert [each.speaker for each in said(debugger)] == speakers
    selection = debugger.history.selection
    assert debugger.conversations.at(selection).last_said("research_team").part.text == lines.FOUND
    early = debugger.conversations.at(selection.moved_to(5))
    call = early.said()[-1]
    assert (call.part.tool, call.result, call.is_new) == ("search_web", None, True)

    sent = await fork(debugger, server, find(debugger, "writer: "), "A shorter draft")
    assert all("A shorter draft" in each and "The sun is up" not in each for each in sent) and sent
    assert [each.speaker for each in said(debugger)] == speakers


async def test_a_handoff_is_answered_in_words_and_forked_within_an_agents_step(debuggers, server):
    debugger = await started(debuggers, "handoff", "Where is it?")
    assert decide_send(debugger).hint == "Reply to shipping"
    await say(debugger, "I want my money back.")
    assert transcript(debugger) == [
        "User: Where is it?",
        "front_desk hands over to shipping",
        'shipping calls track_parcel({"order": 1234}) → The parcel of order 1234 is in Bergen.',
        f"shipping: {lines.WHERE}",
        "User: I want my money back.",
        "shipping hands over to refunds",
        f'refunds calls pay_back({{"order": 1234}}) → {lines.PAID}',
        f"refunds: {lines.PAID}",
    ]
    sent = await fork(debugger, server, find(debugger, "my money"), "Give the money back now.")
    assert all("money back now" in each and "I want" not in each for each in sent) and sent
    sent = await fork(debugger, server, find(debugger, "track_parcel").result, "It is lost")
    assert ("It is lost" in sent[0], "Bergen" in sent[0]) == (True, False)
    await fork(debugger, server, find(debugger, "shipping: "), "It is on a boat")
    await say(debugger, "Really?")
    assert "It is on a boat" in json.dumps(server.requests[-1])
    assert await fork(debugger, server, said(debugger)[-1], "Truly") == []  # its step began with the user's answer
    assert transcript(debugger)[-2:] == ["User: Really?", "shipping: Truly"]
    sent = await fork(debugger, server, said(debugger)[0], "Where is my cup?")
    assert "Where is my cup?" in sent[0]
    assert [each for each in transcript(debugger) if each.startswith("User")] == ["User: Where is my cup?"]


async def test_a_managers_plan_and_instructions_are_said_but_its_ledgers_are_not(debuggers, server):
    debugger = await started(debuggers, "magentic", QUESTION)
    spoken = [each.part.text for each in said(debugger) if each.speaker == "manager" and not each.is_prompt]
    turns = [f"Do your part, {name}." for name in ("searcher", "analyst", "editor")]
    assert spoken[1:] == [lines.PLAN, *turns, lines.FINAL]
    assert [each.part.text for each in said(debugger) if each.is_final] == [lines.FINAL]

    sent = await fork(debugger, server, find(debugger, turns[1]), "Compare with December.")
    assert "Compare with December." in sent[0]
    assert not any(turns[1] in each for each in sent)
    assert find(debugger, "Compare with December.").is_edited


@pytest.mark.parametrize(
    ("builder", "speakers", "final"),
    [
        ("SequentialBuilder(participants=team)", "analyst editor", "editor"),
        ("ConcurrentBuilder(participants=team)", "analyst editor", "analyst editor"),
        ("GroupChatBuilder(participants=team, selection_func=in_turn, max_rounds=3)", "analyst editor analyst", ""),
    ],
)
async def test_each_agent_of_a_team_is_heard_as_often_as_it_spoke(debuggers, server, builder, speakers, final):
    debugger = await debuggers.on(TEAMS.replace("BUILDER", builder))
    await say(debugger, QUESTION)
    agents = [each for each in said(debugger) if each.speaker in ("analyst", "editor")]
    assert [each.speaker for each in agents] == speakers.split()
    assert [each.speaker for each in agents if each.is_final] == final.split()
    await say(debugger, QUESTION)
    assert transcript(debugger).count(f"User: {QUESTION}") == 2


async def test_recorded_calls_are_enough_to_show_and_fork_a_conversation(debuggers, server):
    debugger = await debuggers.on(BARE)
    await say(debugger, QUESTION)
    assert [str(each) for each in said(debugger) if not each.is_prompt] == [
        f"User: {QUESTION}",
        f"analyst: {lines.CHECKED}",
        f"editor (final answer): {lines.EDITED}",
    ]
    with pytest.raises(StepscopeError, match="Edit and resend"):
        await fork(debugger, server, find(debugger, "You are the editor"), "Be harsh")
    assert "Check: It is darker" in (await fork(debugger, server, find(debugger, "analyst: "), "It is darker"))[0]
    assert "And Bergen?" in (await fork(debugger, server, said(debugger)[0], "And Bergen?"))[0]


async def test_what_is_said_again_or_trimmed_away_stays_in_a_store_viewed_without_code(debuggers):
    debugger = await debuggers.on(PARROT)
    for _ in range(4):
        await say(debugger, "yes")
    await say(debugger, "no")
    viewer = debuggers.viewer()
    viewer.history.select_run(debugger.workflow.live.run)
    assert [each.part.text for each in said(viewer)] == [*["yes", "Noted"] * 4, "no", "Noted"]
    assert (said(viewer)[0].removed is not None, said(viewer)[-1].removed) == (True, None)

    await MessageEditor(debugger, said(debugger)[-1]).fork_with("Refused")
    await settle(debugger)
    assert [each.part.text for each in said(debugger)][-3:] == ["Noted", "no", "Refused"]
    await say(debugger, "sum up")
    assert transcript(debugger)[-1] == "parrot (final answer): Refused / sum up / Noted"


async def test_the_calls_of_one_step_keep_their_order_though_one_quotes_another(debuggers, server):
    debugger = await debuggers.on(CHAIN)
    await say(debugger, QUESTION)
    wanted = [QUESTION, "You are the analyst.", lines.CHECKED, "You are the editor.", lines.EDITED]
    assert [each.part.text for each in said(debugger)] == wanted


async def test_an_input_of_any_type_takes_a_message_and_the_pieces_of_a_reply_are_not_said(debuggers):
    debugger = await debuggers.on(PIECES)
    await say(debugger, "Hello")
    assert transcript(debugger) == ["User: Hello", "reply (final answer): Good day"]


async def test_a_declarative_workflow_is_talked_to_in_words(debuggers, tmp_path):
    file = tmp_path / "greeter.yaml"
    file.write_text(GREETER)
    debugger = debuggers.viewer()
    await debugger.workflow.load(parse_target(str(file)))
    await say(debugger, "Hello")
    await say(debugger, "Ada")
    assert transcript(debugger) == ["User: Hello", "ask asks: Your name?", "User: Ada"]


async def test_a_first_message_that_was_edited_is_there_once(debuggers, server):
    debugger = debuggers.viewer()
    await debugger.workflow.load(parse_target(str(FLOWS / "approvals.py")))
    await debugger.workflow.start(UserInput('{"messages": [["user", "Hello"]]}'))
    await MessageEditor(debugger, said(debugger)[0]).fork_with("Good day")
    assert transcript(debugger) == ["User: Good day"]
