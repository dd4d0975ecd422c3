"""Agents of langchain, deepagents and langgraph-supervisor send and give the same under Stepscope as without it."""

import json
import subprocess
import sys
from typing import NamedTuple

import pytest

from stepscope.runners.choice import make_runner
from stepscope.runners.protocol import UserInput
from tests.agents.fake_model import FakeModel
from tests.runners.agent_endpoint import reply_to, take_requests, without_chance
from tests.runners.frameworks import CASES, as_given, history, open_requests, to_the_end
from tests.versions.environments import Environment, set_up

FILE = CASES["langgraph"].with_name("langchain_agents.py")
IN_OUR_ENVIRONMENT = (
    *("parallel_tools", "approving", "summarizing", "limited"),
    *("structured_by_tool", "structured_by_provider"),
)
IN_THEIR_ENVIRONMENT = ("deep", "supervised")
APPROVE = {"*": {"decisions": [{"type": "approve"}]}}


class Alone(NamedTuple):
    """What some agents did in a process that never imported Stepscope."""

    environment: Environment
    results: dict
    requests: list

    def requests_of(self, name):
        return [each for each in self.requests if each["model"].startswith(f"{name}/")]


@pytest.fixture(scope="module")
def server():
    with FakeModel(otherwise=reply_to) as server:
        yield server


@pytest.fixture
def endpoint(server, monkeypatch):
    monkeypatch.setenv("TEST_MODEL", server.url)
    monkeypatch.setenv("PYTHONHASHSEED", "0")  # langgraph-supervisor takes the order of its tools from a set
    server.requests.clear()
    return server


@pytest.fixture(scope="module")
def known():
    return {}


def printed_by(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr
    return without_chance(json.loads(done.stdout))


def run_alone(known, endpoint, environment, names):
    if names not in known:
        known[names] = Alone(environment, printed_by(environment.python, "-P", FILE, *names), take_requests(endpoint))
    return known[names]


@pytest.fixture
def ours(known, endpoint):
    return run_alone(known, endpoint, Environment(), IN_OUR_ENVIRONMENT)


@pytest.fixture(scope="module")
def their_environment(service):
    with service("deepagents and langgraph-supervisor"):
        return set_up(FILE.with_name("agent_packages.txt"))


@pytest.fixture
def theirs(known, endpoint, their_environment):
    return run_alone(known, endpoint, their_environment, IN_THEIR_ENVIRONMENT)


async def check_from_every_step(rig, endpoint, alone, name, go_back):
    requests = alone.requests_of(name)
    await rig.runner.load(f"{FILE}:{name}")
    live = await rig.runner.start(as_given("Plan a trip"), 100)
    while live.status != "finished":
        assert live.status in ("paused", "waiting"), live.reason
        for request in open_requests(rig, live):
            await rig.runner.respond(request.id, as_given(APPROVE["*"]))
        live = await rig.runner.advance(1)
    assert take_requests(endpoint) == requests != []
    assert without_chance(rig.outputs(live)) == [alone.results[name]]
    warnings = rig.checkpoint_data(live.head).document["warnings"]
    if name == "limited":  # it counts calls in an untracked key, which LangGraph itself forgets on going back
        assert "run_tool_call_count" in warnings[0]
        return
    assert warnings == []
    for checkpoint in history(rig, live)[:-1]:
        assert (await go_back(checkpoint.id)).changes == []
        assert without_chance(rig.outputs(await to_the_end(rig, APPROVE))) == [alone.results[name]], checkpoint.step
        assert take_requests(endpoint) == [], checkpoint.step  # a request that differed would be sent


@pytest.mark.parametrize("name", IN_OUR_ENVIRONMENT)
async def test_a_langchain_agent_is_the_same_from_every_step(embedded, endpoint, ours, name):
    async def rehydrate(checkpoint):
        await embedded.runner.load(f"{FILE}:{name}")
        return await embedded.runner.rehydrate(checkpoint, {}, None)

    await check_from_every_step(embedded, endpoint, ours, name, rehydrate)


@pytest.mark.parametrize("name", IN_THEIR_ENVIRONMENT)
async def test_an_agent_in_its_own_interpreter_is_the_same_from_every_step(embedded, endpoint, theirs, name):
    embedded.runner = make_runner(
        embedded.store, embedded.chunks.append, isolated=True, launch=theirs.environment.launch
    )
    # In place, since a rehydration takes a new process, which imports for seconds. The scripts below are rehydrated.
    await check_from_every_step(embedded, endpoint, theirs, name, lambda each: embedded.runner.restore(each, {}))


def check_as_a_script(endpoint, tmp_path, alone, name, step):
    command = (sys.executable, "-P", "-m", "stepscope_gui")
    store = ("--store", tmp_path / "runs.db")
    options = (*store, "--python", alone.environment.python)
    assert printed_by(*command, "run", FILE, *options, "--", *alone.results) == alone.results
    assert take_requests(endpoint) == alone.requests

    runs = printed_by(*command, "runs", *store, "--json")
    run = runs[list(alone.results).index(name)]
    checkpoint = printed_by(*command, "history", "--run", run["id"], *store, "--json")[step]["id"]
    answers = ("--answer", json.dumps(APPROVE["*"])) * 2
    fork = printed_by(*command, "rehydrate", FILE, checkpoint, *options, *answers, "--yes", "--json")
    assert fork["outputs"] == [alone.results[name]]
    assert take_requests(endpoint) == []


def test_a_script_of_langchain_agents_is_the_same_and_is_rehydrated(endpoint, tmp_path, ours):
    check_as_a_script(endpoint, tmp_path, ours, "approving", 2)


def test_a_script_in_its_own_interpreter_is_the_same_and_is_rehydrated(endpoint, tmp_path, theirs):
    check_as_a_script(endpoint, tmp_path, theirs, "deep", 12)


@pytest.mark.parametrize(
    ("name", "step", "state"), [("parallel_tools", 1, "shared"), ("delegating", 3, "tools.shared")]
)
async def test_an_edited_tool_call_is_the_one_that_runs(embedded, endpoint, name, step, state):
    await embedded.started(f"{FILE}:{name}", as_given("Plan a trip"))
    live = await embedded.runner.advance(step)
    await embedded.runner.load(f"{FILE}:{name}")
    await embedded.runner.rehydrate(
        live.head, {f"{state}.messages[1].tool_calls[1].args.city": UserInput("Paris")}, None
    )
    await to_the_end(embedded, {})
    messages = [each for each in endpoint.requests if each["model"].endswith("/parallel")][-1]["messages"]
    results = [each["content"] for each in messages if each["role"] == "tool"]
    assert results == ["Sun in Porto", "Sun in Paris", "Sun in Braga"]


async def test_a_subagent_that_has_run_is_not_taken_for_changed_code(embedded, endpoint):
    first = await embedded.started(f"{FILE}:delegating", as_given("Plan a trip"))
    await to_the_end(embedded, {})
    assert (await embedded.runner.restore(first.head, {})).changes == []
