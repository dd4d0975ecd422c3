"""The life of a run is the same on every engine: failed saves, statuses, and answers that outlive their code."""

import asyncio
import contextlib
import re
import sqlite3

import pytest

from stepscope.errors import StepscopeError
from stepscope.history.requests import read_requests
from stepscope.history.runs import read_run
from stepscope.runners.protocol import UserInput
from tests.runners import dialects
from tests.workflow_files import replace_in, traced, until, write_workflow

ENGINES = pytest.mark.parametrize("dialect", [dialects.NATIVE, dialects.AGENT_FRAMEWORK, dialects.LANGGRAPH])

REVIEW = """
@dataclass
class Review:
    score: int
"""
ASKS_FOR_A_REVIEW = {
    "native": REVIEW
    + """
@ss.executor
async def report(review: Review, ctx):
    ctx.output(repr(review))

ask = ss.RequestPort("ask", request=int, response=Review)
workflow = ss.WorkflowBuilder(ask).add_edge(ask, report).build()
""",
    "agent framework": dialects.AGENT_FRAMEWORK_IMPORTS
    + REVIEW
    + """
class Ask(Executor):
    @handler
    async def begin(self, draft: int, ctx: WorkflowContext) -> None:
        await ctx.request_info(draft, Review)

    @response_handler
    async def report(self, draft: int, review: Review, ctx: WorkflowContext[int, str]) -> None:
        await ctx.yield_output(repr(review))

workflow = WorkflowBuilder(start_executor=Ask("ask"))
""",
}

SLOW_TO_RESTORE = {
    "native": dialects.NATIVE.counter.replace(
        "    def on_close",
        """    async def on_checkpoint_restored(self, ctx):
        trace("restoring")
        await gate("restored")

    def on_close""",
    ),
    "agent framework": dialects.AGENT_FRAMEWORK.counter.replace(
        'self.total = state["total"]',
        """self.total = state["total"]
        trace("restoring")
        await gate("restored")""",
    ),
}


def execute(rig, statement):
    with contextlib.closing(sqlite3.connect(rig.store)) as database:
        database.execute(statement)


@ENGINES
async def test_a_step_that_cannot_be_saved_fails_the_run_at_its_last_checkpoint_and_it_resumes(rig, tmp_path, dialect):
    flow = write_workflow(tmp_path, dialect.counter)
    await rig.started(flow, dialect.input(4))
    saved = await rig.runner.advance(1)
    refusal = "SELECT RAISE(ABORT, 'the disk is full')"
    execute(rig, f"CREATE TRIGGER full BEFORE INSERT ON records WHEN NEW.kind = 'checkpoint' BEGIN {refusal}; END")
    failed = await rig.runner.advance(None)
    stored = read_run(rig.record_store, saved.run)
    assert (failed.status, failed.head, failed.step) == ("failed", saved.head, 1)
    assert (stored.status, stored.head, stored.owned) == ("failed", saved.head, False)
    assert "the disk is full" in failed.reason and stored.reason == failed.reason
    execute(rig, "DROP TRIGGER full")
    await rig.runner.load(str(flow))
    await rig.runner.resume(saved.run, None)
    ((total, _),) = dialect.unwrapped(rig.outputs(await rig.runner.advance(None)))
    assert total == 10


@ENGINES
async def test_a_run_at_its_limit_says_so(embedded, tmp_path, dialect):
    await embedded.started(write_workflow(tmp_path, dialect.counter), dialect.input(4), limit=2)
    live = await embedded.runner.advance(None)
    assert (live.status, live.step, live.reason) == ("limit_reached", 2, "The run reached its limit of 2 supersteps.")


@pytest.mark.parametrize("engine", ASKS_FOR_A_REVIEW)
async def test_an_accepted_answer_that_no_longer_fits_the_code_is_asked_for_again(embedded, tmp_path, engine):
    flow = write_workflow(tmp_path, ASKS_FOR_A_REVIEW[engine])
    await embedded.started(flow, UserInput("1"))
    live = await embedded.runner.advance(None)
    (request,) = read_requests(embedded.record_store)
    await embedded.runner.respond(request.id, UserInput('{"score": 5}'))
    replace_in(flow, "score: int", "score: int\n    reason: str")
    await embedded.runner.load(str(flow))
    assert (await embedded.runner.resume(live.run, None)).status == "waiting"
    (request,) = read_requests(embedded.record_store)
    assert request.is_open and "reason" in request.refusals[0]
    await embedded.runner.respond(request.id, UserInput('{"score": 4, "reason": "late"}'))
    assert embedded.outputs(await embedded.runner.advance(None)) == ["Review(score=4, reason='late')"]


@pytest.mark.parametrize("engine", ASKS_FOR_A_REVIEW)
async def test_a_request_whose_answer_has_another_type_now_takes_that(embedded, tmp_path, engine):
    flow = write_workflow(tmp_path, ASKS_FOR_A_REVIEW[engine])
    await embedded.started(flow, UserInput("1"))
    live = await embedded.runner.advance(None)
    (request,) = read_requests(embedded.record_store)
    await embedded.runner.respond(request.id, UserInput('{"score": 5}'))
    flow.write_text(re.sub("(?<!class )Review", "str", flow.read_text()))
    await embedded.runner.load(str(flow))
    assert (await embedded.runner.resume(live.run, None)).status == "waiting"
    assert read_requests(embedded.record_store)[0].refusals == ["ask now takes str as its answer."]
    await embedded.runner.respond(request.id, UserInput("fine"))
    assert embedded.outputs(await embedded.runner.advance(None)) == ["'fine'"]


async def restore_that_waits(rig, folder, engine):
    await rig.started(write_workflow(folder, SLOW_TO_RESTORE[engine]), UserInput("4"))
    live = await rig.runner.advance(2)
    restoring = asyncio.ensure_future(rig.runner.restore(live.head, {}))
    await until(lambda: "restoring" in traced(folder))
    return live, restoring


@pytest.mark.parametrize("engine", SLOW_TO_RESTORE)
async def test_pause_and_stop_during_a_restore_leave_it_to_finish(embedded, tmp_path, engine):
    live, restoring = await restore_that_waits(embedded, tmp_path, engine)
    await embedded.runner.pause()
    await embedded.runner.cancel()
    assert read_run(embedded.record_store, live.run).branch == 1
    (tmp_path / "restored").touch()
    assert (await restoring).status == "paused"
    assert read_run(embedded.record_store, live.run).branch == 2
    assert embedded.outputs(await embedded.runner.advance(None))[0][0] == 10


@pytest.mark.parametrize("engine", SLOW_TO_RESTORE)
async def test_closing_during_a_restore_refuses_it_and_stores_no_branch(embedded, tmp_path, engine):
    live, restoring = await restore_that_waits(embedded, tmp_path, engine)
    await embedded.runner.close()
    (tmp_path / "restored").touch()
    with pytest.raises(StepscopeError, match="closed"):
        await restoring
    stored = read_run(embedded.record_store, live.run)
    assert (stored.branch, stored.head, stored.owned) == (1, live.head, False)
