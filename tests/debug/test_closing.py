"""Closing a workflow leaves nothing of it running or open, whatever it was doing."""

import asyncio
import itertools

import pytest

import stepscope as ss
from stepscope.adapters.targets import parse_target
from stepscope.errors import StepscopeError
from stepscope.runners.protocol import UserInput
from tests.runners import dialects
from tests.workflow_files import traced, until, write_workflow

COMMANDS = {
    "reload": lambda debugger, first: debugger.workflow.reload(),
    "start": lambda debugger, first: debugger.workflow.start(debugger.workflow.input),
    "rehydrate": lambda debugger, first: debugger.workflow.rehydrate(first.head),
    "resume": lambda debugger, first: debugger.workflow.resume(first.run),
    "restore": lambda debugger, first: debugger.workflow.restore(first.head),
    "step": lambda debugger, first: debugger.execution.drive(1),
}

OUTCOMES = (
    "",
    "The workflow has been closed.",
    "Cannot restore in place. The objects of this run are no longer alive. Rehydrate the checkpoint instead.",
    "Cannot restore in place. Run RUN is closed, so its objects are gone. Rehydrate the checkpoint instead.",
    "Run RUN was closed meanwhile.",
)

FACTORY = (
    dialects.LANGGRAPH_IMPORTS
    + """
import contextlib

@contextlib.asynccontextmanager
async def build():
    if (HERE / "slow").exists():
        trace("connecting")
        await gate("never")
    trace("opened")
    try:
        graph = StateGraph(State).add_node("only", lambda state: {}).add_edge(START, "only").compile()
        yield None if (HERE / "nothing").exists() else graph
    finally:
        await asyncio.sleep(0)
        trace("closed")
        if (HERE / "fail").exists():
            raise OSError("the pool is gone")
"""
)

SLOW_TO_CLOSE = """
class Slow(ss.Executor):
    @ss.handler
    async def forward(self, message: int, ctx: ss.Context) -> None:
        ctx.send(message)

    async def on_close(self):
        trace(f"closing {self.id}")
        await gate("go")
        trace(f"closed {self.id}")


def build() -> ss.Workflow:
    first = Slow("a")
    return ss.WorkflowBuilder(first, default_input=1).add_edge(first, Slow("b")).build()
"""


async def on_the_factory(debuggers):
    debugger = debuggers.viewer()
    await debugger.workflow.load(parse_target(f"{write_workflow(debuggers.folder, FACTORY)}:build"))
    return debugger


async def until_alone():
    await until(lambda: asyncio.all_tasks() == {asyncio.current_task()})


async def outcome_of(command):
    """The refusal's text, or nothing if the command was carried out."""
    try:
        await command
    except StepscopeError as error:
        return str(error)
    return ""


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("engine", ["NATIVE", "AGENT_FRAMEWORK", "LANGGRAPH"], ids=str.lower)
async def test_closing_at_any_moment_of_a_command_leaves_no_task_and_every_run_paused(debuggers, engine, command):
    dialect = getattr(dialects, engine)
    for turns in itertools.count():
        debugger = await debuggers.on(dialect.counter)
        await debugger.workflow.start(dialect.input(4))
        first = debugger.workflow.live
        await debugger.execution.drive(1)
        working = asyncio.ensure_future(COMMANDS[command](debugger, first))
        for _ in range(turns):
            await asyncio.sleep(0)
        was_done = working.done()
        await debugger.close()
        outcome = await outcome_of(working)
        assert outcome.replace(first.run, "RUN") in OUTCOMES, f"after {turns} turns"
        await until_alone()
        if was_done:
            break
    async with ss.CheckpointManager.sqlite(debuggers.store) as manager:
        assert {run.status for run in await manager.runs()} == {"paused"}


async def test_closing_does_not_wait_for_a_factory_that_never_ends(debuggers, tmp_path):
    debugger = await on_the_factory(debuggers)
    await debugger.workflow.start(UserInput("{}"))
    (tmp_path / "slow").touch()
    loading = asyncio.ensure_future(debugger.workflow.reload())
    await until(lambda: "connecting" in traced(tmp_path))
    await debugger.close()
    assert loading.done()
    assert await outcome_of(loading) == "The workflow has been closed."
    assert traced(tmp_path) == ["opened", "connecting", "closed"]


