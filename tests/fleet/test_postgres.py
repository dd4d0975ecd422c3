"""The PostgreSQL store, on a real server. tests/history kills its writers."""

import asyncio
import contextlib
import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import stepscope as ss
from stepscope.errors import StoreError
from stepscope.history.store import Record
from stepscope.history.stores import postgres_schema
from stepscope.history.stores.postgres import PostgresStore
from stepscope.history.stores.postgres_timeouts import set_reconnect_timeout
from stepscope.testing import check_store
from tests.history.helpers import history
from tests.history.workflows import play_relay, relay_outputs
from tests.services.common import free_port
from tests.services.postgres import PASSWORD
from tests.workflow_files import until


def note(key, body=b"1"):
    return Record("note", "r", key, body, 7)


@pytest.fixture
def url(postgres):
    return postgres.new_store()


@pytest.fixture
def connect(url):
    with contextlib.ExitStack() as opened:
        yield lambda: opened.enter_context(contextlib.closing(PostgresStore(url)))


def test_it_conforms(postgres):
    url_of = functools.cache(lambda name: postgres.new_store())
    check_store(lambda name: PostgresStore(url_of(name)))


def test_keys_keep_their_order_in_a_database_that_sorts_by_language(postgres):
    postgres.sql("CREATE DATABASE english TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
    with contextlib.closing(PostgresStore(postgres.url("english"))) as store:
        store.append([note(key) for key in "aB_~"], {}, None)
        assert [each.key for each in store.read("note")] == ["B", "_", "a", "~"]


async def test_a_follower_misses_no_append_that_commits_late(postgres, url, connect):
    follower, quick = connect(), connect()
    with psycopg.connect(url) as slow:
        slow.execute(postgres_schema.APPEND, [["note"], ["r"], ["slow"], [7], [b""], [], [], None, None])
        appending = asyncio.ensure_future(asyncio.to_thread(quick.append, [note("quick")], {}, None))
        await until(lambda: appending.done() or postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        seen = follower.since(0, 10)
    await appending
    seen += follower.since(seen[-1].position if seen else 0, 10)
    assert [each.key for each in seen] == ["slow", "quick"]


def test_a_record_that_was_packed_differently_is_still_the_same(postgres, url, connect):
    store, body = connect(), b'"' + b"again " * 50 + b'"'
    store.append([note("a", body)], {}, None)
    raw = b"\x28\xb5\x2f\xfd\x60" + (len(body) - 256).to_bytes(2, "little") + (len(body) * 8 + 1).to_bytes(3, "little")
    postgres.sql(f"UPDATE stepscope_records SET body = '\\x{(raw + body).hex()}'", url)
    store.append([note("a", body), note("b")], {}, None)
    assert [each.body for each in store.read("note")] == [body, b"1"]


@pytest.mark.parametrize("crash", [False, True], ids=["stopped", "crashed"])
async def test_a_run_goes_on_through_restarts_of_the_server_and_loses_nothing(postgres, url, crash):
    async with ss.CheckpointManager.in_memory() as manager:
        expected = await history(manager, (await play_relay(manager, 6)).id)
    began, restarts = [], []

    with ThreadPoolExecutor(1) as thread:

        def tell(what, *subject):
            began.extend([subject] * (what == "began"))
            if (what, *subject) in (("stored", 4), ("asked", 2), ("began", "join", 30)):
                if restarts:
                    restarts[-1].result()
                postgres.stop(crash=crash)
                restarts.append(thread.submit(postgres.start))

        async with ss.CheckpointManager(PostgresStore(url)) as manager:
            run = await play_relay(manager, 6, tell)
            assert (run.outputs, len(restarts), len(began)) == (relay_outputs(6), 3, len(set(began)))
            assert await history(manager, run.id) == expected


async def test_an_idle_owner_still_owns_its_run_after_a_restart(postgres, connect):
    owner, other = connect(), connect()
    lease = owner.acquire("r")
    postgres.restart()
    await until(lambda: other.is_leased("r"))
    with pytest.raises(ss.LeaseRefused, match="already has an owner"):
        other.acquire("r")
    owner.append([note("a")], {}, lease)


def test_the_late_write_of_an_owner_that_was_cut_off_is_rejected(postgres, connect, monkeypatch):
    former, new = connect(), connect()
    lease = former.acquire("r")
    is_back, reconnect = threading.Event(), former.connection.connect
    monkeypatch.setattr(former.connection, "connect", lambda: is_back.wait() and reconnect())
    postgres.restart()
    taken = new.acquire("r")
    is_back.set()
    with pytest.raises(ss.LeaseRefused, match="no longer owned by this writer"):
        former.append([note("late")], {}, lease)
    former.release(lease)
    new.append([note("new")], {}, taken)
    assert [each.key for each in new.read("note")] == ["new"]


async def test_a_lease_that_was_given_up_while_the_server_was_away_is_free_afterwards(postgres, connect):
    owner, other = connect(), connect()
    lease = owner.acquire("r")
    postgres.stop()
    owner.release(lease)
    postgres.start()
    owner.cursor()
    await until(lambda: not other.is_leased("r"))


def test_reconnecting_ends_with_the_cause(postgres, connect):
    store = connect()
    postgres.stop()
    with ThreadPoolExecutor(1, initializer=set_reconnect_timeout, initargs=[0.2]) as thread:
        error = thread.submit(store.cursor).exception()
    assert str(error) == f"The store {store} cannot be reached: Connection refused. It was tried for 0.2 s."


async def test_a_thread_with_no_reconnect_timeout_is_not_held_by_a_silent_server(postgres, connect):
    store = connect()
    with ThreadPoolExecutor(1, initializer=set_reconnect_timeout, initargs=[0]) as thread:
        with postgres.frozen():
            assert "does not reply" in str(thread.submit(store.cursor).exception())
        await until(lambda: thread.submit(store.cursor).exception() is None)
        assert thread.submit(store.connection.query, "SELECT 1 FROM pg_sleep(2)").result() == [(1,)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda url, port: url.replace("s3cret", "s3cret-wrong"), "password authentication failed"),
        (lambda url, port: url.replace("/postgres?", "/absent?"), 'database "absent" does not exist'),
        (lambda url, port: url.replace(f":{port}/", f":{free_port()}/"), "Connection refused"),
        (lambda url, port: url + "&colour=red", 'invalid URI query parameter: "colour"'),
        (lambda url, port: url + "-absent", "no schema has been selected"),
    ],
)
def test_a_store_that_cannot_be_opened_says_why_without_the_password(postgres, url, change, cause):
    with pytest.raises(StoreError, match=cause) as refusal:
        PostgresStore(change(url, postgres.port))
    assert "postgresql://tester@127.0.0.1" in str(refusal.value)
    assert PASSWORD[:6] not in f"{refusal.value} {refusal.value.__cause__} {refusal.value.__context__}"


