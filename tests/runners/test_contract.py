"""What every runner must do."""

import asyncio

import pytest

from stepscope.errors import LeaseRefused, NotFoundError, StepscopeError, ValueRefused
from stepscope.history.findings import AuditScope
from stepscope.history.requests import answer_without_code, read_requests
from stepscope.history.runs import read_run
from stepscope.history.value_paths import find_value_path
from stepscope.runners.choice import make_runner
from stepscope.runners.protocol import UserInput
from stepscope.runtime.loading import LoadError
from stepscope.values.paths import parse_path
from tests.runners import dialects
from tests.runners.conftest import RUNNERS, Rig
from tests.workflow_files import replace_in, traced, until, write_workflow


@pytest.fixture(params=["NATIVE", "AGENT_FRAMEWORK", "LANGGRAPH"], ids=str.lower)
def dialect(request):
    return getattr(dialects, request.param)


@pytest.fixture(params=RUNNERS)
def rig(request, tmp_path, dialect, environment):
    """It starts with 4 unless told otherwise, and gives outputs alike for every engine."""

    class DialectRig(Rig):
        async def started(self, target, input=4, limit=100):
            return await super().started(target, dialect.input(input), limit)

        def outputs(self, live):
            return dialect.unwrapped(super().outputs(live))

    return DialectRig(tmp_path, request.param == "process", environment)


only_native = pytest.mark.parametrize("dialect", ["NATIVE"], indirect=True)


@pytest.fixture
def counter(tmp_path, dialect):
    return write_workflow(tmp_path, dialect.counter)


def open_request(rig):
    (request,) = [each.id for each in read_requests(rig.record_store) if each.is_open]
    return request


async def held_at_step_two(rig, counter):
    (counter.parent / "hold 3").touch()
    await rig.started(counter)
    advancing = asyncio.ensure_future(rig.runner.advance(None))
    await until(lambda: rig.chunks)
    return advancing


async def test_it_loads_starts_steps_and_finishes(rig, counter, tmp_path, dialect):
    loaded = await rig.runner.load(str(counter))
    assert (loaded.topology.name, list(loaded.files), loaded.warnings) == ("counter", [str(counter)], [])
    live = await rig.runner.start(dialect.input(5), 100)
    assert (live.step, live.status, traced(tmp_path)) == (0, "paused", [])
    live = await rig.runner.advance(2)
    checkpoint = rig.checkpoint_data(live.head)
    total = find_value_path(parse_path(dialect.total), checkpoint.document).value_in(checkpoint)
    assert (live.step, live.status, total, traced(tmp_path)) == (2, "paused", 9, ["count 5", "count 4"])
    await rig.runner.pause()
    assert read_run(rig.record_store, live.run).status == "paused"
    live = await rig.runner.advance(None)
    assert (live.step, live.status, rig.outputs(live)) == (5, "finished", [[15, 5]])
    assert await rig.runner.advance(None) == live
    assert read_run(rig.record_store, live.run).record.target == str(counter)

    await rig.runner.close()
    await rig.runner.close()
    assert traced(tmp_path).count("closed") == (dialect is dialects.NATIVE)


async def test_what_comes_out_of_turn_is_refused_and_leaves_no_store(rig, counter, tmp_path, dialect):
    with pytest.raises(StepscopeError, match="No workflow is loaded"):
        await rig.runner.start(None, 100)
    await rig.runner.load(str(counter))
    for call in (lambda: rig.runner.advance(1), rig.runner.cancel, lambda: rig.runner.respond("x", UserInput("1"))):
        with pytest.raises(StepscopeError, match="No run is open"):
            await call()
    with pytest.raises(ValueRefused, match="The input does not fit count"):
        await rig.runner.start(dialect.input("four"), 100)
    assert not (tmp_path / "runs.db").exists()


