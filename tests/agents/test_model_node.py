import pytest

import stepscope as ss
from stepscope.design.export.python import to_python
from tests.agents.fake_model import Reply, answer
from tests.engine.parts import driven, resumed

DESIGN = """
stepscope: 1
start: ask
executors:
  ask:
    use: model
    with: {{model: m, base_url: "{url}", {arguments}}}
  done: {{use: output}}
edges:
  - {{from: ask, to: done}}
  - {{from: ask, to: ask, when: "message == 'again'"}}
"""


@pytest.fixture
def design(tmp_path, server):
    def write(arguments):
        (tmp_path / "ask.yaml").write_text(DESIGN.format(url=server.url, arguments=arguments))
        return tmp_path / "ask.yaml"

    return write


async def test_it_fills_its_templates_and_its_export_hits_the_same_cache(design, server, manager, tmp_path):
    server.script += ["Paris"]
    path = design('system: "Step {{ step }}.", prompt: "Capital of {{ message.land }}?", max_tokens: 5')
    run = await driven(ss.load_design(path), {"land": "France"}, manager)
    assert run.outputs == ["Paris"]
    assert [each["content"] for each in server.requests[0]["messages"]] == ["Step 1.", "Capital of France?"]
    assert (server.requests[0]["max_tokens"], "temperature" in server.requests[0]) == (5, False)

    exported = {}
    exec(to_python(path, tmp_path), exported)
    assert (await driven(exported["build"](), {"land": "France"}, manager)).outputs == ["Paris"]


@pytest.mark.parametrize(("kept", "sent"), [("true", ["hello", "again", "again"]), ("false", ["again"])])
async def test_it_can_keep_a_conversation(design, server, kept, sent):
    server.script += ["again", "bye"]
    run = await driven(ss.load_design(design(f"conversation: {kept}")), "hello")
    assert (run.outputs, [each["content"] for each in server.requests[1]["messages"]]) == (["again", "bye"], sent)


def test_a_key_in_the_design_is_a_problem_with_its_line(design):
    with pytest.raises(ss.StepscopeError, match=r"ask.yaml.*5.*not the key"):
        ss.load_design(design("api_key_env: sk-0123456789"))


@pytest.mark.parametrize(
    ("arguments", "item", "named"),
    [
        ("", Reply("Par", finish="length"), "'length'. Set max_tokens"),
        ("max_tokens: 5", Reply("Par", finish="content_filter"), "'content_filter'"),
        (
            "max_tokens: 5",
            answer(True, {}, finish_reason="error", error={"message": "Gone."}),
            "'error'. It said: Gone.",
        ),
        ("", answer(True, {"refusal": "I cannot."}), "'refusal'. It said: I cannot."),
    ],
)
async def test_it_fails_on_an_incomplete_answer_and_then_asks_again(design, server, manager, arguments, item, named):
    server.script += [item, "Paris"]
    path = design(arguments)
    run = await driven(ss.load_design(path), "France", manager)
    assert (run.status, run.outputs, f"its finish reason is {named}" in str(run.error)) == ("failed", [], True)
    await run.close()
    assert (await resumed(ss.load_design(path), manager, run)).outputs == ["Paris"]


async def test_an_answer_that_its_own_limit_cut_is_sent_on_with_a_warning(design, server, manager, caplog):
    server.script += [Reply("Par", finish="length"), Reply("Pa", finish="MAX_TOKENS")]
    path = design("max_tokens: 1")
    runs = [await driven(ss.load_design(path), "France", manager) for _ in range(2)]
    assert [run.outputs for run in runs] == [["Par"], ["Pa"]]
    assert sum("It is sent on, as max_tokens is set." in each for each in caplog.messages) == 2
