"""What every backend must do."""

import asyncio

import pytest

from stepscope.backends.choice import make_backend
from stepscope.backends.protocol import Given, LoadError
from stepscope.errors import LeaseRefused, NotFoundError, StepscopeError, ValueRefused
from stepscope.history.findings import Scope
from stepscope.history.places import find_place
from stepscope.history.requests import answer_without_code, read_requests
from stepscope.history.runs import read_run
from stepscope.values.paths import parse_path
from tests.backends import dialects
from tests.backends.bench import replace_in, traced, until, write_workflow
from tests.backends.conftest import Rig


@pytest.fixture(params=["NATIVE", "AGENT_FRAMEWORK", "LANGGRAPH"], ids=str.lower)
def dialect(request):
    return getattr(dialects, request.param)


@pytest.fixture(params=["embedded", "process"])
def rig(request, tmp_path, dialect):
    """It starts with 4 unless told otherwise, and gives outputs alike for every engine."""

    class DialectRig(Rig):
        async def started(self, target, input=4, limit=100):
            return await super().started(target, dialect.input(input), limit)

        def outputs(self, live):
            return dialect.unwrapped(super().outputs(live))

    return DialectRig(tmp_path, isolated=request.param == "process")


only_native = pytest.mark.parametrize("dialect", ["NATIVE"], indirect=True)


@pytest.fixture
def counter(tmp_path, dialect):
    return write_workflow(tmp_path, dialect.counter)


def open_request(rig):
    (request,) = [each.id for each in read_requests(rig.ledger) if each.is_open]
    return request


async def held_at_step_two(rig, counter):
    (counter.parent / "hold 3").touch()
    await rig.started(counter)
    advancing = asyncio.ensure_future(rig.backend.advance(None))
    await until(lambda: rig.said)
    return advancing


async def test_it_loads_starts_steps_and_finishes(rig, counter, tmp_path, dialect):
    loaded = await rig.backend.load(str(counter))
    assert (loaded.topology.name, list(loaded.files)) == ("counter", [str(counter)])
    live = await rig.backend.start(dialect.input(5), 100)
    assert (live.step, live.status, traced(tmp_path)) == (0, "paused", [])
    live = await rig.backend.advance(2)
    moment = rig.moment(live.head)
    total = find_place(parse_path(dialect.total), moment.document).value_in(moment)
    assert (live.step, live.status, total, traced(tmp_path)) == (2, "paused", 9, ["count 5", "count 4"])
    await rig.backend.pause()
    assert read_run(rig.ledger, live.run).status == "paused"
    live = await rig.backend.advance(None)
    assert (live.step, live.status, rig.outputs(live)) == (5, "finished", [[15, 5]])
    assert await rig.backend.advance(None) == live
    assert read_run(rig.ledger, live.run).record.target == str(counter)

    await rig.backend.close()
    await rig.backend.close()
    assert traced(tmp_path).count("closed") == (dialect is dialects.NATIVE)


async def test_what_comes_out_of_turn_is_refused_and_leaves_no_store(rig, counter, tmp_path, dialect):
    with pytest.raises(StepscopeError, match="No workflow is loaded"):
        await rig.backend.start(None, 100)
    await rig.backend.load(str(counter))
    for call in (lambda: rig.backend.advance(1), rig.backend.cancel, lambda: rig.backend.respond("x", Given("1"))):
        with pytest.raises(StepscopeError, match="No run is open"):
            await call()
    with pytest.raises(ValueRefused, match="The input does not fit count"):
        await rig.backend.start(dialect.input("four"), 100)
    assert not (tmp_path / "runs.db").exists()


async def test_restore_keeps_the_objects_and_rehydrate_makes_new_ones_of_the_saved_code(
    rig, counter, tmp_path, dialect
):
    first = await rig.started(counter)
    at_two = await rig.backend.advance(2)
    await rig.backend.advance(None)
    restored = await rig.backend.restore(at_two.head, {dialect.total: Given("100")})
    assert (restored.run, restored.step, restored.process) == (first.run, 2, first.process)
    assert rig.outputs(await rig.backend.advance(None)) == [[103, rig.calls(6)]]

    replace_in(counter, "self.total += left", "self.total -= left")
    await rig.backend.load(str(counter))
    rehydrated = await rig.backend.rehydrate(at_two.head, {}, None)
    assert rehydrated.run != first.run
    assert rehydrated.changes == ["the code of count.add changed"]
    assert (traced(tmp_path)[-1] == "closed") == (dialect is dialects.NATIVE)
    assert rig.outputs(await rig.backend.advance(None)) == [[4, rig.calls(2)]]


async def test_a_refusal_leaves_the_live_run_usable(rig, counter, dialect):
    await rig.started(counter)
    live = await rig.backend.advance(1)
    await rig.backend.load(str(counter))
    with pytest.raises(NotFoundError, match="no checkpoint"):
        await rig.backend.rehydrate(f"{live.run}-99", {}, None)
    with pytest.raises(ValueRefused, match=r"total cannot be set"):
        await rig.backend.restore(live.head, {dialect.total: Given('"many"', is_json=True)})
    replace_in(counter, "def build():", "def build()")
    with pytest.raises(LoadError) as refusal:
        await rig.backend.load(str(counter))
    line = counter.read_text().splitlines().index("def build()") + 1
    assert (refusal.value.failure.file, refusal.value.failure.line) == (str(counter), line)
    assert str(counter) in refusal.value.files
    assert rig.outputs(await rig.backend.advance(None)) == [[10, 4]]


