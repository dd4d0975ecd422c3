"""Where and how a handler of our own engine may make its model calls."""

import asyncio
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from stepscope.agents import Model
from tests.calls import http_rig
from tests.calls.http_clients import Chat, no_certificates
from tests.calls.http_rig import ASYNC_HANDLER

rig = http_rig.rig
server = http_rig.server


def answer_of(client, **options):
    return client.text(client.ask(**options))


def in_tasks(client, order):
    async def step(ctx):
        turns = [asyncio.Event() for _ in range(len(order) + 1)]

        async def ask(number):
            await turns[order.index(number)].wait()
            parts = await client.ask_async()
            turns[order.index(number) + 1].set()
            return client.text(parts)

        turns[0].set()
        return await asyncio.gather(*map(ask, sorted(order)))

    return step


def in_threads(client, order):
    def step(ctx):
        turns = [threading.Event() for _ in range(len(order) + 1)]

        def ask(number):
            turns[order.index(number)].wait()
            try:
                return answer_of(client)
            finally:
                turns[order.index(number) + 1].set()

        turns[0].set()
        with ThreadPoolExecutor(len(order)) as pool:
            return list(pool.map(ask, sorted(order)))

    return step


@pytest.mark.parametrize("in_parallel", [in_tasks, in_threads])
async def test_equal_parallel_calls_each_get_their_own_answer_whichever_comes_first(rig, server, in_parallel):
    outputs = await rig.run(in_parallel(Chat(server), [2, 0, 1]))
    assert outputs == [["Answer 2.", "Answer 3.", "Answer 1."]]
    assert await rig.again(step=in_parallel(Chat(server), [1, 2, 0])) == outputs
    assert await rig.audit() == []
    assert (len(server.requests), rig.tokens()) == (3, server.tokens)


async def test_a_handlers_retry_makes_its_model_calls_anew(rig, server):
    async def step(ctx):
        answer = Chat(server).text(await Chat(server).ask_async())
        if answer == "Answer 1.":
            raise ValueError("That will not do.")
        return answer

    source = ASYNC_HANDLER.replace("@ss.executor", "@ss.executor(retry=ss.Retry(attempts=2, delay=0))")
    assert await rig.run(step, source) == await rig.again() == ["Answer 2."]
    assert len(server.requests) == 2


@pytest.mark.parametrize(("kind", "refreshed"), [("read", "Answer 2."), ("effect", "Answer 1.")])
async def test_a_call_within_a_declared_one_is_shown_and_goes_with_it(rig, server, kind, refreshed):
    async def step(ctx):
        return await getattr(ctx, kind)("ask", lambda: answer_of(Chat(server)))

    assert await rig.run(step) == await rig.again() == ["Answer 1."]
    assert sorted(each.kind for each in rig.calls()) == sorted(["model", kind])
    assert await rig.again("refresh") == [refreshed]
    assert rig.tokens() == server.tokens


async def test_our_own_model_is_recorded_once(rig, server):
    async def step(ctx):
        return (await Model("mine", base_url=server.url).complete(ctx, "Hello.")).text

    assert await rig.run(step) == ["Answer 1."]
    assert [each.record.how for each in rig.calls()] == ["cached"]


async def test_a_client_that_sends_through_aiohttp_is_recorded_once(rig, server):
    import aiohttp

    class ThroughAiohttp(httpx2.AsyncBaseTransport):
        async def handle_async_request(self, request):
            async with aiohttp.ClientSession() as session, session.post(str(request.url), data=request.content) as sent:
                return httpx2.Response(sent.status, json=await sent.json())

    async def step(ctx):
        http_client = httpx2.AsyncClient(transport=ThroughAiohttp())
        async with Chat(server).open_async().with_options(http_client=http_client) as client:
            return (await Chat(server).create(client, "Hello.", False)).choices[0].message.content

    assert await rig.run(step) == await rig.again() == ["Answer 1."]
    assert (len(rig.calls()), len(server.requests)) == (1, 1)


async def test_a_new_run_asks_again(rig, server):
    assert await rig.run(lambda ctx: answer_of(Chat(server))) == ["Answer 1."]
    assert await rig.run(lambda ctx: answer_of(Chat(server))) == ["Answer 2."]


async def test_recording_can_be_turned_off(rig, server, monkeypatch):
    monkeypatch.setenv("STEPSCOPE_RECORD_CALLS", "0")
    assert await rig.run(lambda ctx: answer_of(Chat(server))) == ["Answer 1."]
    assert (await rig.again(), rig.calls()) == (["Answer 2."], [])


def test_a_program_that_runs_a_workflow_itself_is_not_patched():
    program = """
import asyncio, concurrent.futures, threading, httpx, stepscope as ss

@ss.executor
async def look(text: str, ctx: ss.Context) -> None:
    import httpx2
    functions = [httpx.Client.send, httpx2.AsyncClient.send, threading.Thread.start]
    functions += [asyncio.BaseEventLoop.create_task, concurrent.futures.ThreadPoolExecutor.submit]
    print([hasattr(each, "__wrapped__") for each in functions])

async def main():
    run = await ss.start(ss.WorkflowBuilder(look).build(), "go")
    async for _ in run.watch():
        pass

asyncio.run(main())
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == str([False] * 5)


async def test_a_growing_conversation_takes_space_in_proportion_to_what_was_new(tmp_path):
    def answer(request):
        message = {"role": "assistant", "content": f"{len(request.content)} " * 40}
        return httpx2.Response(200, json={"choices": [{"message": message}]})

    def talk(turns):
        messages = []
        with httpx2.Client(transport=httpx2.MockTransport(answer), verify=no_certificates()) as client:
            for turn in range(turns):
                messages.append({"role": "user", "content": f"Question {turn}. " * 20})
                response = client.post("http://model/v1/chat/completions", json={"model": "m", "messages": messages})
                messages.append(response.json()["choices"][0]["message"])
        return len(json.dumps(messages))

    async def stored_for(turns):
        rig = http_rig.Rig(tmp_path / str(turns))
        rig.folder.mkdir()
        [said] = await rig.run(lambda ctx: talk(turns))
        assert len(rig.calls()[-1].request["messages"]) == 2 * turns - 1
        await rig.__aexit__()
        return sum(path.stat().st_size for path in rig.folder.glob("runs.db*") if path.is_file()), said

    (small, _), (large, said) = await stored_for(50), await stored_for(150)
    assert large < 3.5 * small  # whole requests would take 9 times as much
    assert large < 12 * said  # and 75 times the conversation
