"""What the frameworks' adapters record, how they take edits and changed code, and what they warn of."""

import asyncio
import subprocess
import sys
from importlib import metadata

import pytest

from stepscope.adapters.registry import FRAMEWORKS
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.provenance import writes_to
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.history.stores.sqlite import SqliteStore
from stepscope.history.value_paths import ValuePath
from stepscope.runners.protocol import UserInput
from stepscope.runtime.loading import LoadError
from stepscope.values.display import plain
from tests.runners import dialects
from tests.runners.frameworks import CASES, as_given, case, edges, history, open_requests, to_the_end, topology, who_ran
from tests.workflow_files import replace_in, traced, until, write_workflow


async def finished(rig, framework, name, input, answers=None):
    await rig.started(case(framework, name), as_given(input))
    return await to_the_end(rig, answers or {})


def warnings(rig, live):
    return rig.checkpoint_data(live.head).document["warnings"]


def copy_of_cases(framework, tmp_path):
    path = tmp_path / "flow.py"
    path.write_text(CASES[framework].read_text())
    return path


async def test_an_agent_framework_graph_has_its_conditions_and_the_reason_for_each_edge(embedded):
    live = await finished(embedded, "agent_framework", "switch_and_selection", 3)
    assert edges(topology(embedded, live)) == {
        ("several", "small"): ("switch", "is_small"),
        ("several", "large"): ("switch", "otherwise"),
        ("large", "two"): ("fan-out", "ids[:n - 1]"),
        ("large", "three"): ("fan-out", "ids[:n - 1]"),
    }
    (message,) = embedded.checkpoint_data(history(embedded, live)[2].id).record.messages
    assert [(route.target, route.status) for route in message.routes] == [("two", "delivered"), ("three", "dropped")]


async def test_a_condition_runs_once_for_each_message(embedded, tmp_path):
    flow = write_workflow(tmp_path, dialects.AGENT_FRAMEWORK.counter)
    replace_in(flow, "add_edge(counter, counter)", "add_edge(counter, counter, lambda n: not trace(f'judged {n}'))")
    await embedded.started(flow, UserInput("2"))
    await embedded.runner.advance(None)
    assert traced(tmp_path) == ["count 2", "judged 1", "count 1"]


async def test_a_router_that_declares_nothing_gets_the_edges_that_were_taken(embedded):
    assert edges((await embedded.runner.load(case("langgraph", "collatz"))).topology) == {}
    live = await finished(embedded, "langgraph", "collatz", {"n": 4})
    assert set(edges(topology(embedded, live))) == {("__start__", "even"), ("even", "even"), ("even", "__end__")}


@pytest.mark.parametrize(("framework", "input"), [("langgraph", {"n": 0}), ("agent_framework", 1)])
async def test_a_half_filled_join_is_shown(embedded, framework, input):
    live = await finished(embedded, framework, "uneven_join", input)
    joins = embedded.checkpoint_data(history(embedded, live)[2].id).document["joins"].values()
    (join,) = [each for each in joins if each["target"] == "join"]
    assert (sorted(join["sources"]), list(join["held"])) == (["longer", "short"], ["short"])
    assert edges(topology(embedded, live))["short", "join"][0] == "fan-in"


async def test_each_step_of_a_child_has_a_checkpoint_and_its_requests_have_paths(embedded):
    await embedded.started(case("agent_framework", "nested_questions"), UserInput("1"))
    live = await embedded.runner.advance(None)
    assert who_ran(embedded, live)[:3] == ["review/draft", "review/inner/draft", "review/inner/first"]
    assert [each.record.port for each in open_requests(embedded, live)] == ["review/inner/first"]

    await embedded.started(case("langgraph", "nested_questions"), as_given({"n": 1}))
    live = await embedded.runner.advance(None)
    assert who_ran(embedded, live)[:2] == ["review/__start__", "review/draft"]
    assert sorted(each.record.port for each in open_requests(embedded, live)) == ["legal", "review/critic"]
    assert embedded.checkpoint_data(live.head).document["shared"]["review"] == {"n": 2}


