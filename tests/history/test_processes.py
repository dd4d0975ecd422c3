import pytest

import stepscope as ss
from stepscope_resources.examples import guess_human
from tests.history import jobs
from tests.history.helpers import manager_at, start_and_close
from tests.history.workflows import chat, chat_state
from tests.support import drain


@pytest.fixture
def location(new_location):
    return new_location()


def together(spawn, job, arguments):
    """Lets one process for each of the `arguments` go at the same moment, and returns their pipes."""
    pipes = [spawn(job, *each)[1] for each in arguments]
    assert {pipe.recv() for pipe in pipes} == {"ready"}
    for pipe in pipes:
        pipe.send("go")
    return pipes


@pytest.mark.parametrize("attempt", range(3))
async def test_several_processes_create_and_write_one_store_at_once(spawn, location, attempt):
    results = dict(pipe.recv() for pipe in together(spawn, jobs.run_chat, [(location, 15)] * 5))
    assert list(results.values()) == [None] * 5
    async with manager_at(location) as manager:
        runs = await manager.runs()
        assert {run.id for run in runs} == set(results)
        for run in runs:
            assert (await manager.load(run.head)).state["talk"] == chat_state(15)


async def test_pruning_again_and_again_harms_no_run_that_others_are_writing(spawn, location):
    async with manager_at(location) as manager:
        await start_and_close(manager, chat(80))  # its blobs fall out of use just as the others need the same ones
        pipes = together(spawn, jobs.run_chat, [(location, 80)] * 2)
        (old, *_) = await manager.runs()
        while True:
            await manager.prune(keep_runs=2)
            if all(pipe.poll() for pipe in pipes):
                break
        results = dict(pipe.recv() for pipe in pipes)
        await manager.prune(keep_runs=2)
        assert list(results.values()) == [None, None]
        assert old.id not in {run.id for run in await manager.runs()}
        for id in results:
            for each in (await manager.list(id))[::8]:
                assert (await manager.load(each.id)).state["talk"] == chat_state(each.step)


async def test_a_live_run_takes_an_answer_from_another_process(spawn, location):
    async with manager_at(location) as manager:
        run = await ss.start(guess_human.build(), checkpoints=manager)
        await drain(run)
        (pipe,) = together(spawn, jobs.respond, [(location, run.requests[0].id, 42)])
        assert pipe.recv() == "accepted"
        await drain(run)
        assert run.outputs == ["42 found in 1 tries!"]


async def test_of_several_answers_at_once_one_counts(spawn, location):
    async with manager_at(location) as manager:
        run = await start_and_close(manager, guess_human.build())
        (request,) = await manager.requests(run.id)
        guesses = [10, 20, 30, 40]
        pipes = together(spawn, jobs.respond, [(location, request.id, guess) for guess in guesses])
        replies = [pipe.recv() for pipe in pipes]
        assert sorted(replies) == [f"Request {request.id} has already been answered."] * 3 + ["accepted"]
        run = await ss.resume(guess_human.build(), run.id, checkpoints=manager)
        await drain(run)
        assert run.requests[0].data.guess == guesses[replies.index("accepted")]


async def test_a_run_has_one_owner_and_is_free_as_soon_as_it_dies(spawn, location):
    owner, pipe = spawn(jobs.hold, location)
    id = pipe.recv()
    async with manager_at(location) as manager:
        with pytest.raises(ss.LeaseRefused, match="already has an owner"):
            await ss.resume(chat(3), id, checkpoints=manager)
        owner.kill()
        owner.join()
        run = await ss.resume(chat(3), id, checkpoints=manager)
        await drain(run)
        assert run.outputs == [3]
