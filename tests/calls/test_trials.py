import json
import os
import signal
import threading
from pathlib import Path

import pytest

from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.trials import results
from stepscope.history.pruning import delete_runs
from tests.agents.fake_model import Refusal, Reply
from tests.calls.trial_shops import INPUTS, SOURCES, ShopModel, tools_made, write_shop
from tests.cli.conftest import in_own_folder, result_of, spawn, stepscope, windows  # noqa: F401

# ruff: noqa: F811

STORE = ("--store", "shop.db")
DELIVERED = "'delivered' in last_answer"


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ShopModel() as server:
        yield server


@pytest.fixture
def record(stepscope, model, tmp_path):
    def run(engine="own", *arguments, **options):
        shop = write_shop(tmp_path, engine, model.url, **options)
        result = stepscope("run", shop, "--input", INPUTS[engine], *STORE, "--json", *arguments)
        assert result.status == 0, result.err
        return result.json

    return run


@pytest.fixture
def trial(stepscope):
    def run(expect, times, *arguments):
        return stepscope("trial", "shop.py", "0", "--expect", expect, "--times", str(times), *STORE, *arguments)

    return run


def verdicts(result):
    return [fork["verdict"] for fork in result.json["forks"]]


def stored_trials(run, store="shop.db"):
    history = HistoryNavigator(store, create=False)
    try:
        return history.catalog.trials(history.catalog.run(run).record.root)
    finally:
        history.close()


@pytest.mark.parametrize("engine", SOURCES)
def test_forks_ask_the_model_anew_and_call_no_tool(engine, record, trial, model, stepscope, tmp_path):
    recorded = record(engine)
    model.plan(
        ("lookup", 7, "Sorry, it was delivered."),
        ("lookup", 7, "No idea."),
        ("refund", 7, "Refunded."),
        ("lookup", 7, Refusal(400)),
    )
    result = trial(f"{DELIVERED} and tools_called == ['lookup'] and tool_calls[0].args.order == 7", 4, "--json")
    assert verdicts(result) == ["passed", "failed", "undecided", "failed"]
    report = result.json
    assert (result.status, report["passed"], report["failed"], report["undecided"]) == (1, 1, 2, 1)
    assert report["interval"] == pytest.approx([0.0615, 0.7923], abs=1e-4)
    assert [fork["answer"] for fork in report["forks"][:2]] == ["Sorry, it was delivered.", "No idea."]
    assert "Likely cost of 4 forks: 8 model calls" in result.err
    assert "--allow-tool refund" in result.err
    assert (len(model.requests), tools_made(tmp_path)) == (2 + 7, ["lookup 7"])
    # A token is a word, and gpt-4.1 costs $2 for a million that it reads, and $8 for those that it writes.
    assert report["cost"] == pytest.approx(((4 * 9 + 2 * 10) * 2 + (4 + 4 + 2) * 8) / 1e6)

    assert len(set(report["runs"])) == 4
    assert (
        stepscope("history", *STORE, "--json").json
        == stepscope("history", *STORE, "--run", recorded["run"], "--json").json
    )
    again = stepscope("rehydrate", "shop.py", "0", *STORE, "--json")
    assert "It was delivered." in json.dumps(again.json["outputs"])
    assert len(model.requests) == 2 + 7


@pytest.mark.parametrize("engine", ["langgraph", "agent_framework"])
def test_an_equal_request_is_answered_as_recorded_and_another_is_left_waiting(
    engine, record, trial, model, stepscope, tmp_path
):
    model.plan(("refund", 7, "Refunded."))
    approval = {"langgraph": '{"decisions": [{"type": "approve"}]}', "agent_framework": "true"}[engine]
    record(engine, "--answer", approval, asks=True)
    model.plan(("refund", 7, "Done."), ("refund", 8, "Done."))
    result = trial("last_answer == 'Done.' and 'refund' in tools_called", 2, "--json")
    assert verdicts(result) == ["passed", "undecided"]
    assert "left waiting" in result.json["forks"][1]["reason"]
    assert tools_made(tmp_path) == ["refund 7"]


