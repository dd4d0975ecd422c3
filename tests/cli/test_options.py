"""A run's config and context, through the real command."""

import json

import pytest

from tests.workflow_files import COUNTER, write_workflow

GRAPH = """
from dataclasses import dataclass
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import interrupt

@dataclass
class Settings:
    tenant: str
    retries: int = 1
    api_key: str = ""

class State(TypedDict, total=False):
    first: Any
    second: Any

def seen(config, runtime):
    return [runtime.context and vars(runtime.context), config["configurable"].get("user")]

def first(state, config, runtime: Runtime[Settings]):
    return {"first": seen(config, runtime)}

def second(state, config, runtime: Runtime[Settings]):
    interrupt("go on?")
    return {"second": seen(config, runtime)}

graph = StateGraph(State, context_schema=Settings).add_sequence([first, second]).add_edge(START, "first").compile()
"""
KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def graph(tmp_path):
    (tmp_path / "flow.py").write_text(GRAPH)
    return "flow.py"


def settings(tenant, **more):
    return {"tenant": tenant, "retries": 1, "api_key": "", **more}


def start(stepscope, graph, context, *more):
    config = '{"configurable": {"user": "u7"}}'
    return stepscope("run", graph, "--json", "--context", json.dumps(context), "--config", config, *more)


def stored_bytes(folder):
    return b"".join(file.read_bytes() for file in (folder / "runs").rglob("*") if file.is_file())


@pytest.mark.parametrize("command", [["resume"], ["rehydrate", "1"]])
def test_a_run_that_goes_on_has_the_stored_options(stepscope, graph, command):
    assert start(stepscope, graph, {"tenant": "acme"}).status == 3
    result = stepscope(command[0], graph, *command[1:], "--answer", "yes", "--json")
    assert result.json["outputs"] == [{key: [settings("acme"), "u7"] for key in ["first", "second"]}]


def test_an_option_that_is_given_again_replaces_only_itself_and_lasts(stepscope, graph):
    start(stepscope, graph, {"tenant": "acme", "retries": 5})
    assert stepscope("resume", graph, "--context", '{"tenant": "zeta"}').status == 3
    (output,) = stepscope("resume", graph, "--answer", "yes", "--json").json["outputs"]
    assert output == {"first": [settings("acme", retries=5), "u7"], "second": [settings("zeta"), "u7"]}
    assert "the context was replaced" in stepscope("history").out


def test_the_next_turn_keeps_the_options_and_a_new_run_does_not(stepscope, graph):
    run = start(stepscope, graph, {"tenant": "acme"}, "--answer", "yes").json["run"]
    arguments = ("run", graph, "--input", "{}", "--answer", "yes", "--json")
    assert stepscope(*arguments, "--after", run).json["outputs"][0]["second"] == [settings("acme"), "u7"]
    assert stepscope(*arguments).json["outputs"][0]["second"] == [None, None]


@pytest.mark.parametrize(
    ("option", "text", "cause"),
    [
        ("--context", "{}", "tenant"),
        ("--context", '{"tenant": "a", "retrys": 2}', "retries"),
        ("--context", "[1]", "must be a JSON object"),
        ("--config", "{bad", "The config cannot be read"),
        ("--config", '{"recursion_limit": "many"}', "recursion_limit"),
        ("--config", '{"configurable": {"checkpoint_id": "x"}}', "rehydrate"),
    ],
)
def test_options_that_do_not_fit_are_refused_with_the_cause_and_start_nothing(stepscope, graph, option, text, cause):
    result = stepscope("run", graph, option, text)
    assert result.status == 2
    assert cause in result.err
    assert "Traceback" not in result.err
    assert not isinstance(runs := stepscope("runs", "--json").json, list) or not runs


def test_the_config_sets_the_recursion_limit(stepscope, graph):
    result = stepscope("run", graph, "--config", '{"recursion_limit": 1}', "--json")
    assert "recursion_limit" in result.json["error"]


def test_our_own_engine_says_that_it_takes_no_options(stepscope, tmp_path):
    result = stepscope("run", write_workflow(tmp_path, COUNTER), "--input", "1", "--config", "{}")
    assert result.status == 2
    assert "takes no config" in result.err


def start_with_a_key(stepscope, tmp_path, key):
    (tmp_path / "flow.py").write_text(GRAPH.replace("vars(runtime.context)", "runtime.context.api_key[::-1]"))
    assert start(stepscope, "flow.py", {"tenant": "acme", "api_key": key}, "--store", "runs/").status == 3
    assert KEY.encode() not in stored_bytes(tmp_path)
    assert b"acme" in stored_bytes(tmp_path)


def key_on_resuming(stepscope, *more):
    result = stepscope("resume", "flow.py", "--store", "runs/", "--answer", "yes", "--json", *more).json
    return result["error"] or result["outputs"][0]["second"][0][::-1]


