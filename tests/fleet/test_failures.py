"""Workers die, servers restart and steps are repeated, and the result is that of a local run."""

import signal

import stepscope as ss
from stepscope.adapters.native.loading import find_workflow, load_program
from stepscope.adapters.targets import parse_target
from stepscope.history.reader import Reader
from stepscope.history.requests import answer_without_code
from stepscope.runners.temporal.commit import Committer
from stepscope.runners.temporal.execute import execute
from stepscope.runners.temporal.executor_pool import ExecutorPool
from stepscope.runners.temporal.messages import CommitRequest, ExecutorTask, RunOrder
from tests.fleet.workflows import KEEPER, PAYROLL
from tests.history.helpers import history, manager_at
from tests.workflow_files import one_handler, traced, until, write_workflow

PAYMENTS = sorted(f"{name} {round}" for name in ("al", "bea", "cleo") for round in range(1, 6))


def receipts(folder):
    return sorted(file.read_text() for file in folder.glob("paid *"))


async def payers(folder, payment, count=1):
    """The processes that have asked for a payment, once there are so many."""

    def asked():
        return [int(line.split()[2]) for line in traced(folder) if line.startswith(f"{payment} ")]

    await until(lambda: len(asked()) >= count)
    return asked()


async def check_equals_a_local_run(fleet, run):
    (local := fleet.folder / "local").mkdir()
    calm = fleet.do("run", write_workflow(local, PAYROLL), "--store", local / "runs.db")
    async with manager_at(local / "runs.db") as here, manager_at(fleet.url) as there:
        assert await history(there, run) == await history(here, calm["run"])
    assert await fleet.comes_to(run, "finished") == calm["outputs"] == [[9, 27, 54, 90, 135]]
    assert receipts(fleet.folder) == PAYMENTS


async def test_a_run_outlasts_a_killed_worker_and_a_restart_of_each_server(fleet, tmp_path):
    flow, holds = write_workflow(tmp_path, PAYROLL), [tmp_path / f"hold bea {round}" for round in (2, 3, 4)]
    for hold in holds:
        hold.touch()
    workers = {worker.pid: worker for worker in fleet.workers(flow, 2)}
    following = fleet.begin("run", flow, *fleet.options, "--json")

    (victim,) = await payers(tmp_path, "bea 2")
    workers.pop(victim).kill()
    assert await payers(tmp_path, "bea 2", 2) == [victim, *workers]
    holds[0].unlink()

    await payers(tmp_path, "bea 3")
    fleet.temporal.stop()
    holds[1].unlink()
    fleet.temporal.start()

    await payers(tmp_path, "bea 4")
    fleet.postgres.stop(crash=True)
    holds[2].unlink()
    fleet.postgres.start()

    result = fleet.result_of(following)
    assert (result["status"], result["exit"]) == ("finished", 0)
    await check_equals_a_local_run(fleet, result["run"])


async def test_a_worker_that_was_given_up_for_dead_comes_back_and_does_no_harm(fleet, tmp_path):
    flow = write_workflow(tmp_path, PAYROLL)
    for round in (2, 4):
        (tmp_path / f"hold bea {round}").touch()
    workers = {worker.pid: worker for worker in fleet.workers(flow, 2)}
    run = fleet.do("run", flow, *fleet.options, "--detach")["run"]
    sleeper = workers[(await payers(tmp_path, "bea 2"))[0]]
    sleeper.send_signal(signal.SIGSTOP)
    (tmp_path / "hold bea 2").unlink()
    await payers(tmp_path, "bea 4")
    sleeper.send_signal(signal.SIGCONT)
    sleeper.terminate()  # which lets its handlers end first
    assert sleeper.wait() == 0
    (tmp_path / "hold bea 4").unlink()
    await fleet.comes_to(run, "finished")
    await check_equals_a_local_run(fleet, run)


async def test_a_call_without_a_key_that_a_dead_worker_began_is_put_to_a_person(fleet, tmp_path):
    body = 'async def send():\n    trace("sent")\n    await gate("never")\nctx.output(await ctx.effect("mail", send))'
    flow = write_workflow(tmp_path, one_handler(body))
    (first,) = fleet.workers(flow)
    run = fleet.do("run", flow, *fleet.options, "--detach")["run"]
    await until(lambda: traced(tmp_path))
    first.kill()
    fleet.workers(flow)
    await fleet.comes_to(run, "waiting")
    (request,) = fleet.open_requests(run)
    assert "may or may not have taken effect" in request.record.data["doubt"]
    answer_without_code(fleet.record_store, request.id, {"result": "it went out"})
    assert (await fleet.comes_to(run, "finished"), traced(tmp_path)) == (["it went out"], ["sent"])


