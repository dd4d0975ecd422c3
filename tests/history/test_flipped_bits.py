"""One flipped bit anywhere in a store is harmless, or is named.

FLIPPED_BITS says how many bits of each store are tried, and FLIPPED_SEED which. With -s it prints the counts.
"""

import collections
import contextlib
import itertools
import os
import random
import re
import shutil

import pytest

import stepscope as ss
from tests.history.helpers import contents, manager_at, start_and_close
from tests.history.workflows import chat, prose
from tests.support import drain

FLIPS = int(os.environ.get("FLIPPED_BITS", 30))
SEED = int(os.environ.get("FLIPPED_SEED", 0))
ROUNDS = 6


class Named(Exception):
    """A listing reports damage."""


def mailer(sent):
    """It sends a mail in each of several steps, and then asks twice."""

    async def mail(number):
        sent.append(number)
        return prose(number, 600)

    @ss.executor
    async def send(number: int, ctx: ss.Context[int | str]):
        ctx.state["last"] = await ctx.effect("mail", mail, number)
        ctx.send(number + 1 if number + 1 < ROUNDS else "Done?")

    @ss.executor
    async def confirm(answer: int, ctx: ss.Context[str]):
        ctx.send("Sure?")

    ask = ss.RequestPort("ask", request=str, response=int)
    builder = ss.WorkflowBuilder(send, default_input=0).add_edge(send, send).add_edge(send, ask)
    return builder.add_edge(ask, confirm).add_edge(confirm, ask).build()


async def fill(location):
    """The index has several pages, and pruning has left gaps. Returns the run that sent mails."""
    source = location.with_suffix(".source.db") if location.suffix == ".stepscope" else location
    async with manager_at(source) as manager:
        await start_and_close(manager, chat(20 if location.suffix else 1))
        await manager.prune(keep_runs=0)
        run = await start_and_close(manager, mailer([]), [1])
        await start_and_close(manager, chat(110 if location.suffix else 2))
        if source != location:
            await manager.export(run.id, location)
    return run.id


async def list_runs(manager, run):
    runs = await manager.runs()
    if any(each.damage for each in runs):
        raise Named
    return runs


async def list_checkpoints(manager, run):
    listed = await manager.list(run)
    if any(each.damaged for each in listed):
        raise Named
    return listed


async def read_history(manager, run):
    listed = await list_checkpoints(manager, run)
    return listed, [await contents(manager, each.id) for each in listed]


async def read_other_runs(manager, run):
    return [
        (await list_checkpoints(manager, each.id), await contents(manager, each.head))
        for each in await list_runs(manager, run)
    ]


async def list_requests(manager, run):
    return await manager.requests(), await manager.requests(run)


async def copy_elsewhere(manager, run):
    async with ss.CheckpointManager.in_memory() as other:
        await manager.copy(run, other)
        return await other.runs(), await other.list(run), await other.requests(), await go_back(other, run)


async def go_back(manager, run):
    sent = []
    try:
        async with await ss.rehydrate(mailer(sent), f"{run}-0", checkpoints=manager) as again:
            await drain(again)
    finally:
        assert not sent, "an effect was made again"
    if again.status == "failed":
        assert any(word in str(again.error) for word in ("damaged", "malformed", "Cannot read", "Cannot write"))
        raise Named
    return again.status, again.step, [each.data for each in again.requests]


USES = (list_runs, read_history, read_other_runs, list_requests, copy_elsewhere, go_back)


async def use(location, run):
    """The result of each use of the store, or None where it named damage."""
    results = dict.fromkeys(USES)
    try:
        manager = manager_at(location)
    except ss.StepscopeError:
        return results
    async with manager:
        for each in USES:
            try:
                results[each] = await each(manager, run)
            except (ss.StepscopeError, Named) as error:
                assert "There is no" not in str(error), "a record is hidden"
    return results


@pytest.mark.parametrize("name", ["runs.db", "run.stepscope", "runs"])
async def test_a_flipped_bit_is_harmless_or_named(name, tmp_path):
    intact = tmp_path / "intact"
    damaged = tmp_path / "damaged"
    intact.mkdir()
    run = await fill(intact / name)
    shutil.copytree(intact, damaged)
    expected = await use(damaged / name, run)
    assert None not in expected.values()
    chance = random.Random(SEED)
    places = interesting_places(intact, name)
    counts = collections.Counter()
    for _ in range(FLIPS):
        file, offset = chance.choice(chance.choice(places))
        bit = chance.randrange(8)
        shutil.rmtree(damaged)
        shutil.copytree(intact, damaged)
        data = bytearray((damaged / file).read_bytes())
        data[offset] ^= 1 << bit
        (damaged / file).write_bytes(data)
        try:
            results = await use(damaged / name, run)
            for each, result in results.items():
                assert result in (None, expected[each]), f"{each.__name__} is wrong"
        except Exception as error:
            error.add_note(f"Bit {bit} of byte {offset} of {file} was flipped.")
            raise
        counts["named" if None in results.values() else "harmless"] += 1
    print(name, dict(counts))
    assert counts["named"]


async def test_no_bit_of_an_index_entrys_header_hides_an_answer(tmp_path):
    """The header gives the types of the names. The first attempt comes right after the only answer."""
    export = tmp_path / "run.stepscope"
    run = await fill(export)
    intact = export.read_bytes()
    async with manager_at(export) as manager:
        expected = await manager.requests()
    entries = re.finditer(rb"\x05\x1b!..attempt" + run.encode(), intact, re.DOTALL)
    offsets = [entry.start() + distance for entry in entries for distance in (1, 2)]
    assert len(offsets) == 2 * ROUNDS
    for offset, bit in itertools.product(offsets, range(8)):
        export.write_bytes(intact[:offset] + bytes([intact[offset] ^ 1 << bit]) + intact[offset + 1 :])
        with contextlib.suppress(ss.StepscopeError):
            async with manager_at(export) as manager:
                assert await manager.requests() == expected


def interesting_places(folder, name):
    """Groups of (file, offset), each tried equally often. Most bytes are values, which checksums guard."""
    paths = sorted(path for path in (folder / name, *(folder / name).rglob("*")) if path.is_file())
    files = {path.relative_to(folder): path.read_bytes() for path in paths}
    anywhere = [(file, offset) for file, data in files.items() for offset in range(len(data))]
    if len(files) > 1:
        return [anywhere, [place for place in anywhere if place[0].stem == "journal"]]
    ((file, data),) = files.items()
    page_headers = [place for place in anywhere if place[1] % 4096 < 16 or place[1] < 120]
    kinds = (b"run", b"branch", b"checkpoint", b"status", b"request", b"answer", b"attempt", b"outcome", b"turn")
    groups = [anywhere, page_headers]
    starts = [[offset for offset in range(len(data)) if data.startswith(kind, offset)] for kind in kinds]
    names = [(file, start + distance) for some in starts for start in some[:12] for distance in range(-8, 32)]
    return [*groups, [place for place in names if place[1] < len(data)]]