@pytest.mark.parametrize(
    ("framework", "name", "input", "outputs"),
    [
        ("langgraph", "children_at_once", {"n": 2}, [{"n": 2, "log": [[0, 1], "done", [1, 0], "done"]}]),
        ("agent_framework", "questions_at_once", 5, [[1, 0, 5]]),
    ],
)
async def test_several_requests_are_answered_one_by_one_in_any_order(embedded, framework, name, input, outputs):
    await embedded.started(case(framework, name), as_given(input))
    asked = open_requests(embedded, await embedded.runner.advance(None))
    for answer, request in enumerate(reversed(asked)):
        await embedded.runner.respond(request.id, as_given(answer))
        live = await embedded.runner.advance(None)
        assert [each.id for each in open_requests(embedded, live)] == [each.id for each in asked[: 1 - answer]]
    assert embedded.outputs(live) == outputs


async def test_each_question_of_a_node_gets_its_own_answer_also_after_going_back(embedded):
    answers = {'"beside?"': "b"} | {f'"{n}?"': n + 10 for n in range(3)}
    outputs = [{"n": 0, "log": [10, 11, 12, "b", "one", "two", "last"]}]
    live = await finished(embedded, "langgraph", "asks_thrice", {"n": 0}, answers)
    assert embedded.outputs(live) == outputs
    for checkpoint in history(embedded, live):
        await embedded.runner.restore(checkpoint.id, {})
        assert embedded.outputs(await to_the_end(embedded, answers)) == outputs, checkpoint.step


async def test_each_parallel_writer_is_named_for_its_own_part(embedded):
    live = await finished(embedded, "langgraph", "uneven_join", {"n": 0})
    view = Selection.at_head_of(catalog := Catalog(embedded.record_store), live.run)
    writes = filter(None, writes_to(catalog.reader, view.line, view.position, ValuePath("shared", "", ("log",))))
    assert [(each.executor, each.new[-1]) for each in writes if each.executor] == [
        (name, name) for name in ("last", "join", "longer", "short", "long", "split")
    ]


@pytest.mark.parametrize(
    ("framework", "name", "input", "step", "edits", "outputs"),
    [
        ("langgraph", "map_reduce", {"n": 2}, 0, {"messages[1]": "3"}, [{"n": 9, "log": [0, 9]}]),
        ("langgraph", "map_reduce", {"n": 2}, 1, {"shared.log": "[7]"}, [{"n": 7, "log": [7]}]),
        ("langgraph", "delta_channel", {"n": 2}, 1, {"shared.deltas": "[5, 5]"}, [{"n": 0, "deltas": [5, 5, 2]}]),
        ("agent_framework", "collatz", 2, 1, {"message": "1"}, [[2, 4, 2, 1]]),
        ("agent_framework", "uneven_join", 1, 3, {"message": "[8, 9]"}, [[8, 9]]),
        ("agent_framework", "child_called_thrice", 1, 2, {"review.sum.seen": "[10]"}, [["done", 11]]),
        (
            *("agent_framework", "shared_state", {"item": "tea"}, 1, {"shared.orders[0].count": "4"}),
            [{"priced": [{"item": "tea", "count": 4}]}],
        ),
    ],
)
async def test_an_edit_forks_and_leaves_the_original(embedded, framework, name, input, step, edits, outputs):
    if name == "delta_channel" and not embedded.environment.has("langgraph.channels.delta"):
        pytest.skip("this version of the framework cannot build it")
    first = await finished(embedded, framework, name, input)
    before, edits = embedded.outputs(first), {path: UserInput(text) for path, text in edits.items()}
    edited = await embedded.runner.restore(history(embedded, first)[step].id, edits)
    assert embedded.checkpoint_data(edited.head).record.cause == "edit"
    assert embedded.outputs(await to_the_end(embedded, {})) == outputs != before == embedded.outputs(first)
    await embedded.runner.load(case(framework, name))
    await embedded.runner.rehydrate(edited.head, {}, None)
    assert embedded.outputs(await to_the_end(embedded, {})) == outputs


async def test_an_edit_that_the_framework_would_ignore_is_refused(embedded):
    live = await finished(embedded, "agent_framework", "collatz", 2)
    with pytest.raises(ValueRefused, match="message cannot be set to that"):
        await embedded.runner.restore(history(embedded, live)[1].id, {"message": UserInput("text")})
    live = await finished(embedded, "langgraph", "collatz", {"n": 4})
    with pytest.raises(StepscopeError, match="Edit the state instead"):
        await embedded.runner.restore(history(embedded, live)[1].id, {"message.n": UserInput("8")})
    live = await finished(embedded, "langgraph", "nested_questions", {"n": 1}, {"*": "yes"})
    with pytest.raises(StepscopeError, match="review has ended"):
        await embedded.runner.restore(live.head, {"review.shared.n": UserInput("8")})


