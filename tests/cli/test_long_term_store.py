"""LangGraph's long-term store: shared by a project's runs, and copied for each fork."""

import asyncio
import json
import runpy
import sqlite3
from contextlib import closing

import pytest
from langgraph.store.memory import InMemoryStore

from tests.cli.conftest import result_of
from tests.cli.long_term_project import GRAPH, INDEX, todo, write_project
from tests.workflow_files import replace_in, traced, write_workflow

TARGET = "langgraph.json:graph"


class Project:
    """Gives commands for the project in the current folder. Each returns its JSON document."""

    def __init__(self, stepscope, *options):
        self._stepscope = stepscope
        self.options = options

    def give(self, *arguments):
        result = self._stepscope(*arguments, *self.options, "--json")
        assert "status" in result.json or result.status == 0, result.out
        return result.json

    def run(self, *expressions, after=None, target=TARGET):
        return self.give("run", target, "--input", todo(*expressions), *(["--after", after["run"]] if after else []))

    def fork(self, run, step, *expressions):
        edit = ["--set", f"shared.todo={json.dumps(expressions)}"] if expressions else []
        return self.give("rehydrate", TARGET, f"{run['run']}-{step}", *edit)

    def resume(self, run, *options):
        return self.give("resume", TARGET, "--run", run["run"], *options)

    def texts(self):
        """Of the shared store."""
        return last(self.run("texts()"))


def last(run):
    assert run["status"] == "finished", run
    return run["outputs"][-1]["results"][-1]


@pytest.fixture
def project(stepscope, tmp_path):
    write_project(tmp_path)
    return Project(stepscope)


def stored_items(file=".stepscope/runs.db"):
    with closing(sqlite3.connect(file)) as database:
        return database.execute("SELECT count(*) FROM records WHERE kind = 'item'").fetchone()[0]


def check_sharing_and_forking(project):
    project.run("put('a', 'before')", target="langgraph.json:other")
    run = project.run("put('b', 'tea')", "put('b', 'coffee')", "texts()")
    assert last(run) == ["before", "coffee"]
    project.run("put('c', 'later')")

    assert last(project.fork(run, 0, "texts()")) == ["before"]
    fork = project.fork(run, 1, "(put('d', 'forked'), store.delete(('m',), 'a'))", "texts()")
    assert last(fork) == ["tea", "forked"]
    assert last(project.fork(fork, 1)) == ["tea", "forked"]
    assert project.texts() == ["before", "coffee", "later"]


def check_two_processes(project, spawn):
    def start(name):
        wait = "[time.sleep(0.01) for _ in iter(lambda: len(texts()) < 2, False)]"
        puts = f"[put(f'{name}{{n}}', f'{name}{{n}}') for n in range(1, 60)]"
        return spawn("run", TARGET, "--input", todo(f"put('{name}0', '{name}0')", wait, puts), *project.options)

    for process in [start("a"), start("b")]:
        result = result_of(process)
        assert result.status == 0, result.err
    assert sorted(project.texts()) == sorted(f"{name}{n}" for name in "ab" for n in range(60))


@pytest.mark.parametrize("store", ["runs.db", "runs/"])
def test_runs_share_the_store_and_a_fork_has_a_copy_as_of_its_checkpoint(stepscope, project, store):
    check_sharing_and_forking(Project(stepscope, "--store", store))


@pytest.mark.parametrize("store", ["runs.db", "runs/"])
def test_two_processes_at_once_lose_nothing(stepscope, spawn, project, store):
    check_two_processes(Project(stepscope, "--store", store), spawn)


def test_it_is_the_same_on_postgresql(stepscope, spawn, project, postgres):
    check_sharing_and_forking(Project(stepscope, "--store", postgres.new_store()))
    check_two_processes(Project(stepscope, "--store", postgres.new_store()), spawn)