def test_looking_makes_no_store_and_a_newer_one_is_left_alone(postgres, url):
    with pytest.raises(StoreError, match="There is no store at"):
        PostgresStore(url, create=False)
    PostgresStore(url).close()
    postgres.sql("UPDATE stepscope_store SET version = 2", url)
    with pytest.raises(StoreError, match="format version 2, from a newer Stepscope"):
        PostgresStore(url)


def test_a_role_that_may_only_read_can_view(postgres, url, connect):
    connect().append([note("a")], {}, None)
    postgres.sql(f"CREATE ROLE viewer LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    with contextlib.closing(PostgresStore(url.replace("tester", "viewer"), create=False)) as store:
        assert ([each.key for each in store.since(0, 9)], store.is_leased("r")) == (["a"], False)
        with pytest.raises(StoreError, match=r"Cannot write to .*: permission denied"):
            store.append([note("b")], {}, None)


@pytest.mark.parametrize("how", ["release", "close"])
def test_a_sender_that_gives_up_late_leaves_the_fleet_its_lease(connect, how):
    """A worker can have the run before Temporal's reply reaches the sender, whose window may be closed meanwhile."""
    sender, worker = connect(), connect()
    lease = sender.acquire("r")
    assert worker.transfer_to_fleet(lease)
    sender.release(lease) if how == "release" else sender.close()
    assert worker.fleet_lease("r") == lease
    assert worker.is_leased("r")


def test_a_sender_can_take_a_run_from_the_fleet_before_it_has_handed_it_over(connect):
    sender, worker = connect(), connect()
    assert worker.transfer_to_fleet(sender.acquire("r"))
    assert sender.take_from_fleet("r")
    assert not worker.is_leased("r")
    assert not sender.take_from_fleet("r")
