from datetime import date
from typing import Literal

import pytest

import stepscope as ss
from stepscope.agents import Memory, Model
from tests.agents.chains import chain, error_of, result_of, run_chain
from tests.agents.fake_model import Reply
from tests.engine.parts import rehydrated
from tests.support import drain


class MailTools:
    def __init__(self):
        self.sent = []
        self.looked_up = []

    def mail(self, to: str, on: date, idempotency_key: str, copy: Literal["me", "nobody"] = "nobody") -> dict:
        """Send a mail."""
        self.sent.append((to, on, copy, idempotency_key))
        return {"sent": on}

    async def look_up(self, name: str) -> str:
        self.looked_up.append(name)
        return f"{name}@example.com"


def chatting(server, stream=True, **options):
    async def chat(ctx, message):
        conversation = ctx.state.setdefault("conversation", [{"role": "user", "content": "Write to Ada"}])
        await Model("m", base_url=server.url, stream=stream).chat(ctx, conversation, **options)
        return conversation

    return chat


MAIL = ("mail", {"to": "ada@example.com", "on": "2030-01-02"})


@pytest.mark.parametrize("stream", [True, False])
async def test_the_model_is_told_of_tools_and_gets_their_results(server, stream):
    server.script += [Reply("Let me see.", [("look_up", {"name": "ada"}), MAIL]), "Sent."]
    mail_tools = MailTools()
    conversation = await result_of(chatting(server, stream, tools=[mail_tools.mail], reads=[mail_tools.look_up]))

    assert [(each["role"], each["content"]) for each in conversation[1:]] == [
        ("assistant", "Let me see."),
        ("tool", "ada@example.com"),
        ("tool", '{"sent": "2030-01-02"}'),
        ("assistant", "Sent."),
    ]
    assert [call["id"] for call in conversation[1]["tool_calls"]] == [
        each["tool_call_id"] for each in conversation[2:4]
    ]
    assert server.requests[1]["messages"] == conversation[:-1]
    assert mail_tools.sent[0][:3] == ("ada@example.com", date(2030, 1, 2), "nobody")
    mail = server.requests[0]["tools"][0]["function"]
    assert (mail["name"], mail["description"], mail["parameters"]["required"]) == ("mail", "Send a mail.", ["to", "on"])
    assert list(mail["parameters"]["properties"]) == ["to", "on", "copy"]


async def test_a_tool_is_not_run_again_by_going_back_but_is_by_a_new_run(server, manager):
    server.script += [Reply(calls=[MAIL]), "Sent."]
    mail_tools = MailTools()
    chat = chatting(server, tools=[mail_tools.mail])
    run = await run_chain(chat, manager=manager)
    fork = await rehydrated(chain(chat), manager, run, 0)
    await drain(fork)
    assert (fork.outputs, len(mail_tools.sent)) == (run.outputs, 1)

    await run_chain(chat, manager=manager)
    assert (len({key for *_, key in mail_tools.sent}), len(server.requests)) == (2, 2)


async def test_a_tool_that_timed_out_is_put_to_a_person(server):
    def pay(amount: int) -> str:
        raise TimeoutError

    server.script += [Reply(calls=[("pay", {"amount": 5})]), "Paid."]
    run = await ss.start(chain(chatting(server, tools=[pay])), "")
    await drain(run, [{"result": "it went through"}])
    assert [each["content"] for each in run.outputs[0][2:]] == ["it went through", "Paid."]
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (("fax", {}), "there is no tool fax. There are: mail."),
        (("mail", '{"to": "ada'), "Invalid JSON"),
        (("mail", "[]"), "arguments: Input should be an object"),
        (("mail", {"to": "ada"}), "on: Field required"),
        (("mail", {**MAIL[1], "idempotency_key": "mine"}), "idempotency_key: Extra inputs are not permitted"),
    ],
)
async def test_the_model_is_told_of_its_mistakes(server, call, told):
    server.script += [Reply(calls=[call]), "Sorry."]
    mail_tools = MailTools()
    conversation = await result_of(chatting(server, tools=[mail_tools.mail]))
    assert told in conversation[2]["content"]
    assert mail_tools.sent == []


async def test_a_tool_that_raises_fails_the_step_and_a_retry_repeats_only_that(server):
    failures = [ValueError("The printer is jammed")] * 2

    def print_it() -> str:
        if failures:
            raise failures.pop()
        return "printed"

    server.script += [Reply(calls=[("print_it", "")]), Reply(calls=[MAIL, ("print_it", {})]), "Done."]
    mail_tools = MailTools()
    chat = chatting(server, tools=[mail_tools.mail, print_it])
    assert str(await error_of(chat)) == "The printer is jammed"
    conversation = await result_of(chat, retry=ss.Retry(delay=0))
    assert [each["role"] for each in conversation] == ["user", "assistant", "tool", "tool", "assistant"]
    assert (len(mail_tools.sent), len(server.requests)) == (1, 3)


async def test_a_model_that_never_stops_calling_is_stopped(server):
    server.otherwise = lambda body: Reply(calls=[("look_up", {"name": "ada"})])
    error = await error_of(chatting(server, reads=[MailTools().look_up], max_turns=3))
    assert ("after 3 turns" in str(error), len(server.requests)) == (True, 3)


async def test_a_tool_with_ctx_can_use_a_memory_and_each_branch_gets_its_own(server, manager, tmp_path):
    memory = Memory(tmp_path / "memory.db")

    async def note(ctx, message):
        await memory.remember(ctx, message)

    async def search(ctx: ss.Context, query: str) -> list[str]:
        return [each.text for each in await memory.recall(ctx, query)]

    server.script += [Reply(calls=[("search", {"query": "bee"})]), "Found.", "Found another."]
    steps = note, chatting(server, tools=[search])
    run = await run_chain(*steps, manager=manager, message="first bee")
    fork = await rehydrated(chain(*steps), manager, run, 0, edits={"message": "second bee"})
    await drain(fork)
    assert [each.outputs[1][2]["content"] for each in (run, fork)] == ['["first bee"]', '["second bee"]']
    assert list(server.requests[0]["tools"][0]["function"]["parameters"]["properties"]) == ["query"]


async def test_a_memory_inside_a_recorded_tool_is_refused_as_it_would_cross_branches(server, tmp_path):
    async def chat(ctx, message):
        async def search(query: str):
            return await Memory(tmp_path / "memory.db").recall(ctx, query)

        await chatting(server, reads=[search])(ctx, message)

    server.script += [Reply(calls=[("search", {"query": "bee"})])]
    assert "search uses a memory, so it must have a parameter ctx" in str(await error_of(chat))


def blocking(ctx): ...


def starred(*names: str): ...


def opaque(mail_tools: MailTools): ...


def aged(max_age: int): ...


@pytest.mark.parametrize(
    ("reads", "message"),
    [
        ([lambda: 1], "a function with a name"),
        ([starred], "must take names by keyword"),
        ([blocking], "must be async"),
        ([opaque], "opaque have no JSON form"),
        ([aged], "cannot have a parameter max_age"),
        ([MailTools().look_up, MailTools().look_up], "Two tools are named look_up"),
    ],
)
async def test_a_function_that_cannot_be_a_tool_is_refused_before_any_call(server, reads, message):
    assert message in str(await error_of(chatting(server, reads=reads)))
    assert server.requests == []
