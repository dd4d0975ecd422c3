import datetime
import json
import shutil
from importlib import resources
from urllib.parse import parse_qs, unquote

import pytest

import stepscope as ss
from stepscope.design.editing.document import DesignDocument
from stepscope.design.model.design import DesignError
from stepscope.graph.program import Program
from stepscope.graph.topology import differences
from stepscope.history.manager import record_store_of
from stepscope.history.requests import read_requests
from tests.support import checkpoint_at, drain

EXAMPLES = resources.files("stepscope_resources.examples")


@pytest.fixture
def manager():
    return ss.CheckpointManager.in_memory()


@pytest.fixture
def game(tmp_path):
    return shutil.copy(EXAMPLES / "guess_designed.yaml", tmp_path / "game.yaml")


@pytest.fixture
def chain(write, manager):
    """Runs executors one after another into an output."""

    async def chain(message, *executors, answers=(), **more):
        named = {f"n{index}": each for index, each in enumerate([*executors, {"use": "output"}])}
        edges = [{"from": f"n{index}", "to": f"n{index + 1}"} for index in range(len(executors))]
        text = json.dumps({"stepscope": 1, "start": "n0", "executors": named, "edges": edges, **more})
        run = await ss.start(ss.load_design(write("chain.yaml", text)), message, checkpoints=manager)
        await drain(run, answers)
        return run

    return chain


def use(name, **arguments):
    return {"use": name, "with": arguments}


@pytest.mark.parametrize(
    ("form", "offered"),
    [
        ({"answer": {"type": "long_text", "prefill": "message.draft"}}, "Dear Bo"),
        ({"answer": {"type": "integer", "prefill": "message.order * 2"}}, 14),
        (
            {
                "fields": [
                    {"name": "text", "type": "long_text", "prefill": "message.draft"},
                    {"name": "order", "prefill": "message.order"},
                    {"name": "note", "default": "none", "prefill": "message.get('note')"},
                    {"name": "approved", "type": "boolean"},
                ]
            },
            {"text": "Dear Bo", "order": "7"},
        ),
    ],
)
async def test_a_form_is_prefilled_from_the_message(chain, manager, form, offered):
    await chain({"draft": "Dear Bo", "order": 7}, use("request", **form))
    [request] = read_requests(record_store_of(manager))
    assert (request.record.prefill, request.record.prefill_problem) == (offered, "")


async def test_a_prefill_without_a_value_is_named_with_the_request(chain, manager):
    await chain({"draft": "Dear Bo"}, use("request", answer={"prefill": "message.darft"}))
    [request] = read_requests(record_store_of(manager))
    assert "message.darft has no value" in request.record.prefill_problem


@pytest.mark.parametrize(("prefill", "problem"), [("shared.draft", "A prefill sees only message"), ("1 +", "prefill")])
async def test_a_wrong_prefill_is_a_problem_before_the_run(chain, prefill, problem):
    with pytest.raises(DesignError, match=problem):
        await chain("", use("request", fields=[{"name": "text", "prefill": prefill}]))


async def test_the_guessing_game_restores_its_tries(game, manager):
    run = await ss.start(ss.load_design(game), checkpoints=manager)
    await drain(run, [50, 25, 42])
    assert run.outputs == ["42 found in 3 tries!"]
    await run.restore(await checkpoint_at(manager, run, 5))
    await drain(run)
    assert [each.data for each in run.requests] == ["50 is too high."]
    with pytest.raises(ss.StepscopeError, match="less than or equal to 100"):
        await run.respond(run.requests[0].id, 101)
    await run.respond(run.requests[0].id, 42)
    await drain(run)
    assert run.outputs == ["42 found in 2 tries!"]


async def test_a_paused_run_goes_on_with_a_changed_design(game, manager):
    run = await ss.start(ss.load_design(game), checkpoints=manager)
    await drain(run, [50])
    document = DesignDocument.open(game)
    document.rename("ask", "question")
    document.set_condition(next(connection for connection in document.connections if connection.when), "message == 7")
    document.save()
    fork = await ss.rehydrate(ss.load_design(game), await checkpoint_at(manager, run, 5), checkpoints=manager)
    await drain(fork, [7])
    assert fork.outputs == ["7 found in 2 tries!"]


