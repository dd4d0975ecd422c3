"""Against a real llama-server."""

import openai

import stepscope as ss
from stepscope.agents import Model
from stepscope_resources.examples import research
from tests.agents.chains import chain, error_of, result_of, run_chain
from tests.calls import http_rig
from tests.engine.parts import driven, only, rehydrated
from tests.support import drain

rig = http_rig.rig


async def test_it_streams_a_right_answer_and_counts_its_tokens(llama):
    model = Model(llama.model, base_url=llama.url, temperature=0, max_tokens=12)
    run = await run_chain(lambda ctx, _: model.complete(ctx, "What is the capital of France?"))
    reply = run.outputs[0]
    pieces = [event.text for event in only(ss.TextStreamed, run.events)]
    assert "Paris" in reply.text
    assert len(pieces) > 3 and "".join(pieces) == reply.text
    assert reply.input_tokens > 7 and len(pieces) <= reply.output_tokens <= 12


async def test_an_unseeded_run_replays_identically_with_the_server_stopped(llama, tmp_path):
    model = Model(llama.model, base_url=llama.url, temperature=1, max_tokens=24, retries=0)

    async def tell(ctx, message):
        story = ctx.shared.setdefault("story", [])
        story.append({"role": "user", "content": "Go on." if story else "Make up a story about a strange animal."})
        return (await model.chat(ctx, story)).text

    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        first = await run_chain(tell, tell, tell, manager=manager)
        uncached = await run_chain(tell, tell, tell)
    assert first.status == uncached.status == "finished"
    assert first.outputs != uncached.outputs

    llama.stop()
    assert "gave no answer" in str(await error_of(tell))
    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        replay = await rehydrated(chain(tell, tell, tell), manager, first, 0)
        await drain(replay)
        stories = [(await manager.load(run.head)).shared["story"] for run in (first, replay)]
    assert replay.outputs == first.outputs
    assert stories[0] == stories[1]


async def test_a_prompt_beyond_the_context_gets_the_servers_reason(llama):
    model = Model(llama.model, base_url=llama.url, stream=False, max_tokens=1)
    assert (await result_of(lambda ctx, _: model.complete(ctx, "Hello"))).finish_reason == "length"
    error = await error_of(lambda ctx, _: model.complete(ctx, "word " * 3000))
    assert (error.status, "context" in str(error)) == (400, True)


async def test_the_research_example_uses_a_model_when_one_is_configured(llama, monkeypatch):
    monkeypatch.setenv("STEPSCOPE_MODEL", llama.model)
    monkeypatch.setenv("OPENAI_BASE_URL", llama.url)
    monkeypatch.setattr(research, "Model", lambda name, **_: Model(name, max_completion_tokens=16))  # to be quick
    async with ss.CheckpointManager.in_memory() as manager:
        run = await driven(research.build(), research.QUESTION, manager, [True])
        assert run.outputs == ["Posted as report 1"], run.error
        report = await manager.content(run.id, (await manager.load(run.head)).state["writer"]["report"].sha256)
    assert b"Written by the model smollm2." in report and b"extractive, no model" not in report


async def test_the_debugger_records_a_bare_client_and_goes_back_with_the_server_stopped(llama, rig):
    counted = []

    def tell(ctx):
        messages = [{"role": "user", "content": "Make up a story about a strange animal."}]
        options = {"model": llama.model, "temperature": 1, "max_tokens": 24}
        with openai.OpenAI(base_url=llama.url, api_key="any", max_retries=0) as client:
            whole = client.chat.completions.create(messages=messages, **options)
            messages += [whole.choices[0].message.to_dict(), {"role": "user", "content": "Go on."}]
            options |= {"stream": True, "stream_options": {"include_usage": True}}
            *chunks, last = client.chat.completions.create(messages=messages, **options)
        counted[:] = [whole.usage, last.usage]
        return [messages[1]["content"], [piece for each in chunks if (piece := each.choices[0].delta.content)]]

    outputs = await rig.run(tell)
    assert rig.tokens() == (
        sum(each.prompt_tokens for each in counted),
        sum(each.completion_tokens for each in counted),
    )
    assert [each.answers[0].text for each in rig.calls()] == [outputs[0][0], "".join(outputs[0][1])]
    llama.stop()
    assert await rig.again() == outputs
    assert "Connection error" in await rig.again("refresh")
