"""LangChain's chat models that send no HTTP request are recorded by their own methods."""

import json

import pytest

from stepscope.debug.call_editor import CallEditor
from stepscope.debug.calls.request_draft import RequestDraft
from stepscope.history.effects import ReuseOptions
from tests.calls import langchain_rig

flow = langchain_rig.flow

COUNTS = """
class Counts(BaseChatModel):
    model: str = "counter"
    temperature: float = 0.5
    api_key: str = "unset"

    @property
    def _llm_type(self):
        return "counts"

    def _generate(self, messages, stop=None, run_manager=None):
        return ChatResult(generations=[ChatGeneration(message=AIMessage(f"answer {did('model')}"))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        usage = {"input_tokens": 2, "output_tokens": 1, "total_tokens": 3}
        yield ChatGenerationChunk(message=AIMessageChunk("answer "))
        yield ChatGenerationChunk(message=AIMessageChunk(str(did("model")), usage_metadata=usage))

model = Counts(api_key="sk-not-to-be-stored")
"""

AWAITS = """
class Awaits(Counts):
    async def _agenerate(self, messages, stop=None, run_manager=None):
        return self._generate(messages)

    async def _astream(self, messages, stop=None, run_manager=None, **options):
        for chunk in self._stream(messages):
            yield chunk

model = Awaits()
"""


def asking(expression, models=COUNTS, options=""):
    prefix = "async " if "await" in expression or "async" in expression else ""
    return f"{models}\n{prefix}def ask(state):\n    return {{'said': {expression}}}\ngraph = nodes(ask{options})\n"


@pytest.mark.parametrize(
    ("expression", "models", "said"),
    [
        ("[model.invoke('a').content, model.invoke('a').content]", COUNTS, ["answer 1", "answer 2"]),
        ("[(await model.ainvoke('a')).content]", COUNTS, ["answer 1"]),
        ("[(await model.ainvoke('a')).content]", COUNTS + AWAITS, ["answer 1"]),
        ("[each.content for each in model.stream('a') if each.content]", COUNTS, ["answer ", "1"]),
        ("[each.content async for each in model.astream('a') if each.content]", COUNTS, ["answer ", "1"]),
        ("[each.content async for each in model.astream('a') if each.content]", COUNTS + AWAITS, ["answer ", "1"]),
        (
            "[each.content for each in model.batch(['a', 'b'], {'max_concurrency': 1})]",
            COUNTS,
            ["answer 1", "answer 2"],
        ),
    ],
    ids=["invoke", "ainvoke", "own ainvoke", "stream", "astream", "own astream", "batch"],
)
async def test_each_way_of_calling_is_recorded_once_and_reused(flow, expression, models, said):
    assert await flow.run(asking(expression, models)) == said
    assert len(flow.calls("model")) == len(flow.done())
    assert (await flow.again(), flow.done()) == (said, [])
    assert await flow.again("refresh") != said


async def test_a_call_is_shown_as_it_was_sent_and_no_key_is_stored(flow):
    options = "tools=[did], stop=['.'], extra={'headers': {'X': 'sk-not-to-be-stored'}, 'n': 1}"
    await flow.run(asking(f"[len(list(model.stream([('system', 'Be kind'), 'Hi'], {options})))]"))
    (call,) = flow.calls("model")
    prompt = call.prompt
    assert (call.name, prompt.instructions[0].text, prompt.messages[0][:2]) == ("counter", "Be kind", ("user", "Hi"))
    assert [each.name for each in prompt.tools] == ["did"]
    assert prompt.options == {"temperature": 0.5, "stop": ["."], "extra": {"headers": {"X": "(not stored)"}, "n": 1}}
    assert (call.answers[0].text, call.usage.input, call.usage.output) == ("answer 1", 2, 1)
    assert "model.stream" in flow.file.read_text().splitlines()[call.record.line - 1]
    assert "sk-not" not in repr(call.attempt)


async def test_a_failed_call_is_shown_without_its_key_and_made_again(flow):
    models = f"""{COUNTS}
class Fails(Counts):
    def _generate(self, messages, stop=None):
        did("try")
        raise OSError(self.api_key)

model = Fails(api_key="sk-not-to-be-stored").with_fallbacks([Asks()])
"""
    source = asking("[model.invoke('a').type]", models)
    assert await flow.run(source) == ["ai"]
    assert flow.calls("model")[0].outcome.error == "ModelCallFailed: OSError: (not stored)"
    assert (await flow.again(), flow.done()) == (["ai"], ["model", "try", "try"])


async def test_a_stream_stays_live_and_one_that_is_left_is_not_reused(flow):
    assert await flow.run(asking("[next(model.stream('a')).content, did('model')]")) == ["answer ", 1]
    assert not flow.calls("model")[0].attempt.is_done