async def test_a_subgraphs_state_is_edited_in_the_middle_of_its_run(embedded):
    live = await finished(embedded, "langgraph", "nested_questions", {"n": 1}, {"*": "yes"})
    await embedded.runner.restore(history(embedded, live)[2].id, {"review.shared.n": UserInput("8")})
    assert embedded.outputs(await to_the_end(embedded, {"*": "no"}))[0]["log"][-1] == {"n": 80, "verdicts": ["no"] * 2}


@pytest.mark.parametrize("dialect", [dialects.LANGGRAPH, dialects.AGENT_FRAMEWORK], ids=list(CASES))
async def test_a_node_that_exits_only_fails_its_run(embedded, tmp_path, dialect):
    await embedded.started(
        write_workflow(tmp_path, dialect.failing.replace("return 1 / 0", "sys.exit(3)")), dialect.input(1)
    )
    assert (await embedded.runner.advance(None)).reason == "work failed: RuntimeError: it called sys.exit(3)"


@pytest.mark.parametrize(("framework", "input"), [("langgraph", {"n": 0}), ("agent_framework", 1)])
async def test_a_renamed_node_that_would_be_skipped_is_refused(embedded, tmp_path, framework, input):
    flow = copy_of_cases(framework, tmp_path)
    await embedded.started(f"{flow}:uneven_join", as_given(input))
    live = await embedded.runner.advance(2)
    replace_in(flow, '"longer"', '"farther"')
    await embedded.runner.load(f"{flow}:uneven_join")
    with pytest.raises(StepscopeError, match="longer runs next, but is no longer in the graph") as refusal:
        await embedded.runner.rehydrate(live.head, {}, None)
    assert "farther was added" in str(refusal.value)
    assert "half filled" in str(refusal.value)


@pytest.mark.parametrize("dialect", [dialects.LANGGRAPH, dialects.AGENT_FRAMEWORK], ids=list(CASES))
async def test_a_run_that_was_stopped_within_a_handler_is_restored_in_place(embedded, tmp_path, dialect):
    (tmp_path / "hold 2").touch()
    await embedded.started(write_workflow(tmp_path, dialect.counter), dialect.input(3))
    advancing = asyncio.ensure_future(embedded.runner.advance(None))
    await until(lambda: embedded.chunks)
    await embedded.runner.cancel()
    (tmp_path / "go").touch()
    await embedded.runner.restore((await advancing).head, {})
    assert dialect.unwrapped(embedded.outputs(await to_the_end(embedded, {}))) == [[6, 4]]


@pytest.mark.parametrize("dialect", [dialects.LANGGRAPH, dialects.AGENT_FRAMEWORK], ids=list(CASES))
@pytest.mark.in_process
async def test_a_store_of_ours_that_fails_ends_the_run_with_the_cause(embedded, tmp_path, monkeypatch, dialect):
    flow = write_workflow(tmp_path, dialect.counter)
    await embedded.started(flow, dialect.input(3))
    await embedded.runner.advance(1)

    def full(store, records, *more, append=SqliteStore.append):
        if any(record.kind == "checkpoint" for record in records):
            raise OSError("the disk is full")
        return append(store, records, *more)

    with monkeypatch.context() as patched:
        patched.setattr(SqliteStore, "append", full)
        live = await embedded.runner.advance(None)
    assert (live.status, live.step, traced(tmp_path)) == ("failed", 1, ["count 3", "count 2"])
    assert "the disk is full" in live.reason
    await embedded.runner.load(str(flow))
    await embedded.runner.resume(live.run, None)
    assert dialect.unwrapped(embedded.outputs(await to_the_end(embedded, {}))) == [[6, 2]]


