"""Workflows on a fleet, as the command line starts and serves them."""

import pytest

import stepscope as ss
from stepscope.history.records import SnapshotRecord
from stepscope.history.requests import answer_without_code
from stepscope.runners.temporal.leases import fleet_lease
from stepscope_resources.examples import guess_human
from tests.fleet.workflows import FORK, HOARD, KEEPER, MEETING
from tests.history.helpers import history, manager_at, rehydrate_and_close
from tests.history.workflows import play_relay, relay, relay_outputs
from tests.mailing import lines, write_mailer
from tests.services.common import free_port
from tests.workflow_files import COUNTER, replace_in, traced, until, write_workflow


def test_the_executors_of_one_step_spread_over_workers(fleet, tmp_path):
    flow = write_workflow(tmp_path, MEETING)
    workers = fleet.workers(flow, 2, "--slots", 1)
    assert sorted(fleet.do("run", flow, *fleet.options)["outputs"]) == sorted(worker.pid for worker in workers)


async def test_a_long_run_with_5_mb_of_state_continues_as_new_and_only_ids_go_to_temporal(fleet, tmp_path):
    flow = write_workflow(tmp_path, HOARD)
    fleet.workers(flow, 2)
    result, local = fleet.do("run", flow, *fleet.options), fleet.do("run", flow)
    assert (result["step"], len(result["outputs"][1])) == (60, 5_000_006)
    assert result["outputs"] == local["outputs"]
    histories = await fleet.histories(result["run"])
    events = [event.SerializeToString() for events in histories for event in events]
    assert len(histories) > 3
    assert max(map(len, events)) < 2000
    assert not any(b"needle" in event or b"s3cret" in event for event in events)
    assert len(fleet.record_store.raw(SnapshotRecord, result["run"])) <= 2 * len(histories) + 3


async def test_every_checkpoint_of_a_fleets_run_is_as_a_local_runs_and_rehydrates_here(fleet, tmp_path):
    source = f"sys.path.append({str(__file__).rpartition('tests')[0]!r})\nfrom tests.history.workflows import relay\n"
    flow = write_workflow(tmp_path, source + "workflow = relay(2)")
    fleet.workers(flow, 2)
    run = fleet.do("run", flow, *fleet.options, "--detach")["run"]
    for round in range(2):
        await fleet.comes_to(run, "waiting")
        (request,) = await until(lambda: fleet.open_requests(run))
        answer_without_code(fleet.record_store, request.id, 100 * round)
    assert await fleet.comes_to(run, "finished") == relay_outputs(2)
    async with manager_at(fleet.url) as manager, ss.CheckpointManager.in_memory() as local:
        assert await history(manager, run) == await history(local, (await play_relay(local, 2)).id)
        for checkpoint in await manager.list(run):
            async with await ss.rehydrate(relay(2), checkpoint.id, checkpoints=manager) as again:
                async for event in again.watch():
                    if isinstance(event, ss.RequestInfo):
                        await again.respond(event.request.id, 100 * event.request.data)
                assert again.outputs == relay_outputs(2)


async def test_a_request_waits_without_a_worker_and_an_answer_needs_only_the_store(fleet):
    (worker,) = fleet.workers("example:guess-human", 1, "--slots", 1)
    first, second = (fleet.do("run", "example:guess-human", *fleet.options, *more) for more in ([], ["--answer", 50]))
    assert [(each["exit"], each["step"]) for each in (first, second)] == [(3, 1), (3, 3)]
    assert fleet.do("resume", "example:guess-human", *fleet.options, "--answer", 42)["exit"] == 0
    async with manager_at(fleet.url) as manager:
        here = await rehydrate_and_close(manager, guess_human.build(), fleet.info(first["run"]).head, [42])
        assert (here.status, fleet.info(first["run"]).status) == ("finished", "waiting")
        worker.kill()
        await manager.respond(first["requests"][0]["id"], 42)
    fleet.workers("example:guess-human")
    assert await fleet.comes_to(first["run"], "finished") == ["42 found in 1 tries!"]


def test_a_local_checkpoint_is_sent_on_and_its_effects_are_not_made_again(fleet, tmp_path):
    flow = write_mailer(tmp_path)
    local = fleet.do("run", flow)
    assert fleet.do("copy", local["run"], fleet.url, "--store", tmp_path / ".stepscope")["records"] > 0
    sending = fleet.begin("rehydrate", flow, f"{local['run']}-1", *fleet.options, "--json")
    while "No worker serves invoice yet" not in sending.err.read_text():
        assert sending.poll() is None, sending.err.read_text()
    fleet.workers(flow)
    result = fleet.result_of(sending)
    assert (result["outputs"], len(lines(tmp_path / "outbox"))) == (local["outputs"], 1)
    assert "s3cret" not in result["said"] + "".join(each.err.read_text() for each in fleet.processes)