async def test_what_a_factory_opened_is_closed_even_if_no_run_used_it(debuggers, tmp_path):
    debugger = await on_the_factory(debuggers)
    flow = tmp_path / "flow.py"
    flow.write_text(flow.read_text() + "\n")
    await debugger.workflow.reload()
    assert traced(tmp_path) == ["opened", "closed", "opened"]
    await debugger.close()
    assert traced(tmp_path) == ["opened", "closed"] * 2


async def test_what_a_factory_opened_is_closed_if_the_run_is_refused(debuggers, tmp_path):
    debugger = await on_the_factory(debuggers)
    assert "no run" in (await outcome_of(debugger.workflow.resume("0123456789"))).lower()
    assert traced(tmp_path) == ["opened", "closed"]


async def test_what_a_factory_opened_is_closed_if_it_gives_no_workflow(debuggers, tmp_path):
    (tmp_path / "nothing").touch()
    assert "gives no workflow" in await outcome_of(on_the_factory(debuggers))
    assert traced(tmp_path) == ["opened", "closed"]


@pytest.mark.parametrize("is_started", [False, True], ids=["unused", "started"])
async def test_a_factory_that_fails_to_close_is_named_with_its_line(debuggers, tmp_path, is_started):
    debugger = await on_the_factory(debuggers)
    if is_started:
        await debugger.workflow.start(UserInput("{}"))
    (tmp_path / "fail").touch()
    with pytest.raises(StepscopeError, match=r"factory.*OSError: the pool is gone.*flow\.py, line \d+"):
        await debugger.close()


@pytest.mark.parametrize("engine", ["NATIVE", "AGENT_FRAMEWORK", "LANGGRAPH"], ids=str.lower)
async def test_a_start_that_stops_a_running_run_can_be_cancelled_at_any_moment(debuggers, engine):
    dialect = getattr(dialects, engine)
    for turns in itertools.count():
        debugger = await debuggers.on(dialect.counter)
        await debugger.workflow.start(dialect.input(4))
        debugger.execution.pace = 60
        driving = asyncio.ensure_future(debugger.execution.drive(None))
        await until(lambda debugger=debugger: debugger.workflow.live.step > 0)
        starting = asyncio.ensure_future(debugger.workflow.start(dialect.input(4)))
        for _ in range(turns):
            await asyncio.sleep(0)
        was_done = not starting.cancel()
        await asyncio.wait([starting])
        await debugger.close()
        await driving
        if was_done:
            break
        assert starting.cancelled(), f"after {turns} turns"


@pytest.mark.parametrize("isolated", [False, True], ids=["embedded", "separate process"])
@pytest.mark.parametrize("command", ["start", "resume"])
async def test_closing_lets_the_run_that_is_being_replaced_finish_its_clean_up(debuggers, tmp_path, command, isolated):
    debugger = await debuggers.on(SLOW_TO_CLOSE, isolated=isolated)
    await debugger.workflow.start()
    working = asyncio.ensure_future(COMMANDS[command](debugger, debugger.workflow.live))
    await until(lambda: traced(tmp_path))
    closing = asyncio.ensure_future(debugger.close())
    await asyncio.sleep(0.05)
    (tmp_path / "go").touch()
    await closing
    assert await outcome_of(working) == "The workflow has been closed."
    runs = 2 if command == "start" else 1
    assert traced(tmp_path) == ["closing a", "closed a", "closing b", "closed b"] * runs


async def test_a_factory_that_fails_to_close_hides_no_refusal_and_stops_no_later_run(debuggers, tmp_path):
    debugger = await on_the_factory(debuggers)
    (tmp_path / "fail").touch()
    assert "no run" in (await outcome_of(debugger.workflow.resume("0123456789"))).lower()
    await debugger.workflow.reload()
    flow = tmp_path / "flow.py"
    flow.write_text(flow.read_text() + "\n")
    await debugger.workflow.start(UserInput("{}"))
    (tmp_path / "fail").unlink()
    remarks = debugger.workflow.live.changes
    assert len(remarks) == 2
    assert all("OSError: the pool is gone" in each for each in remarks)
