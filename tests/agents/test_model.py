import asyncio
import gzip
import logging
import subprocess
import sys
import threading
import time
import zipfile

import pytest

import stepscope as ss
from stepscope.agents import Model, ModelError, Reply
from stepscope.history.call_records import AttemptRecord, OutcomeRecord
from stepscope.history.manager import record_store_of
from tests.agents import fake_model as fake
from tests.agents.chains import asking, chain, error_of, result_of, run_chain
from tests.engine.parts import in_new_process, only, rehydrated
from tests.support import drain

KEY = "sk-test-0123456789abcdef"


def streamed(events):
    return [event.text for event in only(ss.TextStreamed, events)]


@pytest.mark.parametrize("stream", [True, False])
async def test_a_reply_has_its_text_and_tokens_and_options_reach_the_endpoint(server, stream):
    server.script += ["It is a bee."]
    model = Model("m", base_url=server.url, stream=stream, temperature=0.5, top_k=3, seed=1)
    run = await run_chain(asking(model, temperature=0, seed=None))
    assert run.outputs == [Reply("It is a bee.", input_tokens=3, output_tokens=4)]
    assert streamed(run.events) == (["It", " is", " a", " bee."] if stream else [])
    sent = {key: value for key, value in server.requests[0].items() if not key.startswith("stream")}
    assert sent == {
        "model": "m",
        "messages": [{"role": "user", "content": "What is it?"}],
        "temperature": 0,
        "top_k": 3,
    }


async def test_text_arrives_while_the_model_is_still_writing(server):
    server.script += [fake.Reply("one two", hold=(go_on := threading.Event()))]
    run = await ss.start(chain(asking(Model("m", base_url=server.url))), "")
    async for event in run.watch():
        if isinstance(event, ss.TextStreamed):
            go_on.set()
    assert run.outputs[0].text == "one two"


async def test_going_back_and_starting_again_are_free(server, manager):
    server.script += ["first answer", "second answer"]
    ask = asking(Model("m", base_url=server.url))
    run = await run_chain(ask, manager=manager)
    again = await run_chain(ask, manager=manager)
    fork = await rehydrated(chain(ask), manager, run, 0)
    events = await drain(fork)
    assert fork.outputs == again.outputs == run.outputs
    assert (len(server.requests), streamed(events)) == (1, ["first answer"])

    fresh = await rehydrated(chain(ask), manager, run, 0, effects="refresh")
    await drain(fresh)
    assert fresh.outputs[0].text == "second answer"


async def test_asking_the_same_again_on_one_branch_gets_a_second_sample(server):
    server.script += ["heads", "tails"]
    model = Model("m", base_url=server.url)

    async def twice(ctx, message):
        return [(await model.complete(ctx, "Toss")).text for _ in range(2)]

    assert await result_of(twice) == ["heads", "tails"]


def test_new_ids_and_reordered_keys_hit_the_cache_in_a_new_process_and_another_model_misses(server, tmp_path):
    def ask(name, messages):
        body = f"""
            model = Model({name!r}, base_url={server.url!r})
            print(await result_of(lambda ctx, _: model.complete(ctx, {messages!r}), manager=manager))
        """
        imports = "from stepscope.agents import Model\nfrom tests.agents.chains import result_of"
        return in_new_process(tmp_path, body, imports)

    call = {"id": "call_x", "type": "function", "function": {"name": "add", "arguments": '{"a": 1, "b": 2}'}}
    first = [
        {"id": "m1", "role": "user", "content": "Add them"},
        {"id": "m2", "role": "assistant", "content": None, "tool_calls": [call]},
        {"id": "m3", "role": "tool", "tool_call_id": "call_x", "content": "3"},
    ]
    call = {"function": {"arguments": '{"b":2,"a":1}', "name": "add"}, "type": "function", "id": "call_y"}
    second = [
        {"content": "Add them", "role": "user", "id": "n1"},
        {"tool_calls": [call], "role": "assistant", "id": "n2"},
        {"content": "3", "tool_call_id": "call_y", "role": "tool", "id": "n3"},
    ]
    server.script += ["three", "drei"]
    assert "three" in ask("m", first)
    assert "three" in ask("m", second)
    assert len(server.requests) == 1
    assert "drei" in ask("other", second)
    assert server.requests[1]["messages"][2] == {"content": "3", "tool_call_id": "call_y", "role": "tool"}


