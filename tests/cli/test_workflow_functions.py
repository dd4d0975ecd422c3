"""Agent Framework's `@workflow` functions, through the real command."""

import json
import subprocess

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.debugger import Debugger
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from tests.cli.conftest import result_of
from tests.workflow_files import traced, until, write_workflow

pytestmark = pytest.mark.filterwarnings("ignore:.*FUNCTIONAL_WORKFLOWS")

IMPORTS = """
from agent_framework import FileCheckpointStorage, RunContext, WorkflowEvent, step, workflow

def built(flow, storage=None):
    if hasattr(flow, "build"):
        return flow.build(checkpoint_storage=storage)
    return workflow(checkpoint_storage=storage)(flow.__wrapped__)

@step
async def double(n: int) -> int:
    trace(f"double {n}")
    if (HERE / f"break {n}").exists():
        raise OSError("broken")
    if (HERE / f"hold {n}").exists():
        await gate("go")
    return 2 * n
"""
TWICE = """
@workflow
async def twice(n: int) -> int:
    return await double(await double(n))
"""
REPORT = """
@dataclass
class Review:
    ok: bool

@step
async def fetch(part: str) -> str:
    trace(f"fetch {part}")
    while part == "a" and "parse B" not in (HERE / "trace").read_text():
        await asyncio.sleep(0.005)
    return part.upper()

@step
async def parse(text: str) -> str:
    trace(f"parse {text}")
    return text + "!"

@step
async def approve(parts: list[str], ctx: RunContext) -> Review:
    return await ctx.request_info(parts, Review)

async def read(part):
    return await parse(await fetch(part))

@workflow
async def report(topic: str, ctx: RunContext) -> str:
    parts = await asyncio.gather(*map(read, topic))
    await ctx.add_event(WorkflowEvent("progress", data=50))
    review = await approve(parts)
    title = await ctx.request_info("title?", str)
    return f"{title}: {' '.join(parts)} {review.ok}"
"""
ANSWERS = ("--answer", '{"ok": true}', "--answer", "News")


def write(folder, *parts):
    folder.mkdir(exist_ok=True)
    return write_workflow(folder, "".join((IMPORTS, *parts)))


def main(lines):
    return f"\nasync def main():{lines}\nif __name__ == '__main__':\n    asyncio.run(main())\n"


@pytest.mark.parametrize("name", ["", ":twice", ":ready", ":agent"])
def test_each_call_of_a_step_gives_a_checkpoint(name, tmp_path, stepscope):
    more = "ready = built(twice)\nagent = ready.as_agent()\n" if name else ""
    result = stepscope("run", f"{write(tmp_path, TWICE, more)}{name}", "--input", "3", "--json")
    assert (result.json["outputs"], result.json["step"]) == ([12], 3), result.err
    assert "{'n': 3}" in stepscope("show", "1").out
    assert "double.result = 6" in stepscope("show", "2").out


AS_A_GRAPH = """
from agent_framework import WorkflowBuilder, WorkflowContext, executor

@executor
async def twice(n: int, ctx: WorkflowContext[int, int]) -> None:
    await ctx.yield_output(4 * n)

graph = WorkflowBuilder(start_executor=twice, name="twice").build()
"""


@pytest.mark.parametrize(
    ("before", "after", "maker"),
    [(TWICE, AS_A_GRAPH, "a @workflow function"), (AS_A_GRAPH, TWICE, "a graph of executors")],
    ids=["to a graph", "to a function"],
)
def test_a_workflow_that_was_rewritten_as_the_other_kind_does_not_go_on(before, after, maker, tmp_path, stepscope):
    run = stepscope("run", write(tmp_path, before), "--input", "3", "--json").json["run"]
    flow = write(tmp_path, after)
    for result in (stepscope("rehydrate", flow, "0"), stepscope("run", flow, "--input", "1", "--after", run)):
        assert result.status == 2
        assert f"it was made by {maker}" in result.err


@pytest.mark.parametrize(
    ("step", "edits", "output", "calls"),
    [
        (0, ["message=5"], 20, ["double 5", "double 10"]),
        (1, ["message.n=4"], 16, ["double 4", "double 8"]),
        (2, [], 12, ["double 6"]),
        (2, ["double.result=50"], 100, ["double 50"]),
        (3, [], 12, []),
    ],
)
def test_going_back_runs_only_what_had_not_finished(step, edits, output, calls, tmp_path, stepscope):
    flow = write(tmp_path, TWICE)
    stepscope("run", flow, "--input", "3")
    result = stepscope("rehydrate", flow, step, *(f"--set={each}" for each in edits), "--json")
    assert (result.json["outputs"], traced(tmp_path)[2:]) == ([output], calls), result.err