async def test_attributes_that_will_not_be_restored_are_shown_and_named(embedded, tmp_path):
    await embedded.started(write_workflow(tmp_path, dialects.AGENT_FRAMEWORK.counter), UserInput("3"))
    live = await embedded.runner.advance(2)
    assert embedded.checkpoint_data(live.head).document["state"] == {
        "count": {"total": 5, "not_restored": {"calls": 2}}
    }
    assert [each.partition(",")[0] for each in warnings(embedded, live)] == ["count.calls changes"]
    with pytest.raises(StepscopeError, match="does not restore it"):
        await embedded.runner.restore(live.head, {"count.not_restored.calls": UserInput("0")})


async def test_a_fan_in_that_never_fills_and_an_untracked_key_are_said(embedded, tmp_path):
    flow = copy_of_cases("agent_framework", tmp_path)
    replace_in(flow, "add_edge(long, longer)", "add_edge(long, longer, lambda n: False)")
    await embedded.started(f"{flow}:uneven_join", UserInput("1"))
    assert warnings(embedded, await to_the_end(embedded, {})) == [
        "The run ended although the fan-in into join still waits for longer."
    ]
    untracked = "    total: Annotated[int, UntrackedValue]"
    imports = "from typing import Annotated\nfrom langgraph.channels import UntrackedValue\n"
    flow = write_workflow(tmp_path, imports + dialects.LANGGRAPH.counter.replace("    total: int", untracked))
    assert "untracked key total" in warnings(embedded, await embedded.started(flow, UserInput('{"left": 1}')))[0]


STORING = """
class Storage:
    async def save(self, checkpoint):
        if (HERE / "full").exists():
            raise OSError("the disk is full")
        trace(f"saved {checkpoint.iteration_count}")
        return checkpoint.checkpoint_id
"""


@pytest.fixture
def storing(tmp_path):
    flow = write_workflow(tmp_path, dialects.AGENT_FRAMEWORK.counter + STORING)
    replace_in(flow, 'name="counter"', "checkpoint_storage=Storage()")
    return flow


async def test_only_the_original_branch_reaches_the_workflows_own_store(embedded, storing, tmp_path):
    first = await embedded.started(storing, UserInput("2"))
    await embedded.runner.advance(None)
    await embedded.runner.restore(first.head, {})
    await embedded.runner.advance(None)
    assert traced(tmp_path) == ["saved 0", "count 2", "saved 1", "count 1", "saved 2", "count 2", "count 1"]


async def test_a_save_that_failed_silently_is_said(embedded, storing, tmp_path):
    (tmp_path / "full").touch()
    await embedded.started(storing, UserInput("1"))
    live = await to_the_end(embedded, {})
    assert "Your Storage could not save a checkpoint" in warnings(embedded, live)[0]
    assert "OSError: the disk is full" in warnings(embedded, live)[0]

    replace_in(storing, 'return {"total": self.total}', "return {}['total']")
    await embedded.started(storing, UserInput("1"))
    live = await to_the_end(embedded, {})
    assert "count.on_checkpoint_save failed" in warnings(embedded, live)[0]
    assert "KeyError: 'total'" in warnings(embedded, live)[0]


async def test_a_value_that_cannot_be_stored_does_not_stop_the_run(embedded):
    live = await finished(embedded, "langgraph", "unstorable", {})
    assert embedded.outputs(live) == [{"tally": {"seen": [1]}, "lock": "not stored", "n": 1}]
    assert "A lock cannot be stored" in warnings(embedded, live)[0]
    made = history(embedded, live)[1].id
    await embedded.runner.restore(made, {})
    assert embedded.outputs(await to_the_end(embedded, {}))[0]["n"] == 1
    await embedded.runner.load(case("langgraph", "unstorable"))
    with pytest.raises(StepscopeError, match=r"in shared\.lock, a stored lock cannot be rebuilt"):
        await embedded.runner.rehydrate(made, {}, None)


@pytest.mark.in_process
async def test_a_client_in_state_leaves_nothing_of_its_key(embedded, tmp_path):
    flow = write_workflow(tmp_path, dialects.LANGGRAPH.failing)
    client = "__import__('openai').OpenAI(api_key='sk-never-stored', base_url='http://127.0.0.1:1')"
    replace_in(flow, "return 1 / 0", f"return {{'result': [{client}, __import__('pydantic').SecretStr('sk-never')]}}")
    await embedded.started(flow, UserInput("{}"))
    live = await to_the_end(embedded, {})
    assert plain(embedded.checkpoint_data(live.head).document["shared"][""]) == {"result": ["not stored"] * 2}
    assert "sk-never" not in str(embedded.checkpoint_data(live.head))