async def test_streamed_text_comes_before_its_step_is_stored_and_pause_lets_the_step_end(rig, counter, tmp_path):
    advancing = await held_at_step_two(rig, counter)
    assert [(each.step, each.executor, each.note.text) for each in rig.said] == [(2, "count", "holding")]
    live = await rig.backend.pause()
    assert read_run(rig.ledger, live.run).step == 1
    for call in (
        lambda: rig.backend.advance(1),
        lambda: rig.backend.restore(live.head, {}),
        lambda: rig.backend.resume(live.run, None),
        lambda: rig.backend.start(None, 100),
    ):
        with pytest.raises(StepscopeError, match="still running"):
            await call()
    (tmp_path / "go").touch()
    live = await advancing
    assert (live.step, live.status) == (2, "paused")
    assert [note.text for note in rig.moment(live.head).record.calls[0].notes] == ["holding"]


async def test_a_cancelled_run_resumes_with_new_objects(rig, counter, tmp_path):
    advancing = await held_at_step_two(rig, counter)
    live = await rig.backend.cancel()
    assert (live.step, live.status, (await advancing).status) == (1, "cancelled", "cancelled")
    (tmp_path / "go").touch()
    await rig.backend.load(str(counter))
    resumed = await rig.backend.resume(live.run, None)
    assert (resumed.run, resumed.head) == (live.run, live.head)
    assert rig.outputs(await rig.backend.advance(None)) == [[10, rig.calls(3)]]


async def test_the_limit_stops_a_run(rig, counter):
    await rig.started(counter, limit=3)
    live = await rig.backend.advance(None)
    assert (live.step, live.status) == (3, "limit_reached")
    await rig.backend.load(str(counter))
    await rig.backend.resume(live.run, 10)
    assert rig.outputs(await rig.backend.advance(None)) == [[10, rig.calls(1)]]


async def test_a_failure_is_a_status_with_a_place(rig, tmp_path, dialect):
    flow = write_workflow(tmp_path, dialect.failing)
    await rig.started(flow)
    live = await rig.backend.advance(None)
    assert (live.status, live.reason) == ("failed", "work failed: ZeroDivisionError: division by zero")
    (failure,) = read_run(rig.ledger, live.run).failures
    assert flow.read_text().splitlines()[failure.line - 1].strip() == "return 1 / 0"
    assert [note.text for note in failure.notes] == ["before\n"]


async def test_requests_are_answered_through_it_or_through_the_store(rig, tmp_path, dialect):
    asker = write_workflow(tmp_path, dialect.asker)
    await rig.started(asker)
    live = await rig.backend.advance(None)
    request = open_request(rig)
    assert live.status == "waiting"
    with pytest.raises(ValueRefused, match="does not fit"):
        await rig.backend.respond(request, Given("many"))
    assert (await rig.backend.respond(request, Given("50"))).status == "paused"
    with pytest.raises(StepscopeError, match="already been answered"):
        await rig.backend.respond(request, Given("51"))
    await rig.backend.advance(None)

    request = open_request(rig)
    await rig.backend.load(str(asker))
    waiting = await rig.backend.resume(live.run, None)
    assert (waiting.status, open_request(rig)) == ("waiting", request)
    answer_without_code(rig.ledger, request, 42)
    live = await rig.backend.advance(0)
    assert (live.step, live.status) == (waiting.step, "paused")
    assert rig.outputs(await rig.backend.advance(None)) == ["found"]


async def test_an_old_request_is_asked_afresh_and_takes_the_new_answer(rig, tmp_path, dialect):
    await rig.started(write_workflow(tmp_path, dialect.asker))
    asked = await rig.backend.advance(None)
    await rig.backend.respond(old := open_request(rig), Given("42"))
    first = await rig.backend.advance(None)

    assert (await rig.backend.restore(asked.head, {})).status == "waiting"
    assert open_request(rig) != old
    await rig.backend.respond(open_request(rig), Given("7"))
    again = await rig.backend.advance(None)
    assert (again.status, rig.outputs(again), rig.outputs(first)) == ("waiting", [], ["found"])
    assert [each["data"] for each in rig.moment(again.head).document["requests"].values()] == [7]


async def test_a_run_has_one_owner(rig, counter, tmp_path):
    live = await rig.started(counter)
    other = make_backend(rig.store, lambda said: None, isolated=False)
    await other.load(str(counter))
    with pytest.raises(LeaseRefused):
        await other.resume(live.run, None)
    await other.close()
    assert rig.outputs(await rig.backend.advance(None)) == [[10, 4]]


async def test_it_audits_or_says_why_not(rig, counter, dialect):
    why_not = (await rig.backend.load(str(counter))).cannot.get("audit")
    assert bool(why_not) == (dialect is not dialects.NATIVE)
    if why_not:
        with pytest.raises(StepscopeError, match=why_not):
            await rig.backend.audit(Scope([]))


@only_native
async def test_an_on_close_that_raises_is_reported_and_the_run_is_given_up(rig, counter):
    replace_in(counter, 'trace("closed")', 'raise OSError("stuck")')
    live = await rig.started(counter)
    with pytest.raises(StepscopeError, match="count failed while closing: OSError: stuck"):
        await rig.backend.close()
    assert not read_run(rig.ledger, live.run).owned


async def test_it_kills_or_says_why_not(rig, counter):
    live = await rig.started(counter)
    if rig.backend.cannot_kill:
        with pytest.raises(StepscopeError, match="separate process"):
            await rig.backend.kill()
    else:
        await rig.backend.kill()
    assert read_run(rig.ledger, live.run).owned == bool(rig.backend.cannot_kill)
