"""Agent Framework's declarative workflows: how they are shown, and that they run as they do without Stepscope."""

import json
import os
import subprocess
import sys

import pytest

from tests.cli.conftest import result_of
from tests.runners.conftest import embedded, environment  # noqa: F401
from tests.runners.frameworks import edges
from tests.services.common import conda_program
from tests.workflow_files import replace_in

SHOP = """\
kind: Workflow
name: shop
inputs:
  age: {type: integer}
trigger:
  kind: OnConversationStart
  actions:
    - kind: Question
      id: who
      displayName: Ask for the name
      question: Your name?
      variable: Local.name
    - kind: If
      id: adult
      condition: =inputs.age >= 18
      then:
        - kind: SendActivity
          id: welcome
          activity: ="Welcome, " & Local.name
      else:
        - kind: SendActivity
          activity: Too young
    - kind: Foreach
      id: each
      source: =["tea", "jam"]
      actions:
        - kind: ConditionGroup
          id: sort
          conditions:
            - condition: =Local.item = "milk"
              actions: [{kind: SendActivity, id: cold, activity: Cold}]
            - condition: =Local.item = "tea"
              actions: [{kind: SendActivity, id: hot, activity: Hot}]
          elseActions: [{kind: SendActivity, id: food, activity: Food}]
    - kind: SetVariable
      variable: Local.total
      value: =1.5 + 2
    - kind: SendActivity
      activity: ="Total " & Local.total
"""
ALONE = """
import asyncio, json
from agent_framework.declarative import ExternalInputResponse, WorkflowFactory

async def main():
    workflow = WorkflowFactory().create_workflow_from_yaml_path("shop.yaml")
    (asked,) = (await workflow.run({"age": 20})).get_request_info_events()
    result = await workflow.run(responses={asked.request_id: ExternalInputResponse(user_input="Ann")})
    print(json.dumps(result.get_outputs()))

asyncio.run(main())
"""


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop.yaml").write_text(SHOP)
    return tmp_path / "shop.yaml"


@pytest.fixture
def dotnet(service, monkeypatch):
    with service("the .NET runtime"):
        prefix = conda_program("dotnet", "dotnet-runtime").parent.parent
    monkeypatch.setenv("DOTNET_ROOT", os.fspath(prefix / "lib" / "dotnet"))


async def test_the_graph_is_in_the_terms_of_the_file(embedded, shop):  # noqa: F811
    topology = (await embedded.runner.load(str(shop))).topology
    labels = {ends: label for ends, (_, label) in edges(topology).items()}
    assert labels["adult_eval", "welcome"] == "=inputs.age >= 18"
    assert labels["each_init", "sort_eval"] == 'each of =["tea", "jam"]'
    assert [labels["sort_eval", target] for target in ("cold", "hot", "food")] == [
        '=Local.item = "milk"',
        '=Local.item = "tea"',
        "otherwise",
    ]
    who = topology.node("who")
    assert (who.type, who.doc, who.file) == ("Question", "Ask for the name", str(shop))
    lines = {node.path: list(node.lines.values()) for node in topology.nodes}
    assert (lines["who"], lines["adult_eval"], lines["hot"], lines["adult_SendActivity_3"]) == ([8], [13], [33], [21])
    assert list(topology.input_schema["properties"]) == ["age"]


def test_it_needs_no_input_takes_text_as_an_answer_and_notices_a_change(stepscope, shop):
    shop.write_text(SHOP[: SHOP.index("    - kind: If")] + "    - {kind: SendActivity, id: bye, activity: Bye}\n")
    result = stepscope("run", shop, "--answer", "Ann")
    assert (result.status, result.out) == (0, "Bye\n")
    assert "Dropped" not in result.err
    assert '"name": "Ann"' in json.dumps(stepscope("show", "4", "--store", ".stepscope/runs.db", "--json").json)

    replace_in(shop, "activity: Bye", "activity: Farewell")
    result = stepscope("rehydrate", shop, "3")
    assert result.out == "Farewell\n"
    assert "the setting activity of bye changed" in result.err


def test_with_power_fx_it_gives_the_same_from_the_start_and_from_within_a_loop(dotnet, shop, spawn):
    done = subprocess.run([sys.executable, "-c", ALONE], capture_output=True, text=True, check=True)
    expected = json.loads(done.stdout.splitlines()[-1])
    assert expected == ["Welcome, Ann", "Hot", "Food", "Total 3.5"]
    result = result_of(spawn("run", shop, "--input", '{"age": 20}', "--answer", "Ann", "--json"))
    assert (result.json["outputs"], result.json.get("warnings")) == (expected, None)
    assert result_of(spawn("rehydrate", shop, "8", "--json")).json["outputs"] == expected
    again = result_of(spawn("rehydrate", shop, "2", "--answer", "Bob", "--json"))
    assert again.json["outputs"] == ["Welcome, Bob", *expected[1:]]