async def test_a_handler_that_kills_its_workers_fails_the_run_before_it_has_killed_all(fleet, tmp_path):
    flow = write_workflow(tmp_path, one_handler('trace("crash")\nos._exit(1)'))
    workers = fleet.workers(flow, 6, "--failover", 1)
    result = fleet.do("run", flow, *fleet.options)
    assert "work failed: 5 workers in a row died or fell silent while they ran it" in result["error"]
    assert any(worker.poll() is None for worker in workers)


async def test_a_commit_or_a_task_that_is_repeated_changes_nothing(fleet, tmp_path):
    flow, store = write_workflow(tmp_path, PAYROLL), fleet.record_store.store
    target = parse_target(str(flow))
    pool = ExecutorPool(load_program(target)[0], lambda: None)
    await pool.open()
    async with manager_at(fleet.url) as manager:
        run = (await ss.start(find_workflow(target, set()), checkpoints=manager)).id

    def new_committer():
        return Committer(Reader(fleet.record_store), pool, 1)

    progress, committer = CommitRequest(order := RunOrder(run, store.acquire(run).token)), new_committer()
    earlier = progress
    while True:
        result = await committer.commit(progress)
        stored = store.cursor()
        assert [await each.commit(progress) for each in (committer, new_committer())] == [result] * 2
        assert await new_committer().commit(earlier) == result
        assert store.cursor() == stored
        if result.is_over:
            break
        for task in (ExecutorTask(order, result.step, each) for each in result.executors):
            await execute(task, Reader(fleet.record_store), pool, print, is_repeated=False)
            stored = store.cursor()
            await execute(task, Reader(fleet.record_store), pool, print, is_repeated=True)
            assert store.cursor() == stored
        earlier, progress = progress, CommitRequest(order, result.step)
    assert len(traced(tmp_path)) == len(PAYMENTS)
    await check_equals_a_local_run(fleet, run)


async def test_stop_ends_the_handlers_and_the_run_resumes(fleet, tmp_path):
    flow = write_workflow(tmp_path, KEEPER)
    fleet.workers(flow)
    run = fleet.do("run", flow, *fleet.options, "--detach")["run"]
    await until(lambda: traced(tmp_path))
    for options in (fleet.options, ["--store", fleet.url]):
        assert "already has an owner: a fleet" in fleet.do("resume", flow, *options)["error"]
    assert fleet.do("stop", run, "--store", fleet.url)["status"] == "cancelled"
    await until(lambda: traced(tmp_path) == ["a", "cancelled"])
    assert "is not on a fleet: it is cancelled" in fleet.do("stop", run, "--store", fleet.url)["error"]
    (tmp_path / "go").touch()
    resumed = fleet.do("resume", flow, *fleet.options)
    assert (resumed["run"], resumed["outputs"], resumed["said"]) == (run, ["a"], "kept a\n")


async def test_ctrl_c_cancels_the_run_and_says_how_to_go_on(fleet, tmp_path):
    flow = write_workflow(tmp_path, KEEPER)
    fleet.workers(flow)
    following = fleet.begin("run", flow, *fleet.options)
    await until(lambda: traced(tmp_path))
    following.send_signal(signal.SIGINT)
    assert following.wait() == 130
    assert f"--temporal {fleet.address}" in following.err.read_text()
    await until(lambda: traced(tmp_path) == ["a", "cancelled"])


async def test_a_run_that_is_cancelled_or_terminated_in_temporal_can_be_resumed(fleet, tmp_path):
    flow = write_workflow(tmp_path, KEEPER)
    fleet.workers(flow)
    runs = [fleet.do("run", flow, *fleet.options, "--detach", "--input", name)["run"] for name in "ab"]
    await until(lambda: len(traced(tmp_path)) == 2)
    for run, verb in zip(runs, ("cancel", "terminate"), strict=True):
        assert fleet.temporal.cli("workflow", verb, "--workflow-id", fleet.workflow_id(run)).returncode == 0
    await fleet.comes_to(runs[0], "cancelled")
    await until(lambda: traced(tmp_path).count("cancelled") == 2)
    (tmp_path / "go").touch()
    assert [fleet.do("resume", flow, "--run", run, *fleet.options)["outputs"] for run in runs] == [["a"], ["b"]]


async def test_a_worker_that_is_asked_to_stop_ends_its_handlers_first(fleet, tmp_path):
    flow = write_workflow(tmp_path, KEEPER)
    (worker,) = fleet.workers(flow)
    run = fleet.do("run", flow, *fleet.options, "--detach")["run"]
    await until(lambda: traced(tmp_path))
    worker.terminate()
    await until(lambda: "Stopping" in worker.err.read_text())
    (tmp_path / "go").touch()
    assert (worker.wait(), (tmp_path / f"closed {worker.pid}").exists()) == (0, True)
    fleet.workers(flow)
    assert (await fleet.comes_to(run, "finished"), traced(tmp_path)) == (["a"], ["a"])