def test_changed_arguments_and_conditions_are_differences(game):
    before = Program(ss.load_design(game)).topology
    document = DesignDocument.open(game)
    assert [(e.source, e.target, e.kind, e.label) for e in document.topology.edges] == [
        (e.source, e.target, e.kind, e.label) for e in before.edges
    ]
    assert "message == 42" in [edge.label for edge in before.edges]
    document.move({"ask": (5, 5)})
    document.set_arguments("hint", {"text": "No."})
    document.set_condition(next(connection for connection in document.connections if connection.when), "message == 7")
    document.save()
    assert differences(before, Program(ss.load_design(game)).topology) == [
        "the setting text of hint changed",
        "the condition of the switch judge → found changed",
    ]


async def test_python_executors_get_their_ids_and_enums_reach_conditions(write, manager, tmp_path):
    shutil.copy(EXAMPLES / "guess.py", tmp_path / "players.py")
    design = """
        stepscope: 1
        start: bisect
        input: INIT
        executors:
          bisect: {use: "players.py:Guesser", with: {lower: 1, upper: 100}}
          judge: {use: "players.py:Judge", with: {target: 42}}
          same: {use: expression, with: {value: message}}
          high: {use: output, with: {value: step}}
        edges:
          - {from: bisect, to: judge, when: "message > 0"}
          - {from: judge, to: same}
          - {from: same, to: bisect}
          - {from: judge, to: high, when: message == Signal.ABOVE}
    """
    run = await ss.start(ss.load_design(write("guess.yaml", design)), checkpoints=manager)
    await drain(run)
    assert run.outputs == [3, 12, "42 found in 7 tries!"]
    with pytest.raises(DesignError, match=r"guess.yaml:3: The input does not fit bisect"):
        ss.load_design(write("guess.yaml", design.replace("INIT", "START")))


async def test_arguments_are_converted_and_retries_outlive_a_restore(write, chain, manager):
    write(
        "steps.py",
        """
        import enum
        import stepscope as ss

        class Mode(enum.Enum):
            LOUD = 1

        class Flaky(ss.Executor):
            def __init__(self, mode: Mode, code: str, **options):
                super().__init__(**options)
                self.label, self.calls = f"{mode.name} {code}", 0

            @ss.handler
            async def go(self, message, ctx):
                self.calls += 1
                if self.calls == 1:
                    raise OSError("not yet")
                ctx.send(self.label)

        @ss.executor
        async def twice(text: str, ctx: ss.Context[str]):
            ctx.send(text + text[-1])
        """,
    )
    flaky = use("steps.py:Flaky", mode="LOUD", code=12) | {"retry": {"attempts": 2, "delay": 0}}
    run = await chain(0, flaky, use("steps.py:twice"), use("steps.py:twice"))
    assert run.outputs == ["LOUD 1222"]
    await run.restore(await checkpoint_at(manager, run, 0))
    await drain(run)
    assert run.outputs == ["LOUD 1222"]


async def test_a_form_checks_its_answer_and_fills_defaults(chain, manager):
    fields = [
        {"name": "first name"},
        {"name": "size", "choices": ["S", "no"], "default": "S"},
        {"name": "due", "type": "date"},
        {"name": "note", "type": "long_text", "optional": True},
    ]
    run = await chain("Order?", use("request", fields=fields), use("expression", value="[request, message]"))
    with pytest.raises(ss.StepscopeError, match="size"):
        await run.respond(run.requests[0].id, {"first name": "A", "due": "2030-01-02", "size": "XL"})
    await run.respond(run.requests[0].id, {"first name": "A", "due": "2030-01-02"})
    await drain(run)
    assert run.outputs == [["Order?", {"first name": "A", "size": "S", "due": datetime.date(2030, 1, 2), "note": None}]]


async def test_a_template_fills_in_once(chain, manager):
    text = '{a} {{ message.text }} {{ {"k": {"n": message.flag}} }} {{ "{{" }}'
    run = await chain({"text": "{{ step }}", "flag": True}, use("template", text=text))
    assert run.outputs == ['{a} {{ step }} {"k": {"n": true}} {{']


async def test_set_state_reads_before_it_writes(chain, manager):
    swap = use("set_state", set={"a": "shared.b", "b": "shared.a"}, merge={"log": "message"})
    shared = {"a": {"initial": 1}, "b": {"initial": 2}, "log": {"initial": [], "reducer": "append"}}
    run = await chain("x", swap, use("expression", value="shared"), shared=shared)
    assert run.outputs == [{"a": 2, "b": 1, "log": ["x"]}]


