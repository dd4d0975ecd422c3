from collections import Counter

import pytest

import stepscope as ss
from stepscope.history.stores.memory import MemoryStore
from tests.history.helpers import InterceptedStore, manager_at, rehydrate_and_close, size, start_and_close
from tests.history.workflows import chat, chat_state, message, prose
from tests.support import drain


async def test_a_thousand_messages_appended_in_place_take_little_more_than_themselves(tmp_path):
    texts = {message(number)["content"] for number in range(1000)}
    assert (len(texts), {len(text) for text in texts}) == (1000, {1024})
    async with manager_at(tmp_path / "runs.db") as manager:
        run = await start_and_close(manager, chat(1000))
        assert (await manager.load(run.head)).state["talk"] == chat_state(1000)
    print(f"1,000 steps take {size(tmp_path):,} bytes")
    assert size(tmp_path) <= 1_200_000


async def test_size_follows_what_changed_through_a_fork_and_a_prune(tmp_path):
    fixed = prose("fixed", 1_000_000)
    location = tmp_path / "runs.db"
    async with manager_at(location) as manager:
        run = await start_and_close(manager, chat(1000, fixed))
    whole = size(tmp_path)
    assert whole < 1_200_000 + len(fixed)

    async with manager_at(location) as manager:
        fork = await rehydrate_and_close(manager, chat(520, fixed), f"{run.id}-500")
    assert size(tmp_path) - whole < 60_000

    async with manager_at(location) as manager:
        pruned = await manager.prune(keep=[f"{run.id}-100"], keep_last=3)
        kept = {each.id: each.step for id in (run.id, fork.id) for each in await manager.list(id)}
        assert (sorted(kept.values()), pruned.kept) == ([100, 518, 519, 520, 998, 999, 1000], 7)
        for id, step in kept.items():
            assert (await manager.load(id)).state["talk"] == chat_state(step, fixed)
    print(f"With a fixed megabyte: {whole:,} bytes, and {size(tmp_path):,} after pruning")
    assert size(tmp_path) < whole - 100_000

    async with manager_at(location) as manager:
        for id, step in kept.items():
            had_finished = id in (run.head, fork.head)
            again = await rehydrate_and_close(manager, chat(step + 2, fixed), id)
            assert again.outputs == [step if had_finished else step + 2]


@pytest.mark.parametrize("rehydrations", [0, 100])
async def test_loading_reads_a_bounded_number_of_records(rehydrations):
    read = Counter()

    def count(name, call, args):
        result = call()
        if name in ("read", "since"):
            read.update(record.kind for record in result)
        return result

    @ss.executor
    async def tick(number: int, ctx: ss.Context[int]):
        ctx.state["number"] = number
        ctx.send(number + 1)

    async with ss.CheckpointManager(InterceptedStore(MemoryStore(), count)) as manager:
        workflow = ss.WorkflowBuilder(tick).add_edge(tick, tick).build()
        run = await ss.start(workflow, 1, checkpoints=manager, max_supersteps=200)
        await drain(run)
        for _ in range(rehydrations):
            run = await ss.rehydrate(workflow, run.head, checkpoints=manager, max_supersteps=run.step + 1)
            await drain(run)
        checkpoints = await manager.list(run.id)
        assert len(checkpoints) == 201 + rehydrations
        for checkpoint in checkpoints:
            read.clear()
            assert (await manager.load(checkpoint.id)).state["tick"].get("number", 0) == checkpoint.step
            assert read["snapshot"] == 1
            assert read.total() <= 65
