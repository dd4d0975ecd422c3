"""Folders that are laid out for DevUI, and declarative YAML."""

import json
import os
import sys

import pytest

from stepscope.adapters.targets import names_code, parse_target
from tests.cli.conftest import result_of
from tests.project_files import write_files

WORKFLOW = """
import os
from typing import Never
from agent_framework import WorkflowBuilder, WorkflowContext, executor

@executor
async def greet(text: str, ctx: WorkflowContext[Never, str]) -> None:
    await ctx.yield_output(f"{WORD} {text} {os.environ.get('SHOP_PLACE')}")

workflow = WorkflowBuilder(start_executor=greet).build()
"""
AGENT = """
from agent_framework import Agent, BaseChatClient, ChatResponse, Message

class Parrot(BaseChatClient):
    async def _inner_get_response(self, *, messages, stream=False, options, **keywords):
        return ChatResponse(messages=[Message("assistant", [f"You said {messages[-1].text}"])])

agent = Agent(client=Parrot(), name="parrot")
"""
DECLARED = """\
# Comments and other keys may come first.
description: Says hello
trigger:
  kind: OnConversationStart
  id: welcome
  actions:
    - {kind: SendActivity, id: hello, activity: "Grüß dich"}
"""


@pytest.fixture
def entities(tmp_path):
    files = {
        ".env": "SHOP_PLACE=everywhere",
        "common/__init__.py": "WORD = 'hey'",
        "packaged/__init__.py": "from .flow import *",
        "packaged/flow.py": "from common import WORD" + WORKFLOW,
        "packaged/.env": "SHOP_PLACE=here",
        "bare/workflow.py": "from .words import WORD" + WORKFLOW,
        "bare/words.py": "WORD = 'hi'",
        "single.py": "WORD = 'ho'" + WORKFLOW,
        "parrot/agent.py": AGENT,
        "_private.py": "workflow = None",
        "helpers.py": "from agent_framework import workflow\ndef make():\n    agent = None",
    }
    write_files(tmp_path / "entities", files)
    return tmp_path / "entities"


@pytest.mark.parametrize(
    ("target", "output"),
    [
        ("entities:packaged", "hey you here"),
        ("entities/packaged", "hey you here"),
        ("entities:bare", "hi you everywhere"),
        ("entities/bare/", "hi you everywhere"),
        ("entities:single", "ho you everywhere"),
    ],
)
def test_an_entity_runs_with_its_imports_and_its_environment(stepscope, entities, target, output):
    assert stepscope("run", target, "--input", "you", "--json").json["outputs"] == [output]


def test_an_agent_runs_as_the_only_node(stepscope, entities):
    assert "You said hello" in stepscope("run", "entities:parrot", "--input", "hello").out


def test_a_folder_lists_only_its_entities(stepscope, entities):
    assert "several workflows: bare, packaged, parrot, single. Name one" in stepscope("check", "entities").out
    assert "Did you mean single?" in stepscope("check", "entities:singel").out


def test_a_folder_without_agent_framework_is_no_target(tmp_path):
    write_files(tmp_path, {"other/workflow.py": "workflow = 1"})
    assert not names_code("other")


def test_an_attribute_of_a_package_is_still_named_as_a_module(entities, monkeypatch):
    monkeypatch.chdir(entities)
    write_files(entities, {"packaged/__init__.py": "from .flow import workflow"})
    assert parse_target("packaged:workflow").kind == "module"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_declarative_workflow_runs(stepscope, tmp_path, encoding):
    (tmp_path / "hello.yaml").write_text(DECLARED, encoding=encoding, newline="\r\n")
    assert stepscope("run", "hello.yaml", "--input", "hi", "--json").json["outputs"] == ["Grüß dich"]


@pytest.mark.parametrize(
    ("text", "is_design"),
    [
        (DECLARED, False),
        ("kind: Workflow\ntrigger: [unclosed", False),
        ("kind: Prompt\nname: helper", False),
        (json.dumps({"name": "a", "actions": []}), False),
        ("stepscope: 1\nactions: []", True),
        ("name: a\nshared: {trigger: 1, kind: Workflow}", True),
        ("", True),
    ],
)
def test_a_declarative_file_is_told_from_a_design_by_its_content(tmp_path, text, is_design):
    write_files(tmp_path, {"flow.yaml": text})
    assert parse_target("flow.yaml").is_design is is_design


def test_a_missing_package_is_named(stepscope, tmp_path, monkeypatch):
    write_files(tmp_path, {"hello.yaml": DECLARED})
    monkeypatch.setitem(sys.modules, "agent_framework_declarative", None)
    assert "pip install agent-framework-declarative" in stepscope("check", "hello.yaml").out


def test_expressions_without_dotnet_get_a_warning(spawn, tmp_path):
    write_files(tmp_path, {"sum.yaml": DECLARED.replace("Grüß dich", "=1 + 1")})
    environment = {name: value for name, value in os.environ.items() if name != "DOTNET_ROOT"} | {"PATH": ""}
    assert "need the .NET runtime" in result_of(spawn("check", "sum.yaml", env=environment)).err


@pytest.mark.parametrize(
    ("text", "cause"),
    [(DECLARED + "    - {kind: [}", "it is not YAML, at line 8"), ("kind: Workflow", "must have 'actions'")],
)
def test_a_bad_declarative_file_is_refused_without_a_traceback(stepscope, tmp_path, text, cause):
    write_files(tmp_path, {"bad.yaml": text})
    (line,) = stepscope("run", "bad.yaml", "--input", "hi").err.splitlines()
    assert line.startswith("bad.yaml cannot be loaded: ") and cause in line
