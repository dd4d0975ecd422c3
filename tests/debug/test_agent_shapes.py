"""Conversations, plans and artifacts are known by their shape, from history alone."""

import codecs

import pytest

from stepscope.debug.agents.artifacts import ArtifactRef, save, text_of
from stepscope.debug.agents.calls import usage_of
from stepscope.debug.agents.plans import checklist_of, is_plan
from stepscope.debug.queries.chats import ChatTurn, Tokens, conversations, is_conversation, one_line_summary, turn_of
from stepscope.errors import StepscopeError
from stepscope.values.codec import Codec
from stepscope.values.parts import items_of

tree = Codec().encode


def turns(conversation):
    assert is_conversation(tree(conversation))
    return [turn_of(each) for each in items_of(tree(conversation))]


def test_openai_messages():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    call = {"id": "c", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
    assert turns(
        [
            {"role": "developer", "content": "Be brief"},
            {"role": "user", "name": "Ada", "content": [{"type": "text", "text": "Look"}, picture]},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            42,
            ("human", "Thanks"),
        ]
    ) == [
        ChatTurn("system", "Be brief"),
        ChatTurn("user", "Look\n[image_url]", "Ada"),
        ChatTurn("assistant", "", calls=("add(a=1)",)),
        ChatTurn("", "42"),
        ChatTurn("user", "Thanks"),
    ]


def test_langchain_messages_as_objects_and_as_dicts():
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

    block = {"type": "tool_use", "id": "c", "name": "add", "input": {"a": 1}}
    messages = [
        HumanMessage(["One", {"type": "text", "text": "two"}]),
        AIMessage(
            [block],
            tool_calls=[{"id": "c", "name": "add", "args": {"a": 1}}],
            usage_metadata={"input_tokens": 3, "output_tokens": 2, "total_tokens": 5},
        ),
        ToolMessage("3", tool_call_id="c", name="add"),
    ]
    expected = [ChatTurn("user", "One\ntwo"), ChatTurn("assistant", "", "", ("add(a=1)",), Tokens(3, 2))]
    assert turns(messages) == turns(messages_to_dict(messages)) == [*expected, ChatTurn("tool", "3", "add")]


@pytest.mark.parametrize(
    "value",
    [[], "user", [{"role": "admin", "text": "x"}], [{"role": "user", "name": "Ada"}], [{"type": 1}], [["user", "hi"]]],
)
def test_other_values_are_no_conversations(value):
    assert not is_conversation(tree(value))


async def test_conversations_are_found_wherever_a_checkpoint_holds_them(debuggers):
    debugger = await debuggers.on("""
        TALK = [{"role": "user", "content": "hi"}]

        @ss.executor
        async def work(n: int | dict, ctx):
            ctx.state["threads"] = {"ada": {"messages": TALK}}
            ctx.shared["chat"] = TALK
            ctx.send({"history": TALK})
            ctx.output(TALK)

        workflow = ss.WorkflowBuilder(work, default_input=0).add_edge(work, work).build()
    """)
    await debugger.go(1)
    assert {each.name: each.is_state for each in conversations(debugger.history.selection.checkpoint_data)} == {
        "shared.chat": True,
        "work.threads.ada.messages": True,
        "work → work: history": False,
        "outputs[0]": False,
    }


async def test_an_answer_that_is_passed_on_counts_its_tokens_once(debuggers):
    debugger = await debuggers.finished("""
        @ss.executor
        async def work(talk: list, ctx):
            answer = {"role": "assistant", "content": "hi", "usage": {"prompt_tokens": ctx.step}}
            if ctx.step < 5:
                ctx.send([*talk, answer] if ctx.step % 2 else talk)

        workflow = ss.WorkflowBuilder(work, default_input=[]).add_edge(work, work).build()
    """)
    selection = debugger.history.selection
    assert [usage_of(selection.moved_to(position)).spent.input for position in range(len(selection.line))] == [
        0,
        1,
        0,
        3,
        0,
        0,
    ]


def test_a_plan_may_be_a_plain_mapping():
    steps = [{"name": "a", "status": "completed"}, {"description": "b", "status": "in_progress"}, "c"]
    plan = tree({"goal": "g", "steps": steps})
    checklist = checklist_of(plan)
    assert [item[:2] for item in checklist.items] == [("a", "done"), ("b", "running"), ("c", "pending")]
    assert (is_plan(plan), checklist.current, checklist.progress) == (True, 1, "1 of 3 done")
    assert not is_plan(tree({"goal": "fit", "steps": [10_000]}))


@pytest.mark.parametrize(
    ("data", "media_type"),
    [
        ("é\r\nb".encode(), "application/json"),
        (codecs.BOM_UTF8 + "é\rb".encode(), "text/plain; charset=utf-8"),
        ("é\nb".encode("utf-16"), "text/plain"),
        ("é\nb".encode("utf-32"), "text/plain"),
        ("é\nb".encode("cp1252"), "text/csv"),
        ("é\nb".encode("cp437"), "text/plain; charset=cp437"),
        ("é\nb".encode(), "text/plain; charset=hex"),
    ],
)
def test_a_text_is_previewed_however_it_was_saved(data, media_type):
    assert text_of(data, media_type) == "é\nb"


def test_an_artifact_names_no_folder_and_a_failed_save_is_explained(tmp_path):
    names = [ArtifactRef(name, "", 0, "").file_name for name in ("/a/b.txt", "..\\c:d", "..")]
    assert names == ["b.txt", "c_d", "artifact"]
    with pytest.raises(StepscopeError, match="cannot be written"):
        save(b"", tmp_path)


@pytest.mark.parametrize(
    ("value", "line"),
    [
        ({"messages": [("user", "Hi"), {"type": "ai", "content": "Good\nday"}], "turns": 1}, "assistant: Good day"),
        ([{"role": "assistant", "tool_calls": [{"name": "add", "args": {"a": 1}}]}], "assistant: add(a=1)"),
        ({"agent_response": {"messages": [{"role": "assistant", "name": "critic", "text": "No"}]}}, "critic: No"),
        ({"messages": ["plain"]}, "messages: ['plain']"),
        ({"messages": []}, "messages: []"),
    ],
)
def test_a_value_that_carries_chat_messages_is_summed_up_by_the_last(value, line):
    assert one_line_summary(tree(value), 80) == line