@pytest.mark.parametrize(
    ("old", "new"), [("'a'", "'b'"), ("Counts(api", "Counts(temperature=0, api"), ('f"answer ', 'f"reply ')]
)
async def test_another_prompt_setting_or_code_is_a_new_call(flow, old, new):
    await flow.run(asking("[model.invoke('a').content]"))
    flow.edit(old, new)
    assert (await flow.again())[0].endswith(" 2")


async def test_a_fake_models_edited_answers_are_new_calls_and_its_stream_is_seen(flow):
    models = """
from langchain_core.language_models import GenericFakeChatModel
model = GenericFakeChatModel(messages=iter(["good day"]))
inner = nodes(lambda state: {"said": [model.invoke("a").content]})
"""
    source = asking("[each.content for each, _ in inner.stream(state, stream_mode='messages') if each.content]", models)
    assert await flow.run(source) == ["good", " ", "day"]
    assert (await flow.again(), len(flow.calls("model"))) == (["good", " ", "day"], 1)
    flow.edit("good day", "bye")
    assert await flow.again() == ["bye"]


@pytest.mark.parametrize(("old", "new"), [("invoke", "stream"), ("stream", "invoke")])
async def test_an_answer_serves_both_a_stream_and_a_plain_call(flow, old, new):
    ways = {"invoke": "[model.invoke('a').content]", "stream": "[''.join(each.content for each in model.stream('a'))]"}
    await flow.run(asking(ways[old]))
    flow.edit(ways[old], ways[new])
    assert await flow.again() == ["answer 1"]


async def test_structured_output_is_reused_and_can_be_typed(flow):
    models = """
import pydantic
class Mood(pydantic.BaseModel):
    word: str
model = Asks(calls=[("Mood", {"word": "calm"})]).with_structured_output(Mood)
"""
    assert await flow.run(asking("[model.invoke('a').word]", models)) == ["calm"]
    assert (await flow.again(), flow.done()) == (["calm"], ["model"])
    answer = json.dumps({"tool_calls": [{"name": "Mood", "arguments": {"word": "glad"}}]})
    assert await flow.again(ReuseOptions(typed={flow.calls("model")[0].attempt.call: answer})) == ["glad"]


async def test_a_typed_answer_is_streamed(flow):
    await flow.run(asking("[each.content for each in model.stream('a') if each.content]"))
    assert await flow.again(ReuseOptions(typed={flow.calls("model")[0].attempt.call: "No."})) == ["No."]


async def test_an_answer_that_cannot_be_stored_is_asked_for_again(flow):
    models = COUNTS.replace("""}"))])""", """}", additional_kwargs={"raw": (n for n in [7])}))])""")
    source = asking("[*model.invoke('a').additional_kwargs['raw']]", models)
    assert await flow.run(source) == [7]
    assert (await flow.again(), flow.done()) == ([7], ["model", "model"])


@pytest.mark.parametrize("prefix", ["", "async "])
async def test_a_retry_asks_the_model_anew_but_does_not_pay_again(flow, prefix):
    source = f'''{COUNTS}
@tool
def pay() -> int:
    """Pays."""
    return did("pay")

{prefix}def ask(state):
    said = [pay.invoke({{}}), model.invoke("a").content]
    if did("node") < 3:
        raise ConnectionError
    return {{"said": said}}

graph = nodes(ask, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
'''
    assert await flow.run(source) == [1, "answer 3"]
    assert flow.done() == ["model"] * 3 + ["node"] * 3 + ["pay"]
    assert (await flow.again(), flow.done()) == ([1, "answer 3"], ["node"])


async def test_an_edited_request_is_resent_to_the_same_model(flow):
    models = COUNTS.replace("answer {did('model')}", "{self.model} {self.temperature} {messages[-1].content}")
    assert await flow.run(asking("[model.invoke('a').content]", models)) == ["counter 0.5 a"]
    editor = CallEditor(flow.debugger, flow.first, flow.calls("model")[0].attempt)
    draft = RequestDraft(editor.original)
    draft.set_text(draft.prompt.messages[0].text_path, "b")
    draft.set_model("other")
    draft.set_options('{"temperature": 1}')
    await editor.fork_with(await editor.resend(draft))
    assert await flow.go_on() == ["other 1 b"]


async def test_a_model_that_passes_its_calls_to_another_is_recorded_once(flow):
    models = f"""{COUNTS}
class Router(Asks):
    def _generate(self, messages, stop=None, run_manager=None):
        return ChatResult(generations=[ChatGeneration(message=Counts().invoke(messages))])

model = Router()
"""
    assert await flow.run(asking("[model.invoke('a').content]", models)) == ["answer 1"]
    assert (await flow.again(), [each.name for each in flow.calls("model")]) == (["answer 1"], ["counter"])