def test_it_answers_as_langgraphs_own_store_does_in_later_runs_too(stepscope, tmp_path):
    write_project(tmp_path, INDEX)
    project = Project(stepscope)
    found = "[(each.key, each.score, repr(each.value)) for each in store.search({})]".format
    expressions = [
        "store.aput(('u', 'ann'), 'pet', {'text': 'a cat', 'age': 3, 'drink': Drink('milk'), 'pair': (1, b'x')})",
        "store.put(('u', 'bob'), 'job', {'text': 'tax', 'age': 40, 'note': 'cat ' * 500}, index=['text', 'note'])",
        "store.put(('u', 'ann'), 'secret', {'text': 'cat cat', 'age': 1}, index=False)",
        "store.put(('u', 'ann'), 'pet', {'text': 'a cat', 'age': 4, 'drink': Drink('milk')})",
        "store.batch([PutOp(('v',), 'k', {}), GetOp(('v',), 'k'), PutOp(('v',), 'gone', {'text': 'x'})])",
        "store.adelete(('v',), 'gone')",
        found("()"),
        found("('u',), query='cat'"),
        found("('u',), query='tax', filter={'age': {'$gt': 2}}, limit=1, offset=1"),
        "(store.get(('v',), 'k').value, store.get(('v',), 'gone'), store.get(('u', 'ann'), 'pet').value['drink'].name)",
        "store.alist_namespaces(max_depth=1)",
    ]
    code = runpy.run_path(str(tmp_path / "flow.py"))
    plain = code["builder"].compile(store=InMemoryStore(index=INDEX | {"embed": code["embed"]}))
    expected = asyncio.run(plain.ainvoke({"todo": expressions}))["results"]
    embedded = traced(tmp_path)
    (tmp_path / "trace").unlink()

    assert [last(project.run(each)) for each in expressions] == json.loads(json.dumps(expected))
    assert traced(tmp_path) == embedded

    times = "[str(getattr(store.get(('m',), 'a'), name)) for name in ('created_at', 'updated_at')]"
    assert last(project.run("put('a', 'now')", times)) == last(project.run(times))

    write_project(tmp_path, INDEX | {"dims": 3})
    run = project.run("[each.score for each in store.search(('u',), query='cat')]")
    assert last(run) == [None] * 3
    assert "embedded with 2 dimensions" in run["warnings"][0]


def test_a_synchronous_node_can_use_an_index_that_embeds_asynchronously(stepscope, tmp_path):
    write_project(tmp_path, INDEX | {"embed": "./flow.py:embed_async"})
    puts = [f"asyncio.to_thread(put, '{word}', '{word}')" for word in ("tax", "cat")]
    search = "asyncio.to_thread(lambda: store.search(('m',), query='cat')[0].key)"
    assert last(Project(stepscope).run(*puts, search)) == "cat"


def test_an_item_whose_class_is_gone_is_plain_data(project, tmp_path):
    project.run("put('a', Drink('tea'))")
    replace_in(tmp_path / "flow.py", "class Drink", "class Food")
    run = project.run("texts()")
    assert last(run) == [{"name": "tea"}]
    assert "Drink" in run["warnings"][0]


def test_a_resumed_run_sees_the_store_as_it_is_now_and_a_resumed_fork_its_own_copy(project):
    run = project.run("(put('a', 'asking'), interrupt('go on?'))", "texts()")
    project.run("put('b', 'meanwhile')")
    fork = project.fork(run, 0, "put('c', 'forked')", "interrupt('go on?')", "texts()")
    assert last(project.resume(run, "--answer", "1")) == ["asking", "meanwhile"]
    assert last(project.resume(fork, "--answer", "1")) == ["forked"]


def test_what_a_failed_step_wrote_stays_but_not_for_a_fork_from_before_it(project, tmp_path):
    run = project.run("put(f'k{len(texts())}', 'tried') or fail_once() or texts()")
    assert run["status"] == "failed"
    (tmp_path / "failed").unlink()
    fork = project.fork(run, 0)
    assert fork["status"] == "failed"
    assert last(project.run("texts()", after=fork)) == ["tried"]
    assert last(project.resume(fork)) == ["tried", "tried"]
    assert last(project.fork(run, 0)) == ["tried"]
    assert project.texts() == ["tried"]


def test_a_next_turn_has_the_store_of_the_run_before_it(project):
    first = project.run("put('a', 'first')")
    project.run("put('b', 'other thread')")
    assert last(project.run("put('c', 'second')", "texts()", after=first)) == ["first", "other thread", "second"]

    fork = project.fork(first, 1)  # at its end, so the fork has no checkpoint of its own
    turn = project.run("put('d', 'forked')", after=fork)
    assert last(project.run("put('e', 'again')", "texts()", after=turn)) == ["first", "forked", "again"]
    assert last(project.run("texts()", after=fork)) == ["first"]
    assert project.texts() == ["first", "other thread", "second"]