async def test_a_node_that_fails_within_a_child_is_named_and_the_run_resumes(embedded, tmp_path):
    flow = copy_of_cases("langgraph", tmp_path)
    replace_in(flow, 's["n"] * 10', 's["n"] // 0')
    await embedded.started(f"{flow}:nested_questions", as_given({"n": 1}))
    with pytest.raises(AssertionError, match="review/polish failed: ZeroDivisionError"):
        await to_the_end(embedded, {"*": "yes"})
    live = await embedded.runner.pause()
    replace_in(flow, "// 0", "* 3")
    await embedded.runner.load(f"{flow}:nested_questions")
    await embedded.runner.resume(live.run, None)
    log = embedded.outputs(await to_the_end(embedded, {}))[0]["log"]
    assert log == ["yes", "quiet", {"n": 6, "verdicts": ["yes", "yes"]}]


@pytest.mark.parametrize("framework", FRAMEWORKS, ids=lambda each: each.module)
@pytest.mark.in_process
async def test_an_untested_version_gives_a_warning(embedded, monkeypatch, framework):
    assert framework.warnings() == []
    monkeypatch.setattr(
        metadata,
        "version",
        lambda name, real=metadata.version: "9.0.1" if name == framework.distribution else real(name),
    )
    (warning,) = (await embedded.runner.load(case(framework.module, "collatz"))).warnings
    assert f"tested with {framework.name} {framework.oldest} to {framework.tested}, not 9.0.1" in warning