def test_a_design_runs_on_a_fleet(fleet):
    fleet.workers("example:guess-designed")
    there, here = (fleet.do("run", "example:guess-designed", *how, "--answer", 42) for how in (fleet.options, []))
    assert (there["status"], there["step"], there["outputs"]) == ("finished", here["step"], here["outputs"])


def test_undeclared_state_is_told_why_it_cannot_move_and_resumes_once_declared(fleet, tmp_path):
    flow = write_workflow(tmp_path, COUNTER)
    (worker,) = fleet.workers(flow)
    result = fleet.do("run", flow, *fleet.options)
    assert (result["status"], result["step"], result["exit"]) == ("failed", 0, 1)
    assert "cannot move between workers" in result["error"]
    assert "count.calls changes, but is in no checkpoint" in result["error"]
    assert 'write: checkpointed = ("total", "calls")' in result["error"]
    worker.kill()
    replace_in(flow, '("total",)', '("total", "calls")')
    fleet.workers(flow)
    assert fleet.do("resume", flow, *fleet.options)["outputs"] == [[10, 4]]


def test_runs_end_as_they_do_locally(fleet, tmp_path):
    flow = write_workflow(tmp_path, FORK)
    fleet.workers(flow)
    assert (
        "'scratch' is written, but has checkpointed=False"
        in (fleet.do("run", flow, *fleet.options, "--input", "scratch")["error"])
    )
    for way, status in (("stick", "stuck"), ("clash", "failed"), ("raise", "failed")):
        here, there = (fleet.do("run", flow, *options, "--input", way) for options in ([], fleet.options))
        assert (there["status"], there["error"], there["said"]) == (status, here["error"], here["said"])
        assert there.get("frames") == here.get("frames")
    assert there["frames"][-1]["locals"]
    (tmp_path / "trace").unlink()
    (tmp_path / "mended").touch()
    assert (fleet.do("resume", flow, *fleet.options)["outputs"], traced(tmp_path)) == ([3], ["shaky"])


@pytest.mark.parametrize("built", ["in a function", "on import"])
async def test_runs_that_share_a_worker_share_no_state(fleet, tmp_path, built):
    flow = write_workflow(tmp_path, KEEPER + "workflow = build()" * (built == "on import"))
    fleet.workers(flow)
    runs = [fleet.do("run", flow, *fleet.options, "--detach", "--input", name)["run"] for name in "ab"]
    await until(lambda: len(traced(tmp_path)) == 1 + (built == "in a function"))
    await until(lambda: all(fleet.info(run).status == "running" for run in runs))
    (tmp_path / "go").touch()
    assert [await fleet.comes_to(run, "finished") for run in runs] == [["a"], ["b"]]


async def test_a_run_goes_on_under_new_code_when_its_workers_are_replaced(fleet, tmp_path):
    flow = write_workflow(tmp_path, COUNTER.replace('("total",)', '("total", "calls")'))
    (tmp_path / "hold 2").touch()
    (old,) = fleet.workers(flow)
    following = fleet.begin("run", flow, *fleet.options, "--json")
    await until(lambda: "count 2" in traced(tmp_path))
    following.kill()
    old.kill()
    (tmp_path / "hold 2").unlink()
    migration = "    state_version = 2\n\n    def migrate_state(self, state, version):\n"
    migration += '        return state | {"total": state["total"] * 100}\n\n    def on_close'
    replace_in(flow, "    def on_close", migration)
    fleet.workers(flow)
    (run,) = {record.run for record in fleet.record_store.everything()}
    assert await fleet.comes_to(run, "finished") == [[703, 4]]
    assert fleet_lease(fleet.record_store, run) is None


def test_what_cannot_work_is_refused_with_the_cause_and_leaves_no_run(fleet, monkeypatch):
    store, nobody = ["--store", fleet.url], f"127.0.0.1:{free_port()}"
    refusals = [
        (["run", "example:guess", "--temporal", fleet.address], "A fleet needs a store that all its machines reach"),
        (["worker", "example:guess", "--temporal", fleet.address, "--store", "runs.db"], "give --store postgresql://"),
        (["run", "example:guess", "--detach"], "it needs --temporal"),
        (["run", "example:guess", "--temporal", "https://me:hunter2@there", *store], "as HOST:PORT"),
        (["run", "example:guess", "--temporal", nobody, *store], f"reached at {nobody}: Connection refused"),
        (["worker", "example:langgraph-trip", *fleet.options], "Only Stepscope's own workflows run on a fleet"),
    ]
    for process, (_, cause) in [(fleet.begin(*each[0], "--json"), each) for each in refusals]:
        result = fleet.result_of(process)
        assert (result["exit"], cause in result["error"], "hunter2" in result["said"]) == (2, True, False), result
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "absent")
    assert "Namespace absent is not found" in fleet.do("run", "example:guess", *fleet.options)["error"]
    assert fleet.record_store.store.cursor() == 0
