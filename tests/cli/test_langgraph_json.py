"""A langgraph.json means what it means to `langgraph dev`."""

import os

import pytest

from tests.project_files import write_files

HEADER = """
import contextlib, contextvars, os
from typing import Any, TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

class State(TypedDict, total=False):
    result: Any

def graph_of(function):
    builder = StateGraph(State).add_node("work", lambda state, runtime: {"result": function(runtime)})
    return builder.add_edge(START, "work").compile()
"""


def giving(expression, imports=""):
    return f"{HEADER}{imports}\ngraph = graph_of(lambda runtime: {expression})"


@pytest.fixture
def project(tmp_path):
    def write(code, files=None, **settings):
        manifest = {"dependencies": ["."], "graphs": {"desk": "./flow.py:graph"}} | settings
        write_files(tmp_path / "shop", {"langgraph.json": manifest, "flow.py": code} | (files or {}))

    return write


@pytest.fixture
def result(stepscope):
    def run(*arguments):
        ran = stepscope(*(arguments or ("run", "shop")), "--json")
        assert ran.status == 0, ran.err
        return ran.json["outputs"][-1]["result"]

    return run


def test_the_env_file_is_read_as_python_dotenv_reads_it(project, result, monkeypatch):
    lines = ["SHOP_HOST=file", "SHOP_URL=${SHOP_HOST}/v1", r'SHOP_TEXT="a\n\"b\""', "SHOP_BARE", "SHOP_KEY=x # note"]
    code = giving("{key: value for key, value in os.environ.items() if key.startswith('SHOP_')}")
    project(code, {".env": "\n".join(lines)}, env=".env")
    monkeypatch.setenv("SHOP_HOST", "shell")
    assert result() == {"SHOP_HOST": "shell", "SHOP_URL": "shell/v1", "SHOP_TEXT": 'a\n"b"', "SHOP_KEY": "x"}


def test_a_dependency_needs_no_leading_dot_and_hides_no_library(project, result):
    files = {"libs/words/greetings.py": "WORD = 'hi'", "colorsys.py": "raise SystemExit"}
    project(giving("WORD", "import colorsys\nfrom greetings import WORD"), files, dependencies=["libs/words"])
    assert result() == "hi"


def test_a_graph_runs_in_its_projects_folder(project, result, tmp_path):
    project(giving("open('prompt.txt').read()"), {"prompt.txt": "Be brief"})
    assert (result(), os.getcwd()) == ("Be brief", str(tmp_path))


@pytest.mark.parametrize("target", ["shop", "shop/src/desk/flows/main.py"])
def test_relative_imports_need_no_init_files(project, result, target):
    code = giving("[WORD is desk.words.WORD, __name__]", "from ..words import WORD\nimport desk.words")
    files = {"src/desk/flows/main.py": code, "src/desk/words.py": "WORD = []"}
    project("", files, graphs={"desk": "./src/desk/flows/main.py:graph"})
    assert result("run", target) == [True, "desk.flows.main"]


@pytest.mark.parametrize(("first", "second"), [("shop", "shop/flow.py"), ("shop/flow.py:graph", "shop:desk")])
def test_a_graph_that_is_named_in_another_way_finds_its_runs(project, stepscope, result, first, second):
    project(giving("interrupt('What?')"))
    stepscope("run", first)
    assert result("resume", second, "--answer", "lamp") == "lamp"


def test_another_graph_of_the_project_does_not_take_those_runs(project, stepscope):
    code = giving("interrupt('What?')") + "\nother = graph_of(id)"
    project(code, graphs={"desk": "./flow.py:graph", "other": "flow:other"})
    stepscope("run", "shop:desk")
    assert stepscope("resume", "shop/flow.py:other").status == 2
    assert "several workflows: graph, other. Name one" in stepscope("run", "shop/flow.py").err


FACTORIES = [
    "def graph(settings):\n    return graph_of(lambda _: settings['configurable']['model'])",
    "async def graph(cfg=None):\n    return graph_of(lambda _: cfg['configurable']['model'])",
    """
from langgraph.config import get_config
def graph():
    model = get_config()["configurable"]["model"]
    return graph_of(lambda _: model)
""",
    """
from langgraph_sdk.runtime import ServerRuntime
@contextlib.asynccontextmanager
async def graph(server: ServerRuntime, *, given):
    assert given["configurable"]["graph_id"] == "desk"
    def work(runtime):
        server.store.put(("models",), "last", server.execution_runtime.context)
        return runtime.store.get(("models",), "last").value["model"]
    yield graph_of(work)
""",
]


@pytest.mark.parametrize("factory", FACTORIES, ids=["any name", "optional", "get_config", "runtime"])
def test_a_factory_gets_the_runs_config(project, result, factory):
    project(HEADER + factory)
    assert result("run", "shop", "--config", '{"configurable": {"model": "small"}}') == "small"


def test_a_run_goes_on_with_the_config_that_its_factory_had(project, stepscope, result):
    factory = "def graph(given):\n    model = given['configurable']['model']\n"
    project(HEADER + factory + "    return graph_of(lambda _: [model, interrupt('What?')])")
    run = stepscope("run", "shop", "--config", '{"configurable": {"model": "small"}}', "--json").json["run"]
    assert result("resume", "shop", "--answer", "lamp") == ["small", "lamp"]
    assert result("run", "shop", "--after", run, "--input", "{}", "--answer", "door") == ["small", "door"]