async def test_restore_keeps_the_objects_and_rehydrate_makes_new_ones_of_the_saved_code(
    rig, counter, tmp_path, dialect
):
    first = await rig.started(counter)
    at_two = await rig.runner.advance(2)
    await rig.runner.advance(None)
    restored = await rig.runner.restore(at_two.head, {dialect.total: UserInput("100")})
    assert (restored.run, restored.step, restored.process) == (first.run, 2, first.process)
    assert rig.outputs(await rig.runner.advance(None)) == [[103, rig.calls(6)]]

    replace_in(counter, "self.total += left", "self.total -= left")
    await rig.runner.load(str(counter))
    rehydrated = await rig.runner.rehydrate(at_two.head, {}, None)
    assert rehydrated.run != first.run
    assert rehydrated.changes == ["the code of count.add changed"]
    assert (traced(tmp_path)[-1] == "closed") == (dialect is dialects.NATIVE)
    assert rig.outputs(await rig.runner.advance(None)) == [[4, rig.calls(2)]]


async def test_a_refusal_leaves_the_live_run_usable(rig, counter, dialect):
    await rig.started(counter)
    live = await rig.runner.advance(1)
    await rig.runner.load(str(counter))
    with pytest.raises(NotFoundError, match="no checkpoint"):
        await rig.runner.rehydrate(f"{live.run}-99", {}, None)
    with pytest.raises(ValueRefused, match=r"total cannot be set"):
        await rig.runner.restore(live.head, {dialect.total: UserInput('"many"', is_json=True)})
    replace_in(counter, "def build():", "def build()")
    with pytest.raises(LoadError) as refusal:
        await rig.runner.load(str(counter))
    line = counter.read_text().splitlines().index("def build()") + 1
    assert (refusal.value.failure.file, refusal.value.failure.line) == (str(counter), line)
    assert str(counter) in refusal.value.files
    assert rig.outputs(await rig.runner.advance(None)) == [[10, 4]]


async def test_streamed_text_comes_before_its_step_is_stored_and_pause_lets_the_step_end(rig, counter, tmp_path):
    advancing = await held_at_step_two(rig, counter)
    assert [(each.step, each.executor, each.note.text) for each in rig.chunks] == [(2, "count", "holding")]
    live = await rig.runner.pause()
    assert read_run(rig.record_store, live.run).step == 1
    for call in (
        lambda: rig.runner.advance(1),
        lambda: rig.runner.restore(live.head, {}),
        lambda: rig.runner.resume(live.run, None),
        lambda: rig.runner.start(None, 100),
    ):
        with pytest.raises(StepscopeError, match="still running"):
            await call()
    (tmp_path / "go").touch()
    live = await advancing
    assert (live.step, live.status) == (2, "paused")
    assert [note.text for note in rig.checkpoint_data(live.head).record.calls[0].notes] == ["holding"]


async def test_a_cancelled_run_resumes_with_new_objects(rig, counter, tmp_path):
    advancing = await held_at_step_two(rig, counter)
    live = await rig.runner.cancel()
    assert (live.step, live.status, (await advancing).status) == (1, "cancelled", "cancelled")
    (tmp_path / "go").touch()
    await rig.runner.load(str(counter))
    resumed = await rig.runner.resume(live.run, None)
    assert (resumed.run, resumed.head) == (live.run, live.head)
    assert rig.outputs(await rig.runner.advance(None)) == [[10, rig.calls(3)]]


async def test_the_limit_stops_a_run(rig, counter):
    await rig.started(counter, limit=3)
    live = await rig.runner.advance(None)
    assert (live.step, live.status) == (3, "limit_reached")
    await rig.runner.load(str(counter))
    await rig.runner.resume(live.run, 10)
    assert rig.outputs(await rig.runner.advance(None)) == [[10, rig.calls(1)]]