async def test_failures_name_their_cause(chain, manager):
    run = await chain({"total": 1}, use("expression", value="message.totl"))
    assert "Did you mean total?" in str(run.error)
    run = await chain(1, use("delay", seconds=60) | {"timeout": 0.01})
    assert "timed out after 0.01 s" in str(run.error)


AWKWARD = 'a/../b?c=d&e#f "é"\r\nX-Extra: 1 $TOKEN {{ step }}'


async def test_values_stay_values_in_a_request(chain, server, monkeypatch, manager):
    monkeypatch.setenv("TOKEN", "s3cret-word")
    request = use(
        "http",
        url=server.url + "/items/{{ message }}?q={{ message }}",
        method="POST",
        headers={"X-Note": "{{ message }}"},
        secret_headers={"Authorization": "Bearer $TOKEN"},
        body='{"text": message}',
    )
    run = await chain(AWKWARD, request)
    [seen] = server.seen
    path, query = seen["path"].split("?")
    assert ([unquote(each) for each in path.split("/")], parse_qs(query)) == (["", "items", AWKWARD], {"q": [AWKWARD]})
    assert (unquote(seen["headers"]["x-note"]), json.loads(seen["body"])) == (AWKWARD, {"text": AWKWARD})
    assert "x-extra" not in seen["headers"]
    assert seen["headers"]["authorization"] == "Bearer s3cret-word"
    assert run.outputs[0]["body"]["headers"]["authorization"] == "Bearer ${TOKEN}"


async def test_form_and_text_bodies(chain, server, manager):
    await chain(AWKWARD, use("http", url=server.url, method="POST", body='{"a": [message, 2]}', body_format="form"))
    await chain(AWKWARD, use("http", url=server.url, method="POST", body="message", body_format="text"))
    assert (parse_qs(server.seen[0]["body"]), server.seen[1]["body"]) == ({"a": [AWKWARD, "2"]}, AWKWARD)


@pytest.mark.parametrize(
    ("path", "more", "words", "calls"),
    [
        ("/status/503", {}, "answered with 503", 1),
        ("/status/302", {}, "answered with 302", 1),
        ("/huge", {}, "larger than 10 MB", 1),
        ("/a/{{ message }}/b", {}, "would lead elsewhere", 0),
        ("/", {"secret_headers": {"Key": "$STEPSCOPE_TEST_UNSET"}}, "STEPSCOPE_TEST_UNSET is not set", 0),
    ],
)
async def test_a_request_that_fails_says_why(path, more, words, calls, chain, server, manager):
    run = await chain("..", use("http", url=server.url + path, **more))
    assert (run.status, len(server.seen)) == ("failed", calls)
    assert words in str(run.error)


async def test_an_error_status_can_be_retried_or_allowed(chain, server, manager):
    retried = await chain(1, use("http", url=server.url + "/status/503") | {"retry": {"delay": 0}})
    allowed = await chain(1, use("http", url=server.url + "/status/404", allow_errors=True))
    assert (retried.outputs[0]["status"], allowed.outputs[0]["status"]) == (200, 404)


@pytest.mark.parametrize(("method", "keyed"), [("GET", False), ("POST", False), ("POST", True)])
async def test_going_back_repeats_no_request_and_a_key_is_sent_only_if_honoured(chain, server, manager, method, keyed):
    run = await chain(1, use("http", url=server.url, method=method, honours_idempotency_key=keyed))
    outputs = run.outputs
    await run.restore(f"{run.id}-0")
    await drain(run)
    assert (run.outputs, ["idempotency-key" in each["headers"] for each in server.seen]) == (outputs, [keyed])


async def test_a_response_older_than_its_maximum_age_is_fetched_again(chain, server, manager):
    run = await chain(1, use("http", url=server.url, max_age=0))
    await run.restore(f"{run.id}-0")
    await drain(run)
    assert len(server.seen) == 2
    with pytest.raises(ss.StepscopeError, match="max_age is for GET and HEAD"):
        await chain(1, use("http", url=server.url, method="POST", max_age=5))


async def test_a_write_without_a_reply_is_repeated_only_with_its_key(chain, server, manager):
    silent = {"url": server.url + "/silent", "method": "POST"}
    run = await chain(1, use("http", **silent) | {"retry": {"delay": 0}})
    assert (run.status, len(server.seen)) == ("waiting", 1)
    server.seen.clear()
    run = await chain(1, use("http", **silent, honours_idempotency_key=True) | {"retry": {"delay": 0}})
    first, second = (each["headers"]["idempotency-key"] for each in server.seen)
    assert (run.status, first) == ("finished", second)