def test_an_edit_must_fit_the_steps_parameters(tmp_path, stepscope):
    flow = write(tmp_path, TWICE)
    stepscope("run", flow, "--input", "3")
    for edit in ("message.n=many", 'message={"m": 1}', "double.result=many"):
        assert stepscope("rehydrate", flow, "2", "--set", edit).status == 2, edit


def test_a_long_loop_goes_on_from_its_middle(tmp_path, stepscope):
    body = """
@workflow
async def total(count: int) -> int:
    return sum([await double(n % 2) for n in range(count)])
"""
    flow = write(tmp_path, body)
    assert stepscope("run", flow, "--input", "100", "--json").json["outputs"] == [100]
    assert stepscope("rehydrate", flow, "91", "--json").json["outputs"] == [100]
    assert len(traced(tmp_path)) == 110


def test_a_failure_names_its_line_and_resumes_with_mended_code(tmp_path, stepscope):
    flow = write(tmp_path, TWICE)
    (tmp_path / "break 6").touch()
    failed = stepscope("run", flow, "--input", "3")
    assert (failed.status, 'raise OSError("broken")' in failed.err, "double" in failed.err) == (1, True, True)
    assert "failed at step 2" in failed.err and "_functional.py" not in failed.err

    flow.write_text(flow.read_text().replace('raise OSError("broken")', "return -1"))
    assert stepscope("resume", flow, "--json").json["outputs"] == [-1]
    assert traced(tmp_path) == ["double 3", "double 6", "double 6"]


def test_an_error_that_the_function_handles_is_in_the_log(tmp_path, stepscope):
    body = """
@workflow
async def careful(n: int) -> int:
    try:
        return await double(n)
    except OSError:
        return await double(n + 1)
"""
    (tmp_path / "break 1").touch()
    assert stepscope("run", write(tmp_path, body), "--input", "1", "--json").json["outputs"] == [4]
    assert "It raised OSError: broken" in stepscope("show", "2").out


def test_steps_at_once_and_requests_go_on_from_every_checkpoint(tmp_path, stepscope):
    flow = write(tmp_path, REPORT)
    waiting = stepscope("run", flow, "--input", "ab", "--json")
    assert [(each["port"], each["data"]) for each in waiting.json["requests"]] == [("approve", ["A!", "B!"])]
    assert stepscope("resume", flow, "--answer", "maybe").status == 2
    first = stepscope("resume", flow, *ANSWERS, "--json").json
    assert (first["outputs"], len(traced(tmp_path))) == (["News: A! B! True"], 4)

    for step, left in [(1, 4), (2, 3), (3, 2), (4, 1), (5, 0), (6, 0)]:
        before = len(traced(tmp_path))
        again = stepscope("rehydrate", flow, f"{first['run']}-{step}", *ANSWERS, "--json").json
        assert (again["outputs"], len(traced(tmp_path)) - before) == (first["outputs"], left), step


LOOP = """
@step
async def improve(draft: str, ctx: RunContext) -> str:
    trace(draft)
    ctx.set_state("score", ctx.get_state("score") + 1)
    return draft + "+"

@workflow
async def polish(draft: str, ctx: RunContext) -> list:
    ctx.set_state("score", 0)
    while ctx.get_state("score") < 3:
        ctx.set_state("rounds", ctx.get_state("rounds", 0) + 1)
        draft = await improve(draft)
    return [draft, ctx.get_state("rounds")]
"""


def test_a_loop_on_the_state_goes_on_as_it_went_and_acts_on_an_edit(tmp_path, stepscope):
    flow = write(tmp_path, LOOP)
    first = stepscope("run", flow, "--input", "x", "--json").json
    assert first["outputs"] == [["x+++", 3]]
    assert stepscope("rehydrate", flow, "3", "--json").json["outputs"] == first["outputs"]
    assert traced(tmp_path)[3:] == ["x++"]
    edited = stepscope("rehydrate", flow, f"{first['run']}-2", "--set", "shared.score=2", "--json").json
    assert edited["outputs"] == [["x++", 2]]


def test_a_next_turn_has_a_state_of_its_own_and_a_config(tmp_path, stepscope):
    body = """
@workflow
async def visit(ctx: RunContext) -> list:
    ctx.set_state("visits", ctx.get_state("visits", 0) + await double(1))
    return [ctx.get_state("visits"), ctx.is_streaming()]
"""
    flow = write(tmp_path, body)
    first = stepscope("run", flow, "--config", '{"stream": true}', "--json").json
    second = stepscope("run", flow, "--after", first["run"], "--json").json
    assert (first["outputs"], second["outputs"], second["step"]) == ([[2, True]], [[2, True]], 5)


