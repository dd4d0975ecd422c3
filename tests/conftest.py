import asyncio
import gc
import inspect
import os

import pytest

import stepscope as ss
from stepscope.runners.interpreters import finding
from stepscope.runners.interpreters.interpreter import is_environment

pytest_plugins = ["tests.services.plugin", "tests.interpreters.environments"]

_LAST_TASK_SECONDS = 30


def pytest_collection_finish():
    """Keeps the garbage collector from scanning the imported libraries and the collected tests again and again."""
    gc.collect()
    gc.freeze()


async def check_no_task_is_left():
    """All window tests share one event loop, where a task that is left behind would fail some later test instead."""
    others = asyncio.all_tasks() - {asyncio.current_task()}
    if others:
        _, left = await asyncio.wait(others, timeout=_LAST_TASK_SECONDS)
        described = sorted(map(repr, left))
        for task in left:
            task.cancel()
        assert not described, "These tasks outlived the test:\n" + "\n".join(described)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs `async def` tests: on the Qt loop if they use it, else on a plain one."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}

    async def test_then_close():
        try:
            await pyfuncitem.obj(**arguments)
        finally:
            for value in pyfuncitem.funcargs.values():
                if hasattr(value, "__aexit__"):
                    await value.__aexit__(None, None, None)
        if "qt_run" in pyfuncitem.funcargs:
            await check_no_task_is_left()

    pyfuncitem.funcargs.get("qt_run", asyncio.run)(test_then_close())
    return True


@pytest.fixture(autouse=True)
def own_user_folders(tmp_path_factory, monkeypatch):
    """Keeps tests, and the processes that they start, out of the real settings and the examples' store."""
    monkeypatch.setenv("STEPSCOPE_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(autouse=True, scope="session")
def no_session_bus():
    """Keeps tests' notifications off the developer's desktop. Without any address, a library would look for one."""
    os.environ["DBUS_SESSION_BUS_ADDRESS"] = "disabled:"


@pytest.fixture(autouse=True)
def no_active_environment(monkeypatch):
    """Keeps tests' workflows out of the environment that the developer has activated."""
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def no_environment_of_the_clone(request, monkeypatch):
    """Otherwise, under `dev.py test --lowest`, a workflow among the tests' files would run in the clone's .venv."""
    clone = request.config.rootpath
    monkeypatch.setattr(finding, "is_environment", lambda folder: folder.parent != clone and is_environment(folder))


@pytest.fixture(autouse=True)
def no_paid_models(monkeypatch):
    """Keeps tests away from the endpoint, the key and the model that the developer has set."""
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "STEPSCOPE_MODEL"))]:
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    """Keeps LangGraph and Agent Framework from tracing, whatever the developer has set."""
    for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_", "OTEL_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("ENABLE_INSTRUMENTATION", "false")
    monkeypatch.setenv("AGENT_FRAMEWORK_USER_AGENT_DISABLED", "true")


@pytest.fixture(params=["memory", "sqlite", "json"])
def manager(request, tmp_path):
    """A manager on each built-in store in turn. It is closed when an async test ends."""
    if request.param == "memory":
        return ss.CheckpointManager.in_memory()
    if request.param == "sqlite":
        return ss.CheckpointManager.sqlite(tmp_path / "runs.db")
    return ss.CheckpointManager.json_directory(tmp_path / "runs")
