"""The flag --services, and a fixture for each service. A test that uses one is skipped without the flag.

Each pytest-xdist worker starts servers of its own, so a test may stop them. Only the downloads are shared.
"""

import contextlib
import os

import pytest

from stepscope.history.stores.postgres_timeouts import set_reconnect_timeout
from tests.services.common import ServiceError, cache_folder


def pytest_addoption(parser):
    parser.addoption("--services", action="store_true", help="set up and start real services for the tests of them")


def pytest_report_header(config):
    if config.getoption("--services"):
        return f"services: set up when first needed, in {cache_folder()}"
    return None


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "service" in item.fixturenames:
            # The first set-up downloads for as long as the network takes.
            item.add_marker(pytest.mark.timeout(float(config.getini("timeout")), func_only=True))


@pytest.fixture(scope="session")
def service(request):
    """`with service("its name"):` goes around a service's set-up."""

    @contextlib.contextmanager
    def setting_up(name):
        if not request.config.getoption("--services"):
            pytest.skip(f"needs {name}: run python3 dev.py test --services")
        try:
            yield
        except ServiceError as error:
            raise pytest.fail.Exception(f"{name} is missing. {error}", pytrace=False) from None

    return setting_up


@pytest.fixture
def llama(service, tmp_path):
    """A running llama-server of this test's own, which the test may stop."""
    from tests.services.llama import LlamaServer

    with service("llama-server with SmolLM2"):
        server = LlamaServer(tmp_path / "llama-server.log")
    yield server
    server.stop()


@pytest.fixture(scope="session")
def minilm(service):
    from tests.services.minilm import load

    with service("the MiniLM embeddings"):
        load()


@pytest.fixture(scope="session")
def postgres_server(service):
    with service("PostgreSQL"):
        from tests.services.postgres import PostgresServer

        server = PostgresServer()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def temporal_server(service, tmp_path_factory):
    with service("Temporal"):
        from tests.services.temporal import SHORT_HISTORIES, TemporalServer

        server = TemporalServer(tmp_path_factory.mktemp("temporal"), [SHORT_HISTORIES])
    yield server
    server.stop()


@pytest.fixture
def postgres(postgres_server, monkeypatch):
    """A running server, which the test may stop. The developer's own settings of libpq do not apply."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PGPASSFILE", os.devnull + "-absent")
    set_reconnect_timeout(60)  # an earlier test's window has set it to 0 for this thread
    postgres_server.start()
    yield postgres_server
    for name in [name for name in os.environ if name.startswith("STEPSCOPE_") and name.endswith("PASSWORD")]:
        del os.environ[name]


@pytest.fixture
def temporal(temporal_server, monkeypatch, tmp_path):
    """A running server, which the test may stop. The developer's own settings of Temporal do not apply."""
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "temporal.toml"))
    temporal_server.start()
    return temporal_server


@pytest.fixture
def fleet(postgres, temporal, tmp_path):
    from tests.fleet.cluster import Fleet

    with contextlib.closing(Fleet(postgres, temporal, tmp_path)) as fleet:
        yield fleet