async def test_another_option_or_endpoint_misses(server, manager):
    with fake.FakeModel("elsewhere") as other:
        server.script += ["cold", "warm"]
        asks = [Model("m", base_url=server.url), Model("m", base_url=server.url, temperature=1)]
        asks += [Model("m", base_url=other.url), Model("m", base_url=server.url + "/", stream=False)]
        texts = [(await result_of(asking(model), manager=manager)).text for model in asks]
    assert texts == ["cold", "warm", "elsewhere", "cold"]


async def test_an_answer_past_its_maximum_age_is_asked_for_again(server, manager, monkeypatch):
    server.script += ["old news", "new news"]
    ask = asking(Model("m", base_url=server.url, max_age=3600))
    texts = []
    now = time.time
    for later in (0, 1800, 3700, 3800):
        monkeypatch.setattr(time, "time", lambda later=later: now() + later)
        texts.append((await result_of(ask, manager=manager)).text)
    assert texts == ["old news", "old news", "new news", "new news"]


async def test_429s_are_retried_and_then_reported(server):
    server.script += [fake.Refusal(429), fake.Refusal(429), "at last", *[fake.Refusal(429, "Slow down.")] * 2]
    assert (await result_of(asking(Model("m", base_url=server.url)))).text == "at last"
    error = await error_of(asking(Model("m", base_url=server.url, retries=1)))
    assert (type(error), error.status) == (ModelError, 429)
    assert str(error) == f"m at {server.url} refused with 429: Slow down."


@pytest.mark.parametrize("cut", ["break_after", "end_after"])
async def test_half_an_answer_is_neither_used_nor_cached(server, manager, cut):
    server.script += [fake.Reply("half of it all", **{cut: 2})] * 2 + ["all of it"]
    ask = asking(Model("m", base_url=server.url))
    assert "broke off its answer" in str(await error_of(ask, manager=manager))
    assert (await result_of(ask, manager=manager, retry=ss.Retry(delay=0))).text == "all of it"