def checked_after(preparation, target):
    """What `stepscope check` says in a process where the framework is not as it is here."""
    program = f"import sys\n{preparation}\nfrom stepscope_gui.main import main\nmain()"
    # The target is in the clone, whose .venv would be chosen even if the tests run in another environment.
    check = ["check", target, "--python", sys.executable]
    done = subprocess.run([sys.executable, "-P", "-c", program, *check], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stdout


@pytest.mark.parametrize("framework", FRAMEWORKS, ids=lambda each: each.module)
def test_a_missing_extra_gives_the_install_command(framework):
    said = checked_after(f"sys.modules[{framework.module!r}] = None", case(framework.module, "collatz"))
    assert f"pip install 'stepscope[{framework.extra}]'" in said


@pytest.mark.parametrize(
    ("framework", "preparation", "name"),
    [
        ("langgraph", "from langgraph.pregel import _runner; del _runner.PregelRunner.atick", "PregelRunner.atick"),
        (
            "agent_framework",
            "import agent_framework._workflows._workflow, agent_framework._workflows._runner as r; del r.RunnerImpl",
            "'RunnerImpl'",
        ),
    ],
)
def test_a_changed_private_name_gives_a_clear_error(framework, preparation, name):
    said = checked_after(preparation, case(framework, "collatz"))
    assert f"has no {name}" in said and "go back to the tested version" in said


def test_a_version_that_is_too_old_is_told_which_ones_work():
    preparation = """
import importlib.metadata as metadata
metadata.version = lambda name, real=metadata.version: "0.5.4" if name == "langgraph" else real(name)
sys.modules["langgraph._internal"] = None
"""
    said = checked_after(preparation, case("langgraph", "collatz"))
    assert "LangGraph 0.5.4 has no module langgraph._internal" in said
    assert "upgrade LangGraph: pip install 'langgraph==0.6.*'" in said


FACTORIES = """
import contextlib

builder, built = graph, graph.compile()

async def later():
    return graph

@contextlib.asynccontextmanager
async def opened(config):
    yield built
    trace("closed")

def needy(size):
    return built
"""


@pytest.mark.parametrize("name", ["", ":builder", ":built", ":later", ":opened"])
async def test_a_graph_a_builder_or_a_factory_is_a_target(embedded, tmp_path, name):
    await embedded.started(
        f"{write_workflow(tmp_path, dialects.LANGGRAPH.asker + FACTORIES)}{name}", UserInput('{"left": 1}')
    )
    assert embedded.outputs(await to_the_end(embedded, {"*": 42})) == [{"result": "found"}]
    await embedded.runner.close()
    assert traced(tmp_path) == (["closed"] if name == ":opened" else [])


@pytest.mark.parametrize(
    ("body", "name", "message"),
    [
        (dialects.LANGGRAPH.asker + FACTORIES, ":needy", "needy needs the arguments size"),
        (dialects.LANGGRAPH.asker + "a, b = graph.compile(), graph.compile()", "", "several workflows: a, b"),
        (dialects.LANGGRAPH_IMPORTS, "", "it has no workflow"),
    ],
    ids=["arguments", "several", "none"],
)
async def test_what_is_no_target_is_refused_with_the_reason(embedded, tmp_path, body, name, message):
    with pytest.raises(LoadError, match=message):
        await embedded.runner.load(f"{write_workflow(tmp_path, body)}{name}")


async def test_a_workflow_whose_imports_do_not_show_its_framework_is_still_found(embedded, tmp_path):
    embedded.environment.skip_unless_installed("langgraph")
    write_workflow(tmp_path, dialects.LANGGRAPH.asker, "hidden.py")
    (tmp_path / "outer.py").write_text("graph = __import__('hidden').graph\n")
    assert (await embedded.runner.load(str(tmp_path / "outer.py"))).topology.node("ask")


MANIFEST = '{"dependencies": ["."], "graphs": {"ask-me": "./src/app/graph.py:graph"}, "env": ".env"}'


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PROJECT_WORD", "")
    monkeypatch.delenv("PROJECT_WORD")
    (tmp_path / "src" / "app").mkdir(parents=True)
    (tmp_path / "src" / "app" / "words.py").write_text("import os\nWORD = os.environ['PROJECT_WORD']\n")
    body = "from app.words import WORD\n" + dialects.LANGGRAPH.asker.replace('"found"', "WORD")
    body = body.replace("def ask(state):", "def ask(state, runtime):\n    runtime.store.put(('seen',), 'key', {})")
    write_workflow(tmp_path / "src" / "app", body, "graph.py")
    return tmp_path / "langgraph.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_langgraph_json_gives_the_graph_its_path_and_its_environment(embedded, project, encoding):
    project.write_text(MANIFEST, encoding=encoding)
    project.with_name(".env").write_text("# a note\r\nexport PROJECT_WORD='très bien' # why\r\n", encoding=encoding)
    live = await embedded.started(f"{project}:ask-me", UserInput('{"left": 1}'))
    assert topology(embedded, live).name == "ask-me"
    assert embedded.outputs(await to_the_end(embedded, {"*": 42})) == [{"result": "très bien"}]


@pytest.mark.parametrize("target", ["langgraph.json", ".", "src/app/graph.py"])
async def test_a_project_gets_its_environment_however_it_is_named_and_anew_on_each_load(embedded, project, target):
    project.write_text(MANIFEST)
    for word in ("wrong", "mended"):
        project.with_name(".env").write_text(f"PROJECT_WORD={word}")
        await embedded.started(str(project.parent / target), UserInput('{"left": 1}'))
        assert embedded.outputs(await to_the_end(embedded, {"*": 42})) == [{"result": word}]
    assert str(project.with_name(".env")) in (await embedded.runner.load(str(project.parent / target))).files


async def test_a_variable_of_the_shell_wins_over_the_projects(embedded, project, monkeypatch):
    project.write_text(MANIFEST)
    project.with_name(".env").write_text("PROJECT_WORD=file")
    monkeypatch.setenv("PROJECT_WORD", "shell")
    monkeypatch.chdir(project.parent)
    for target in (str(project), "app.graph:graph"):
        await embedded.started(target, UserInput('{"left": 1}'))
        assert embedded.outputs(await to_the_end(embedded, {"*": 42})) == [{"result": "shell"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not JSON, at line 1"),
        ("[]", "names no graph"),
        ('{"graphs": {"a": "x.py:g", "b": "y.py:g"}}', "several graphs: a, b"),
        ('{"graphs": {"a": 1}}', "must be given as"),
        ('{"graphs": {"a": {"path": "gone.py:g"}}}', "There is no file"),
    ],
)
async def test_a_bad_langgraph_json_is_refused_with_the_cause(embedded, project, text, message):
    project.write_text(text)
    with pytest.raises(LoadError, match=message):
        await embedded.runner.load(str(project))
