"""The PostgreSQL store behind a real PgBouncer."""

import contextlib
import secrets

import psycopg
import pytest

import stepscope as ss
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.history.stores.postgres import PostgresStore
from tests.history.workflows import play_relay, relay_outputs
from tests.services.pgbouncer import pgbouncer
from tests.workflow_files import until


@pytest.fixture
def pool_url(postgres, service, request):
    database = f"pooled_{secrets.token_hex(4)}"
    postgres.sql(f"CREATE DATABASE {database}")
    with contextlib.ExitStack() as stack:
        with service("PgBouncer"):
            url = stack.enter_context(pgbouncer(postgres, database, round_robin=getattr(request, "param", False)))
        yield url


@pytest.mark.parametrize(
    ("pool", "sessions", "pool_url"),
    [("transaction", 3, False), ("transaction", 3, True), ("transaction_for_one", 1, False), ("statement", 0, False)],
    ids=["the last session again", "sessions in turn", "one session", "statement mode"],
    indirect=["pool_url"],
)
def test_a_pooler_that_shares_sessions_is_refused_on_connecting(pool, sessions, pool_url, postgres):
    with contextlib.ExitStack() as transactions:
        for _ in range(sessions):
            transactions.enter_context(psycopg.connect(pool_url(pool))).execute("SELECT 1")
    with pytest.raises(ss.StepscopeError, match=r"pooler in transaction or statement mode.*session mode"):
        ss.CheckpointManager.postgres(pool_url(pool))
    left = "SELECT 1 FROM pg_class WHERE relname = 'stepscope_store'"
    assert postgres.sql(left, pool_url("session")) == []


@pytest.mark.parametrize("pool", ["session", "session_for_one"])
async def test_a_pooler_in_session_mode_works(pool, pool_url):
    async with ss.CheckpointManager.postgres(pool_url(pool)) as manager:
        assert (await play_relay(manager, 2)).outputs == relay_outputs(2)


async def test_in_session_mode_a_lease_ends_with_its_owners_connection(pool_url):
    owner = PostgresStore(pool_url("session"))
    with contextlib.closing(PostgresStore(pool_url("session"))) as other:
        owner.acquire("run")
        assert other.is_leased("run")
        owner.connection.close()  # without releasing the lease, as when its process dies
        await until(lambda: not other.is_leased("run"))


def test_a_savers_threads_are_viewed_through_a_pooler_that_shares_sessions(pool_url):
    graphs = pytest.importorskip("tests.runners.workflows.langgraph_threads")
    with graphs.saver_at(pool_url("session")) as saver:
        graphs.write_threads(saver)
    with contextlib.closing(HistoryNavigator(pool_url("transaction"), create=False)) as navigator:
        failed = navigator.find_run("order-1")
        assert navigator.catalog.run(failed).status == "failed"