async def test_an_endpoint_that_is_down_silent_or_not_one_is_named(server):
    server.script += [fake.Reply("one two", hold=(go_on := threading.Event()))]
    assert "silent for 0.5 seconds" in str(await error_of(asking(Model("m", base_url=server.url, timeout=0.5))))
    go_on.set()
    assert "404" in str(await error_of(asking(Model("m", base_url=server.url.removesuffix("/v1")))))
    server.stop()
    error = await error_of(asking(Model("m", base_url=server.url, retries=0)))
    assert str(error).startswith(f"m at {server.url} gave no answer")


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(("kind", "body"), [("text/html", "<p>Log in</p>"), ("application/json", '{"ok": true}')])
async def test_a_page_in_place_of_a_completion_is_refused(kind, body, stream):
    async def answer(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
        writer.write(f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as site:
        model = Model("m", base_url=f"http://127.0.0.1:{site.sockets[0].getsockname()[1]}", stream=stream)
        assert "something other than a chat completion" in str(await error_of(asking(model)))


async def test_cancelling_stops_a_stream_and_resuming_asks_again(server, manager):
    server.script += [fake.Reply("never done", hold=(go_on := threading.Event())), "done"]
    ask = asking(Model("m", base_url=server.url))
    async with await ss.start(chain(ask), "", checkpoints=manager) as run:
        async for event in run.watch():
            if isinstance(event, ss.TextStreamed):
                await run.cancel()
    go_on.set()
    resumed = await ss.resume(chain(ask), run.id, checkpoints=manager)
    await drain(resumed)
    assert resumed.outputs[0].text == "done"


async def test_the_environment_gives_the_endpoint_and_only_that_gets_the_usual_key(server, monkeypatch):
    server.otherwise = lambda body: "ok"
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    await result_of(asking(Model("m")))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OTHER", "another-credential\n")
    for model in (Model("m"), Model("m", base_url=server.url), Model("m", base_url=server.url, api_key_env="OTHER")):
        await result_of(asking(model))
    keys = [headers["authorization"].removeprefix("Bearer ") for headers in server.headers]
    assert keys == ["none", KEY, "none", "another-credential"]


async def test_a_missing_key_is_named_but_a_replay_needs_none(server, manager, monkeypatch):
    server.script += ["ok", fake.Refusal(401)]
    ask = asking(Model("m", base_url=server.url, api_key_env="MY_CREDENTIAL"))
    monkeypatch.setenv("MY_CREDENTIAL", KEY)
    await result_of(ask, manager=manager)
    monkeypatch.delenv("MY_CREDENTIAL")
    assert (await result_of(ask, manager=manager)).text == "ok"
    assert str(await error_of(ask)) == "The environment variable MY_CREDENTIAL is not set."
    assert "api_key_env" in str(await error_of(asking(Model("m", base_url=server.url))))


async def test_a_key_reaches_no_store_log_or_export_even_if_the_endpoint_repeats_it(
    server, tmp_path, monkeypatch, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("MY_CREDENTIAL", KEY)
    server.script += [f"Your key is {KEY} today", fake.Refusal(401, f"Incorrect API key provided: {KEY}.")]
    model = Model("m", base_url=server.url, api_key_env="MY_CREDENTIAL")
    async with ss.CheckpointManager.json_directory(tmp_path / "runs") as manager:
        run = await run_chain(asking(model), asking(model, "And now?"), manager=manager)
        await manager.export(run.id, tmp_path / "export.json")
        recorded = [str(record_store_of(manager).read(kind, run.id)) for kind in (AttemptRecord, OutcomeRecord)]
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert "Incorrect API key provided: ${MY_CREDENTIAL}" in str(run.error)
    assert run.outputs[0].text == "Your key is ${MY_CREDENTIAL} today"
    files = [unpacked(path) for path in tmp_path.rglob("*") if path.is_file()]
    assert sum("Incorrect API key" in text for text in files) > 1
    said = [*capfd.readouterr(), caplog.text, run.error.traceback, str(run.error.__cause__), *streamed(run.events)]
    assert [text for text in (*files, *recorded, *said) if KEY in text] == []


def unpacked(path):
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return str([archive.read(name) for name in archive.namelist()])
    data = path.read_bytes()
    return str(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"api_key": KEY}, "Keys come from the environment"),
        ({"api_key_env": KEY}, "not the key"),
        ({"extra_headers": {"Authorization": KEY}}, "would be recorded"),
        ({"base_url": f"http://me:{KEY}@127.0.0.1/v1"}, "no password"),
        ({"base_url": f"http://127.0.0.1/v1?key={KEY}"}, "no query"),
        ({"base_url": "localhost:8080"}, "must be like http://"),
        ({"base_url": "http://127.0.0.1:port"}, "must be like http://"),
    ],
)
def test_a_misplaced_key_or_a_bad_address_is_refused_without_being_repeated(arguments, message):
    with pytest.raises(ss.StepscopeError, match=message) as refusal:
        Model("m", **arguments)
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ([], "has no messages"),
        ({"role": "user", "content": "hi"}, "not a dict"),
        (["hi"], "Message 0 of the prompt"),
        ([{"role": "user", "content": {1, 2}}], "cannot be written as JSON"),
        ("\ud800", "cannot be written as JSON"),
    ],
)
async def test_a_bad_prompt_is_explained(server, prompt, message):
    assert message in str(await error_of(asking(Model("m", base_url=server.url), prompt)))
    assert server.requests == []


async def test_a_missing_extra_gives_the_command(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    assert "pip install 'stepscope[models]'" in str(await error_of(asking(Model("m", base_url=server.url))))


def test_the_extras_are_imported_only_when_used():
    script = "import sys, stepscope.agents as a; a.Model('m'); a.Memory('m.db', embeddings=True); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "stepscope.agents" in modules
    assert not {"openai", "fastembed"} & set(modules)
