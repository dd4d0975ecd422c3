"""What every store must do. Each check gets a store of its own, through a function that opens it."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from stepscope.engine.launch import rehydrate, resume, start
from stepscope.errors import LeaseRefused, RecordConflict
from stepscope.graph.builder import WorkflowBuilder
from stepscope.graph.context import Context
from stepscope.graph.executors import executor
from stepscope.graph.ports import RequestPort
from stepscope.graph.workflow import Workflow
from stepscope.history.manager import CheckpointManager
from stepscope.history.packing import blob_id
from stepscope.history.store import Lease, Record, Store
from stepscope.values.display import shorten
from stepscope.values.tree import dumps

Connect = Callable[[], Store]
Check = Callable[[Connect], None]

_WRITERS = 4
_APPENDS_EACH = 20


class ProtocolViolation(Exception):
    """The error of a check that saw a store do something other than the protocol says."""


def _expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise ProtocolViolation(f"{what} should be {shorten(repr(expected), 200)}, not {shorten(repr(actual), 200)}")


@contextlib.contextmanager
def _expect_error(what: str, error: type[Exception]) -> Iterator[None]:
    with contextlib.suppress(error):
        yield
        raise ProtocolViolation(f"{what} should raise {error.__name__}")


def _record(key: str, value: Any = 0, *, run: str = "r", kind: str = "note") -> Record:
    return Record(kind, run, key, dumps({"value": value}), 7)


def _blobs(*values: Any) -> dict[str, bytes]:
    return {blob_id(body): body for body in map(dumps, values)}


def _keys(records: Iterable[Record]) -> list[str]:
    return [record.key for record in records]


def _without_positions(records: Iterable[Record]) -> list[Record]:
    return [record._replace(position=0) for record in records]


def _contents(store: Store) -> tuple[list[str], list[str]]:
    return _keys(store.since(0, 1000)), sorted(store.blob_ids())


def a_new_store_is_empty(connect: Connect) -> None:
    store = connect()
    _expect("the cursor", store.cursor(), 0)
    _expect("its contents", (_contents(store), store.read("note")), (([], []), []))


def records_come_back_exactly(connect: Connect) -> None:
    store = connect()
    values = [{"z": 1.0, "a": [2**63 - 1, 1e-7], "m": {}}, '\0 é 🧭 \\ " \n', "long " * 200_000]
    records = [_record(str(n), value)._replace(checksum=n * (2**31 - 1) + 1) for n, value in enumerate(values)]
    store.append(records, {}, None)
    _expect("what read returns", _without_positions(store.read("note", "r")), records)
    _expect("what since returns", _without_positions(store.since(0, 10)), records)
    _expect("the type of a body", type(store.read("note")[0].body), bytes)


def names_are_plain_strings(connect: Connect) -> None:
    store = connect()
    names = sorted(["10", "9", "09", "A", "a", "B", "a-b", "a.b", "a_b", "a/b", "..", "a%", "a ", "~", "X" * 100])
    store.append([_record(name, n) for n, name in enumerate(reversed(names))], {}, None)
    store.append([_record("k", run=name, kind="other") for name in reversed(names)], {}, None)
    _expect("the order of keys", _keys(store.read("note", "r")), names)
    _expect("the order of runs", [record.run for record in store.read("other")], names)
    _expect("the number of distinct bodies", len({record.body for record in store.read("note")}), len(names))


def reads_select_by_kind_run_and_key(connect: Connect) -> None:
    store = connect()
    store.append([_record("0", run="s"), *map(_record, "3142"), _record("2", kind="other")], {}, None)
    selections: list[tuple[dict[str, Any], str]] = [
        ({}, "12340"),
        ({"reverse": True, "limit": 2}, "04"),
        ({"run": "r"}, "1234"),
        ({"run": "absent"}, ""),
        ({"run": "r", "first": "2", "last": "3"}, "23"),
        ({"run": "r", "first": "25"}, "34"),
        ({"run": "r", "limit": 2}, "12"),
        ({"run": "r", "last": "3", "limit": 1, "reverse": True}, "3"),
    ]
    for options, keys in selections:
        _expect(f"the keys read with {options}", _keys(store.read("note", **options)), list(keys))


def since_follows_the_order_of_appends(connect: Connect) -> None:
    store = connect()
    store.append([_record("c"), _record("a", kind="other")], {}, None)
    store.append([_record("b", run="q")], {}, None)
    records = store.since(0, 10)
    _expect("the keys since 0", _keys(records), ["c", "a", "b"])
    _expect("the page after the first record", store.since(records[0].position, 1), records[1:2])
    _expect("the cursor", store.cursor(), records[-1].position)
    _expect("the records since the cursor", store.since(store.cursor(), 10), [])
    _expect("the position that read gives", store.read("other")[0].position, records[1].position)


def a_repeated_append_changes_nothing(connect: Connect) -> None:
    store = connect()
    store.append([_record("a")], _blobs(1), None)
    before = store.since(0, 10)
    store.append([_record("a")], _blobs(1), None)
    _expect("the records", store.since(0, 10), before)
    store.append([_record("a"), _record("b"), _record("b")], {}, None)
    _expect("the contents after an append that is partly new", _contents(store), (["a", "b"], [*_blobs(1)]))


def a_conflict_stores_nothing(connect: Connect) -> None:
    store = connect()
    store.append([_record("a")], {}, None)
    with _expect_error("another body under a stored name", RecordConflict):
        store.append([_record("b"), _record("a", 1)], _blobs(1), None)
    with _expect_error("two bodies under one name", RecordConflict):
        store.append([_record("c"), _record("c", 1)], {}, None)
    _expect("the contents after conflicts", _contents(store), (["a"], []))
    _expect("the first record", _without_positions(store.read("note")), [_record("a")])


def blobs_come_back_exactly(connect: Connect) -> None:
    store = connect()
    blobs = _blobs("\0 é 🧭", {"z": 1.0, "a": []}, "long " * 200_000)
    store.append([], blobs, None)
    _expect("the blobs found among many ids", store.blobs([*_blobs(*range(2000)), *blobs]), blobs)
    _expect("the blobs found for no ids", store.blobs([]), {})
    _expect("the ids", sorted(store.blob_ids()), sorted(blobs))


def a_blob_given_again_is_repaired(connect: Connect) -> None:
    store = connect()
    blobs = _blobs("right")
    store.append([], dict.fromkeys(blobs, b'"wrong"'), None)
    store.append([], blobs, None)
    _expect("the blob", store.blobs(blobs), blobs)


def delete_takes_only_what_is_named(connect: Connect) -> None:
    store = connect()
    store.append([_record("a"), _record("b"), _record("a", run="s"), _record("a", kind="other")], _blobs(1, 2), None)
    to_delete = [_record("a")._replace(body=b""), _record("absent")]
    _expect("what delete returns", store.delete(to_delete, [*_blobs(1, 3)], None), True)
    _expect("the contents", _contents(store), (["b", "a", "a"], [*_blobs(2)]))
    _expect("the keys of the run", _keys(store.read("note", "r")), ["b"])
    store.append([_record("a", 1)], {}, None)
    _expect("a name that is used again", _without_positions(store.read("note", "r", last="a")), [_record("a", 1)])


def delete_minds_the_cursor(connect: Connect) -> None:
    store = connect()
    store.append([_record("a")], _blobs(1), None)
    old = store.cursor()
    store.append([_record("b")], {}, None)
    _expect("delete with an old cursor", store.delete([_record("a")], [*_blobs(1)], old), False)
    _expect("the contents", _contents(store), (["a", "b"], [*_blobs(1)]))
    _expect("delete with the current cursor", store.delete([_record("a")], [], store.cursor()), True)


def positions_are_never_used_again(connect: Connect) -> None:
    store = connect()
    for key in "abc":
        cursor = store.cursor()
        store.append([_record(key)], {}, None)
        _expect("the keys since the last deletion", _keys(store.since(cursor, 10)), [key])
        cursor = store.cursor()
        store.delete([_record(key)], [], None)
        _expect("the cursor after a deletion", store.cursor(), cursor)


def a_run_has_one_owner(connect: Connect) -> None:
    store = connect()
    lease = store.acquire("r")
    _expect("is_leased for an owned run and another", (store.is_leased("r"), store.is_leased("s")), (True, False))
    with _expect_error("a second acquire", LeaseRefused):
        store.acquire("r")
    store.append([_record("a", run="s")], {}, store.acquire("s"))
    store.release(lease)
    _expect("is_leased after release", store.is_leased("r"), False)


def a_former_owner_is_fenced_off(connect: Connect) -> None:
    store = connect()
    old = store.acquire("r")
    store.release(old)
    with _expect_error("an append with a released lease", LeaseRefused):
        store.append([_record("a")], _blobs(1), old)
    new = store.acquire("r")
    _expect("whether the new token is greater", new.token > old.token, True)
    store.release(old)
    with _expect_error("an append with an earlier owner's lease", LeaseRefused):
        store.append([_record("b")], {}, old)
    store.append([_record("c")], {}, new)
    store.append([_record("d")], {}, None)
    _expect("the contents", _contents(store), (["c", "d"], []))


def threads_may_write_at_once(connect: Connect) -> None:
    _race([connect()] * (_WRITERS + 1))


def _race(stores: list[Store]) -> None:
    """The first store follows while the others append pairs of records, and all try for one name and one lease."""
    follower, *writers = stores
    barrier = threading.Barrier(len(writers))

    def write(number: int, store: Store) -> tuple[bool, Lease | None]:
        first = False
        lease = None
        barrier.wait()
        with contextlib.suppress(RecordConflict):
            store.append([_record("contested", number)], {}, None)
            first = True
        with contextlib.suppress(LeaseRefused):
            lease = store.acquire("r")
        for round in range(_APPENDS_EACH):
            store.append([_record(f"{number}-{round}-{half}") for half in "ab"], {}, None)
        return first, lease

    seen: list[Record] = []
    with ThreadPoolExecutor(len(writers)) as threads:
        jobs = [threads.submit(write, *each) for each in enumerate(writers)]
        done = False
        while not done:
            done = not wait(jobs, 0.001).not_done
            seen += follower.since(seen[-1].position if seen else 0, 1000)
            _expect("the number of halves of appends seen", sum(each.key != "contested" for each in seen) % 2, 0)
    results = [job.result() for job in jobs]
    _expect("the number of writers that got one name", sum(first for first, _ in results), 1)
    _expect("the number of owners of one run", sum(lease is not None for _, lease in results), 1)
    _expect("the number of records that a follower saw", len(seen), 2 * len(writers) * _APPENDS_EACH + 1)


def a_workflow_runs_on_it(connect: Connect) -> None:
    asyncio.run(_run_rehydrate_and_resume(CheckpointManager(connect())))


def _workflow() -> Workflow:
    @executor
    async def collect(text: str, ctx: Context[str, Any]) -> None:
        ctx.state.append("texts", text * 1000)
        if len(ctx.state["texts"]) < 2:
            ctx.send("And then?")
        else:
            ctx.output(ctx.state["texts"])

    ask = RequestPort("ask", request=str, response=str)
    return WorkflowBuilder(collect).add_edge(collect, ask).add_edge(ask, collect).build()


async def _run_rehydrate_and_resume(manager: CheckpointManager) -> None:
    async with manager:
        async with await start(_workflow(), "a", checkpoints=manager) as first:
            _ = [event async for event in first.watch()]
        async with await rehydrate(_workflow(), first.head, checkpoints=manager) as second:
            await manager.respond(second.requests[0].id, "b")
        await manager.prune(keep_last=1)
        run = await resume(_workflow(), second.id, checkpoints=manager)
        _ = [event async for event in run.watch()]
        _expect("the run's error", run.error, None)
        _expect("the stored outputs", (await manager.load(run.head)).outputs, [["a" * 1000, "b" * 1000]])


def all_outlasts_closing(connect: Connect) -> None:
    store = connect()
    lease = store.acquire("r")
    store.append([_record("a"), _record("b")], _blobs(1), lease)
    store.delete([_record("b")], [], None)
    before = store.since(0, 10), store.cursor(), _blobs(1)
    store.close()
    store.close()
    store = connect()
    _expect("the records, cursor and blobs", (store.since(0, 10), store.cursor(), store.blobs(_blobs(1))), before)
    _expect("whether the next token is greater", store.acquire("r").token > lease.token, True)


def leases_hold_between_connections(connect: Connect) -> None:
    one = connect()
    other = connect()
    lease = one.acquire("r")
    _expect("is_leased elsewhere", other.is_leased("r"), True)
    with _expect_error("an acquire elsewhere", LeaseRefused):
        other.acquire("r")
    connect().close()
    one.append([_record("a")], {}, lease)
    one.close()
    _expect("is_leased after the owner closed", other.is_leased("r"), False)
    other.acquire("r")
    with _expect_error("an append with the earlier owner's lease", LeaseRefused):
        other.append([_record("b")], {}, lease)


def connections_may_write_at_once(connect: Connect) -> None:
    _race([connect() for _ in range(_WRITERS + 1)])


CHECKS: list[Check] = [
    a_new_store_is_empty,
    records_come_back_exactly,
    names_are_plain_strings,
    reads_select_by_kind_run_and_key,
    since_follows_the_order_of_appends,
    a_repeated_append_changes_nothing,
    a_conflict_stores_nothing,
    blobs_come_back_exactly,
    a_blob_given_again_is_repaired,
    delete_takes_only_what_is_named,
    delete_minds_the_cursor,
    positions_are_never_used_again,
    a_run_has_one_owner,
    a_former_owner_is_fenced_off,
    threads_may_write_at_once,
    a_workflow_runs_on_it,
]
SHARED_CHECKS: list[Check] = [all_outlasts_closing, leases_hold_between_connections, connections_may_write_at_once]