def test_pruning_keeps_what_can_still_be_seen_and_only_that(project):
    project.run("put('a', 'old')", "put('b', 'stays')", "put('a', 'seen')")
    kept = project.run("None", "texts()")
    project.fork(kept, 0, "put('c', 'abandoned')")
    parent = project.fork(kept, 0, "put('d', 'inherited')", "None")
    child = project.fork(parent, 1, "interrupt('go on?')", "texts()")
    project.run("put('a', 'unseen')", "put('a', 'new')")

    project.give("prune", "--keep", kept["run"], "--keep", f"{child['run']}-1")
    assert stored_items() == len(["stays", "seen", "inherited", "new"])
    assert last(project.fork(kept, 1)) == ["seen", "stays"]
    assert last(project.resume(child, "--answer", "1")) == ["seen", "stays", "inherited"]

    project.give("prune", "--keep-runs", 0)
    assert stored_items() == 2
    assert project.texts() == ["new", "stays"]


def test_an_export_has_what_its_run_saw_and_leaves_another_shared_store_alone(stepscope, project):
    project.run("put('a', 'replaced')", "put('a', 'before')")
    run = project.run("put('b', 'own')", "interrupt('go on?')", "put('c', 'imported')", "texts()")
    project.run("put('d', 'later')")
    project.give("export", run["run"], "run.stepscope")
    assert stored_items("run.stepscope") == 2
    shown = stepscope("show", 1, "--store", "run.stepscope", "--json").json
    assert [item["value"]["text"] for item in shown["store"]] == ["before", "own"]

    elsewhere = Project(stepscope, "--store", "elsewhere.db")
    elsewhere.run("put('a', 'theirs')")
    stepscope("copy", run["run"], "elsewhere.db", "--store", "run.stepscope")
    assert last(elsewhere.resume(run, "--answer", "1")) == ["before", "own", "imported"]
    assert elsewhere.texts() == ["theirs"]


def test_a_store_that_lacks_a_checkpoints_items_says_so(stepscope, project):
    run = project.run("put('a', 'tea')", "texts()")
    with closing(sqlite3.connect(".stepscope/runs.db")) as database, database:
        database.execute("UPDATE records SET kind = 'lost' WHERE kind = 'item'")
    for command in (["show", 1], ["rehydrate", TARGET, f"{run['run']}-1"]):
        result = stepscope(*command)
        assert result.status != 0
        assert "long-term store of this checkpoint is missing" in result.err


def test_projects_that_use_one_store_are_kept_apart_and_a_project_can_move(stepscope, project, tmp_path):
    together = Project(stepscope, "--store", "together.db")
    for name in ("shop", "bank"):
        write_project(tmp_path / name)
        assert last(together.run(f"put('{name}', '{name}')", "texts()", target=f"{name}:graph")) == [name]
    project.run("put('a', 'moved')", target="shop:graph")
    (tmp_path / "shop").rename(tmp_path / "market")
    assert last(project.run("texts()", target="market:graph")) == ["moved"]


def test_show_has_the_items_as_of_a_checkpoint_and_what_its_step_wrote(stepscope, project, tmp_path):
    project.run("(put('a', 'tea'), put('b', 'milk'))", "(put('c', 'cake'), store.delete(('m',), 'a'))")
    (tmp_path / "flow.py").unlink()
    assert "store" not in project.give("show", 0)
    shown = project.give("show", 2)
    assert [(item["namespace"], item["key"]) for item in shown["store"]] == [(["m"], "b"), (["m"], "c")]
    assert [(each["key"], each["value"]) for each in shown["store_writes"]] == [("c", {"text": "cake"}), ("a", None)]
    lines = stepscope("show", 2).out.partition("Long-term store\n")[2].splitlines()
    assert [line.strip() for line in lines[:3]] == [
        "m b = {'text': 'milk'}",
        "m c = {'text': 'cake'}  (written by work in this step)",
        "m a  (deleted by work in this step)",
    ]


def test_a_graph_outside_a_project_gets_no_store(stepscope, tmp_path):
    write_workflow(tmp_path, GRAPH)
    assert last(Project(stepscope).run("store is None", target="flow.py:graph")) is True


@pytest.mark.parametrize(
    ("target", "store"), [("langgraph.json:own", "store"), (TARGET, "own.store")], ids=["compiled in", "global"]
)
def test_the_users_own_store_stays_theirs_and_going_back_says_so(stepscope, project, target, store):
    run = project.run(f"{store}.aput(('m',), 'a', {{'text': 'tea'}})", f"type({store}).__name__", target=target)
    assert last(run) == "InMemoryStore"
    assert "warnings" not in run
    assert "store.put" in stepscope("show", 1).out
    for step in (0, 1):
        result = stepscope("rehydrate", target, f"{run['run']}-{step}")
        assert "(InMemoryStore) comes from your code, so it does not go back" in result.err
    assert project.texts() == []