HOLDS_A_TASK_GROUP = """
import anyio, pathlib
user = contextvars.ContextVar("user", default="nobody")

@contextlib.asynccontextmanager
async def graph():
    token = user.set("ada")
    async with anyio.create_task_group() as group:
        group.start_soon(anyio.sleep_forever)
        yield graph_of(lambda _: user.get())
        group.cancel_scope.cancel()
    user.reset(token)
    pathlib.Path(__file__).with_name("closed").touch()
"""


def test_a_factory_may_hold_a_task_group_and_set_context_variables(project, result, tmp_path):
    project(HEADER + HOLDS_A_TASK_GROUP)
    assert result() == "ada"
    assert (tmp_path / "shop/closed").exists()


EMBEDDING = "def embed(texts):\n    return [[1.0, 0.0] if 'cat' in text else [0.0, 1.0] for text in texts]"
RECALL = """
def recall(runtime):
    runtime.store.put(("notes",), "tax", {"text": "tax", "aside": "cat"})
    runtime.store.put(("notes",), "pet", {"text": "cat"})
    return [[each.key, each.score] for each in runtime.store.search(("notes",), query="cat")]
graph = graph_of(recall)
"""


@pytest.mark.parametrize("embed", ["./search/vectors.py:embed", "search.vectors:embed"])
def test_the_store_has_the_projects_index(project, result, embed):
    index = {"dims": 2, "embed": embed, "fields": ["text"]}
    project(HEADER + RECALL, {"search/vectors.py": EMBEDDING}, store={"index": index})
    assert result() == [["pet", 1.0], ["tax", 0.0]]


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ({"dims": 2}, 'store.index needs an "embed"'),
        ({"embed": "nobody:model"}, "store.index.embed, nobody:model, cannot be used"),
        ({"embed": "./flow.py:os"}, "neither a function nor Embeddings"),
        ({"embed": "./flow.py:graph_of", "fields": "text"}, "fields must be a list"),
    ],
)
def test_a_bad_index_is_refused_with_the_cause(project, stepscope, index, message):
    project(giving("1"), store={"index": index})
    assert message in stepscope("run", "shop").err


@pytest.mark.parametrize("command", ["run", "check"])
def test_what_is_not_honoured_gets_a_warning(project, stepscope, command):
    settings = {"auth": {"path": "a.py:b"}, "store": {"ttl": {}}, "evn": ".env", "image_distro": "wolfi"}
    project(giving("1"), env="gone.env", dependencies=[".", "./gone", "langgraph>=0.6", "not-here[all]"], **settings)
    ran = stepscope(command, "shop")
    expected = ["gone.env", '"auth"', '"store.ttl"', '"evn". Did you mean env?', "image_distro", "./gone", "not-here"]
    warnings = [line for line in ran.err.splitlines() if line.startswith("Warning")]
    assert (ran.status, len(warnings)) == (0, len(expected)), ran.err
    assert all(part in ran.err for part in expected)


def test_a_script_that_only_registers_a_type_with_stepscope_is_still_a_langgraph_script(stepscope, tmp_path):
    code = giving("7", "import stepscope as ss\nregister = ss.register_type") + "\nprint('got', graph.invoke({}))"
    write_files(tmp_path, {"script.py": code})
    assert "is a script" in stepscope("check", "script.py").err


@pytest.mark.parametrize(
    "factory",
    [
        "def make(options: 'RunnableConfig') -> 'CompiledStateGraph[State] | None':\n    return graph_of(lambda _: 7)",
        "@contextlib.contextmanager\ndef make() -> 'Iterator[Pregel]':\n    yield graph_of(lambda _: 7)",
        "create_deep_agent = graph_of\ndef make():\n    return create_deep_agent(lambda _: 7)",
    ],
)
def test_a_files_only_factory_is_found(result, tmp_path, factory):
    write_files(tmp_path, {"flow.py": HEADER + factory})
    assert result("run", "flow.py") == 7


@pytest.mark.parametrize("target", ["shop", "shop/unlisted.py:graph"])
def test_a_module_may_run_an_event_loop_when_it_is_imported(project, result, target):
    code = giving("TOOLS", "import asyncio\nTOOLS = asyncio.run(asyncio.sleep(0, ['search']))")
    project(code, {"unlisted.py": code})
    assert result("run", target) == ["search"]


HOLDS_A_CONNECTION = """
import sqlite3

@contextlib.contextmanager
def graph():
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        yield graph_of(lambda _: database.execute("select 7").fetchone()[0])
"""


def test_a_synchronous_factory_shares_its_thread_with_the_nodes(stepscope, tmp_path):
    write_files(tmp_path, {"flow.py": HEADER + HOLDS_A_CONNECTION})
    ran = stepscope("run", "flow.py:graph")
    assert (ran.status, "7" in ran.out, "failed" in ran.err) == (0, True, False), ran.err


def test_a_wrong_name_is_refused_without_a_traceback(stepscope, tmp_path):
    write_files(tmp_path, {"flow.py": giving("1")})
    assert (
        stepscope("run", "flow.py:grahp").err
        == "flow.py:grahp cannot be loaded: it has no grahp. Did you mean graph?\n"
    )