async def test_a_failure_is_a_status_with_a_place(rig, tmp_path, dialect):
    flow = write_workflow(tmp_path, dialect.failing)
    await rig.started(flow)
    live = await rig.runner.advance(None)
    assert (live.status, live.reason) == ("failed", "work failed: ZeroDivisionError: division by zero")
    (failure,) = read_run(rig.record_store, live.run).failures
    assert flow.read_text().splitlines()[failure.line - 1].strip() == "return 1 / 0"
    assert [note.text for note in failure.notes] == ["before\n"]


async def test_requests_are_answered_through_it_or_through_the_store(rig, tmp_path, dialect):
    asker = write_workflow(tmp_path, dialect.asker)
    await rig.started(asker)
    live = await rig.runner.advance(None)
    request = open_request(rig)
    assert live.status == "waiting"
    if dialect is not dialects.LANGGRAPH or rig.environment.has_typed_interrupts:
        with pytest.raises(ValueRefused, match="does not fit"):
            await rig.runner.respond(request, UserInput("many"))
    assert (await rig.runner.respond(request, UserInput("50"))).status == "paused"
    with pytest.raises(StepscopeError, match="already been answered"):
        await rig.runner.respond(request, UserInput("51"))
    await rig.runner.advance(None)

    request = open_request(rig)
    await rig.runner.load(str(asker))
    waiting = await rig.runner.resume(live.run, None)
    assert (waiting.status, open_request(rig)) == ("waiting", request)
    answer_without_code(rig.record_store, request, 42)
    live = await rig.runner.advance(0)
    assert (live.step, live.status) == (waiting.step, "paused")
    assert rig.outputs(await rig.runner.advance(None)) == ["found"]


async def test_an_old_request_is_asked_afresh_and_takes_the_new_answer(rig, tmp_path, dialect):
    await rig.started(write_workflow(tmp_path, dialect.asker))
    asked = await rig.runner.advance(None)
    await rig.runner.respond(old := open_request(rig), UserInput("42"))
    first = await rig.runner.advance(None)

    assert (await rig.runner.restore(asked.head, {})).status == "waiting"
    assert open_request(rig) != old
    await rig.runner.respond(open_request(rig), UserInput("7"))
    again = await rig.runner.advance(None)
    assert (again.status, rig.outputs(again), rig.outputs(first)) == ("waiting", [], ["found"])
    assert [each["data"] for each in rig.checkpoint_data(again.head).document["requests"].values()] == [7]


async def test_a_run_has_one_owner(rig, counter, tmp_path):
    live = await rig.started(counter)
    other = make_runner(rig.store, lambda chunks: None, isolated=False)
    await other.load(str(counter))
    with pytest.raises(LeaseRefused):
        await other.resume(live.run, None)
    await other.close()
    assert rig.outputs(await rig.runner.advance(None)) == [[10, 4]]


async def test_its_audit_finds_what_the_counter_does_not_declare(rig, counter):
    live = await rig.started(counter)
    await rig.runner.advance(None)
    await rig.runner.load(str(counter))
    while not (report := await rig.runner.audit(AuditScope([live.run]))).is_complete:
        pass
    is_declared = '("total", "calls")' in counter.read_text()  # as it must be on a fleet
    found = [(each.cause, "count.calls" in each.evidence) for each in report.findings]
    assert found == ([] if is_declared else [("undeclared state", True)])


@only_native
async def test_an_on_close_that_raises_is_reported_and_the_run_is_given_up(rig, counter):
    replace_in(counter, 'trace("closed")', 'raise OSError("stuck")')
    live = await rig.started(counter)
    with pytest.raises(StepscopeError, match="count failed while closing: OSError: stuck"):
        await rig.runner.close()
    assert not read_run(rig.record_store, live.run).owned


async def test_it_kills_or_says_why_not(rig, counter):
    live = await rig.started(counter)
    if rig.runner.cannot_kill:
        with pytest.raises(StepscopeError, match="separate process"):
            await rig.runner.kill()
    else:
        await rig.runner.kill()
    assert read_run(rig.record_store, live.run).owned == bool(rig.runner.cannot_kill)