def test_an_allowed_tool_is_made_once_and_all_passing_is_success(record, trial, model, tmp_path):
    record()
    model.plan(("refund", 7, "Refunded."))
    shop = Path("shop.py")
    shop.write_text(shop.read_text().replace("    ctx.output(", "    print('thinking')\n    ctx.output("))
    result = trial("'refund' in tools_called", 2, "--allow-tool", "refund")
    assert result.status == 0
    assert "2 of 2 pass" in result.out
    assert "95% interval 34% to 100%" in result.out
    assert "thinking" not in result.out
    assert tools_made(tmp_path) == ["lookup 7", "refund 7"]


@pytest.mark.parametrize(
    ("expect", "arguments", "message"),
    [
        ("last_anser", (), "Did you mean last_answer?"),
        ("step = 1", (), "To compare, write =="),
        ("True", ("--set", "nobody.x=1"), "There is no executor nobody"),
        ("True", ("--times", "0"), "--times"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_paid_for(expect, arguments, message, record, trial, model):
    run = record()["run"]
    result = trial(expect, 2, *arguments)
    assert (result.status, len(model.requests), stored_trials(run)) == (2, 2, [])
    assert message in result.err


def test_a_trial_is_refused_if_it_could_not_see_tools(record, trial, model, monkeypatch):
    record()
    monkeypatch.setenv("STEPSCOPE_RECORD_CALLS", "0")
    result = trial(DELIVERED, 1)
    assert (result.status, len(model.requests)) == (2, 2)
    assert "could not hold tools back" in result.err


def test_an_expression_without_a_value_and_a_limit_are_failures(record, trial):
    record()
    result = trial("outputs[0].missing", 1, "--json")
    assert "no value where the recorded run ends" in result.err
    assert verdicts(result) == ["failed"]
    assert "no value where it ended" in result.json["forks"][0]["reason"]
    assert verdicts(trial("True", 1, "--max-supersteps", "0", "--json")) == ["failed"]


def test_trials_are_stored_with_what_sets_them_apart_and_survive_pruning_and_export(record, trial, model, stepscope):
    run = record()["run"]
    trial(DELIVERED, 2)
    trial(DELIVERED, 1, "--set", "message=Hello")
    assert model.requests[-2]["messages"][-1]["content"] == "Hello"
    shop = Path("shop.py")
    shop.write_text(shop.read_text().replace("the shop's agent", "a kind agent"))
    trial(DELIVERED, 1)
    assert model.requests[-1]["messages"][0]["content"] == "You are a kind agent."
    trial(DELIVERED, 1, "--name", "kind")
    labels = ["as recorded", "with message=Hello", "with changed code", "kind"]
    trials = stored_trials(run)
    assert list(map(results.label_of, trials)) == labels

    assert stepscope("export", run, "one.db", *STORE).status == 0
    assert stepscope("export", run, "one.jsonl", *STORE).status == 0
    assert stored_trials(run, "one.db") == trials
    stepscope("prune", "--keep-runs", "1", *STORE)
    assert len(stepscope("runs", *STORE, "--json").json) == 6
    assert stepscope("prune", "--keep", run, *STORE).status == 0
    assert len(stepscope("runs", *STORE, "--json").json) == 1
    assert stored_trials(run) == trials


@pytest.mark.parametrize("engine", SOURCES)
def test_a_trial_and_its_calls_outlive_the_deletion_of_its_run(engine, record, trial, stepscope, tmp_path):
    run = record(engine)["run"]
    (fork,) = trial(DELIVERED, 1, "--json").json["runs"]
    trials = stored_trials(run)
    history = HistoryNavigator("shop.db", create=False)
    assert delete_runs(history.catalog.record_store, [run]).heirs == [fork]
    history.close()
    assert [each["id"] for each in stepscope("runs", *STORE, "--json").json] == [fork]
    assert stored_trials(fork) == trials
    assert stepscope("rehydrate", "shop.py", f"{run}-0", *STORE).status == 0
    assert tools_made(tmp_path) == ["lookup 7"]


_ASKING = """
import stepscope as ss
from stepscope.agents import Model


@ss.executor
async def draft(text: str, ctx: ss.Context[dict]) -> None:
    reply = await Model("unheard-of", base_url={url!r}).complete(ctx, text)
    call = reply.tool_calls[0]
    ctx.send({{"ticket": call.id, "id": reply.text}})


@ss.executor
async def act(answer: dict, ctx: ss.Context[str]) -> None:
    ctx.output(answer)
    if "again" in answer.values():
        ctx.send("Once more.")


ask = ss.RequestPort("ask", request=dict, response=dict)
builder = ss.WorkflowBuilder(draft, default_input="Go.")
workflow = builder.add_edge(draft, ask).add_edge(ask, act).add_edge(act, draft).build()
"""


def test_answers_come_in_their_order_and_with_the_new_ids_but_a_users_id_counts(trial, model, stepscope, tmp_path):
    (tmp_path / "shop.py").write_text(_ASKING.format(url=model.url))
    model.plan((None, 0, Reply("order-7", calls=[("pay", {})])))
    stepscope("run", "shop.py", *STORE, "--answer", '{"call_1_0": "again"}', "--answer", '{"call_2_0": "stop"}')
    result = trial("outputs == [{'call_3_0': 'again'}, {'call_4_0': 'stop'}]", 1, "--json")
    assert (verdicts(result), result.json["cost"]) == (["passed"], None)
    assert "price unknown" in result.err

    model.plan((None, 0, Reply("order-8", calls=[("pay", {})])))
    result = trial("True", 1, "--json")
    assert (verdicts(result), result.json["interval"]) == (["undecided"], [0, 1])
    assert "No run of this workflow is waiting" in stepscope("audit", "shop.py", "--waiting", *STORE).out


def test_an_answer_that_asks_for_more_is_not_repeated_for_ever(trial, model, stepscope, tmp_path):
    (tmp_path / "shop.py").write_text(_ASKING.format(url=model.url))
    model.plan((None, 0, Reply("order-7", calls=[("pay", {})])))
    stepscope("run", "shop.py", *STORE, "--answer", '{"say": "again"}')
    assert verdicts(trial("True", 1, "--json")) == ["undecided"]
    assert len(model.requests) == 2 + 5


def test_a_script_is_run_again_only_with_consent(trial, model, stepscope, tmp_path):
    write_shop(tmp_path, "langgraph", model.url, more=f"print('Said', graph.invoke({INPUTS['langgraph']}))")
    with open(tmp_path / "shop.py", "a") as file:
        file.write("\nimport httpx\nbody = {'model': 'm', 'messages': [{'role': 'user', 'content': 'Bye'}]}\n")
        file.write(f"httpx.post('{model.url}/chat/completions', json=body)\n")
    assert stepscope("run", "shop.py", *STORE).status == 0
    refused = trial(DELIVERED, 2)
    assert (refused.status, len(model.requests)) == (2, 3)
    assert "Likely cost of 2 forks: 4 model calls" in refused.err
    assert "To agree, add --yes" in refused.err
    assert verdicts(trial(DELIVERED, 2, "--yes", "--json")) == ["passed", "passed"]
    assert (len(model.requests), tools_made(tmp_path)) == (7, ["lookup 7"])


@pytest.mark.skipif(os.name == "nt", reason="It needs a terminal and SIGINT.")
def test_a_terminal_is_asked_first_and_ctrl_c_reports_what_there_is(record, model, spawn):
    record()
    never = threading.Event()
    model.plan((None, 0, "It was delivered."), (None, 0, Reply("Let me think", hold=never, break_after=2)))
    keyboard, terminal = os.openpty()
    process = spawn("trial", "shop.py", "0", "--expect", DELIVERED, *STORE, "--json", stdin=terminal)
    try:
        while "Likely cost of 10 forks" not in process.stderr.readline():
            assert process.poll() is None
        assert len(model.requests) == 2
        os.write(keyboard, b"y\n")
        while len(model.requests) < 4:
            assert process.poll() is None
            never.wait(0.02)
        process.send_signal(signal.SIGINT)
        result = result_of(process)
    finally:
        never.set()
        os.close(keyboard)
        os.close(terminal)
    assert (result.status, verdicts(result)) == (130, ["passed", "undecided"])


def test_saving_the_code_stops_a_trial(record, trial, model):
    run = record()["run"]

    def answer_and_save(body):
        Path("shop.py").write_text(Path("shop.py").read_text() + "\n")
        return "It was delivered."

    model.otherwise = answer_and_save
    result = trial(DELIVERED, 3, "--json")
    assert (result.status, result.json["passed"]) == (2, 1)
    assert "shop.py was saved" in result.json["error"]
    assert results.counts_text(stored_trials(run)[0]).endswith("2 not run")