@pytest.mark.parametrize("given", [KEY, "${SHOP_API_KEY}"])
def test_a_variables_secret_is_stored_as_its_name_and_put_back(stepscope, tmp_path, monkeypatch, given):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    start_with_a_key(stepscope, tmp_path, given)
    shown = stepscope("show", "1", "--store", "runs/", "--json").json
    assert shown["context"]["api_key"] == "${SHOP_API_KEY}"
    monkeypatch.delenv("SHOP_API_KEY")
    assert "SHOP_API_KEY, which is not set" in key_on_resuming(stepscope)
    monkeypatch.setenv("SHOP_API_KEY", "sk-test-a-newer-key")
    assert key_on_resuming(stepscope) == "sk-test-a-newer-key"


def test_a_typed_secret_is_not_stored_and_must_be_given_again(stepscope, tmp_path):
    start_with_a_key(stepscope, tmp_path, KEY)
    assert "context.api_key was not stored" in key_on_resuming(stepscope)
    assert key_on_resuming(stepscope, "--context", json.dumps({"tenant": "acme", "api_key": KEY})) == KEY


@pytest.mark.parametrize(("key", "ending"), [(KEY, "--context JSON --answer JSON"), ("", "runs/ --answer JSON")])
def test_the_command_to_go_on_asks_for_an_option_that_was_not_stored_whole(stepscope, graph, key, ending):
    context = json.dumps({"tenant": "acme", "api_key": key})
    assert stepscope("run", graph, "--context", context, "--store", "runs/").err.strip().endswith(ending)


NESTED = """
from langgraph.graph import START, StateGraph
from pydantic import BaseModel, SecretStr

class Card(BaseModel):
    holder: str
    pin: SecretStr | None = None

class Wallet(BaseModel):
    cards: list[Card]
    codes: dict[str, SecretStr]

graph = StateGraph(dict, context_schema=Wallet).add_node("pay", lambda state: state).add_edge(START, "pay").compile()
"""


def test_secrets_are_found_at_any_depth_and_under_the_usual_names(stepscope, tmp_path):
    (tmp_path / "wallet.py").write_text(NESTED)
    context = {"cards": [{"holder": "ann", "pin": KEY}], "codes": {"door": KEY}}
    keys = {"github_token": KEY, "api_keys": [KEY], "privateKey": KEY, "db": f"postgresql://ann:{KEY}@db.example/shop"}
    config = {"configurable": keys | {"sort_key": "date"}}
    options = ("--context", json.dumps(context), "--config", json.dumps(config))
    assert stepscope("run", "wallet.py", "--input", "{}", *options, "--store", "runs/").status == 0
    assert KEY.encode() not in stored_bytes(tmp_path)
    shown = stepscope("show", "1", "--store", "runs/", "--json").json
    assert shown["context"]["cards"][0]["holder"] == "ann"
    assert shown["config"]["configurable"]["sort_key"] == "date"


@pytest.mark.parametrize("text", ["https://acme.example/v1", "half an emoji \ud83d"], ids=["url", "surrogate"])
def test_an_option_may_hold_any_text(stepscope, graph, text):
    assert start(stepscope, graph, {"tenant": "acme"}, "--config", json.dumps({"metadata": {"note": text}})).status == 3
    assert stepscope("resume", graph, "--answer", "yes").status == 0
    assert stepscope("show", "1", "--json").json["config"]["metadata"]["note"][:14] == text[:14]


def test_a_secret_key_may_name_any_variable_which_must_be_set(stepscope, graph, tmp_path, monkeypatch):
    result = start(stepscope, graph, {"tenant": "acme", "api_key": "${SHOP_LOGIN}"})
    assert (result.status, "SHOP_LOGIN is not set" in result.err) == (2, True)
    monkeypatch.setenv("SHOP_LOGIN", KEY)
    start_with_a_key(stepscope, tmp_path, "${SHOP_LOGIN}")
    assert key_on_resuming(stepscope) == KEY


def test_text_that_looks_like_a_placeholder_stays_text(stepscope, graph):
    start(stepscope, graph, {"tenant": "${HOME} ${UNSET_TOKEN}"})
    (output,) = stepscope("resume", graph, "--answer", "yes", "--json").json["outputs"]
    assert output["second"][0] == settings("${HOME} ${UNSET_TOKEN}")


@pytest.mark.parametrize(
    "option",
    [("--context", '{"tenant": "u7", "user": "u7"}'), ("--config", '{"configurable": {"tenant": "u7", "user": "u7"}}')],
)
def test_in_a_project_the_context_and_configurable_stand_for_each_other(stepscope, tmp_path, option):
    (tmp_path / "flow.py").write_text(GRAPH.replace('api_key: str = ""', 'user: str = ""'))
    (tmp_path / "langgraph.json").write_text('{"dependencies": ["."], "graphs": {"desk": "./flow.py:graph"}}')
    (output,) = stepscope("run", "langgraph.json", *option, "--answer", "yes", "--json").json["outputs"]
    assert output["first"] == [{"tenant": "u7", "retries": 1, "user": "u7"}, "u7"]