SCRIPT = """
    flow = built(report)
    async for event in flow.run("ab", stream=True):
        print(event.type)
    answers = {"auto::0": Review(True)}
    print((await flow.as_agent().run(responses=answers)).text)
    print((await flow.run(responses=answers | {"auto::1": "News"})).get_outputs())
"""


def test_a_script_prints_the_same_and_its_answers_continue_one_run(tmp_path, stepscope, spawn, environment):
    environment.skip_unless_installed("agent_framework")
    plainly = [environment.python, write(tmp_path / "alone", REPORT, main(SCRIPT))]
    alone = subprocess.run(plainly, capture_output=True, text=True, check=True)
    flow = write(tmp_path, REPORT, main(SCRIPT))
    result = stepscope("run", flow)
    assert (result.status, result.out, traced(tmp_path)) == (0, alone.stdout, traced(tmp_path / "alone")), result.err
    assert [each["status"] for each in stepscope("runs", "--json").json] == ["finished"]
    forked = result_of(spawn("rehydrate", flow, "5", "--yes", "--set", "parse.result=X", *ANSWERS, "--json"))
    assert forked.json["outputs"] == ["News: X B! True"]


STORED = """
@workflow
async def ask(n: int, ctx: RunContext) -> int:
    n = await double(await double(n))
    return await double(n + await ctx.request_info("more?", int))

storage = FileCheckpointStorage(HERE / "theirs")
flow = built(ask, storage)
"""


def test_its_own_storage_gets_the_first_branch_and_can_be_viewed(tmp_path, stepscope):
    target = f"{write(tmp_path, STORED)}:flow"
    assert stepscope("run", target, "--input", "1").status == 3
    saved = sorted((tmp_path / "theirs").iterdir())
    assert sorted(len(json.loads(file.read_text())["state"]["_step_cache"]) for file in saved) == [1, 2, 2]
    assert stepscope("rehydrate", target, "2", "--answer", "1", "--json").json["outputs"] == [10]
    assert sorted((tmp_path / "theirs").iterdir()) == saved

    assert "double.result = 4" in stepscope("show", "2", "--store", "theirs").out
    (tmp_path / "trace").unlink()
    viewed = stepscope("rehydrate", target, "1", "--store", "theirs", "--answer", "3", "--json")
    assert (viewed.json["outputs"], traced(tmp_path)) == ([14], ["double 2", "double 7"]), viewed.err


def test_a_script_that_resumes_from_its_own_checkpoint_joins_that_run(tmp_path, stepscope):
    lines = """
    if latest := await storage.get_latest(workflow_name="ask"):
        print((await flow.run(checkpoint_id=latest.checkpoint_id, responses={"auto::0": 1})).get_outputs())
    else:
        await flow.run(1)
"""
    flow = write(tmp_path, STORED, main(lines))
    assert stepscope("run", flow).status == 3
    assert stepscope("run", flow)[:2] == (0, "[10]\n")
    assert [(each["status"], each["step"]) for each in stepscope("runs", "--json").json] == [("finished", 5)]


@pytest.mark.parametrize("is_script", [False, True])
async def test_it_stops_at_breakpoints_and_is_restored_in_the_middle_of_a_step(is_script, tmp_path, environment):
    environment.skip_unless_installed("agent_framework")
    flow = write(tmp_path, TWICE, main("\n    await built(twice).run(3)") if is_script else "")
    (tmp_path / "hold 6").touch()
    async with Debugger(str(tmp_path / "runs.db")) as debugger:
        debugger.workflow.interpreter.python = environment.python
        await debugger.workflow.load(parse_target(str(flow)))
        debugger.breakpoints.set(Breakpoint("executor", "double"))
        await debugger.workflow.start(None if is_script else UserInput("3"))
        await debugger.go()
        assert (debugger.notices.current.text, traced(tmp_path)) == ("Stopped before double", [])
        await debugger.go()
        second = debugger.workflow.live.head
        assert traced(tmp_path) == ["double 3"]
        debugger.execution.in_background(debugger.go())
        await until(lambda: "double 6" in traced(tmp_path))

        await debugger.workflow.restore(second, {"message.n": UserInput("7")})
        await debugger.execution.wait_until_idle()
        await debugger.execution.drive(None)
        assert plain(debugger.history.selection.checkpoint_data.document["outputs"]) == [14]
        assert traced(tmp_path) == ["double 3", "double 6", "double 7"]
        edges = {(edge.source, edge.target) for edge in debugger.topology.edges}
        assert edges == {("twice", "double"), ("double", "double")}
