"""Agent Framework's orchestrations send the same requests, and give the same results, as without Stepscope."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from stepscope.adapters.targets import with_arguments
from stepscope.debug.queries.summaries import is_lost
from stepscope.history.effects import parse_reuse_options
from stepscope.runtime.options import GivenOptions
from tests.agents.fake_model import FakeModel, Reply
from tests.runners.frameworks import as_given, open_requests, to_the_end
from tests.runners.workflows.orchestrations import KEYWORDS, TASK

FILE = Path(__file__).parent / "workflows" / "orchestrations.py"
ANSWERS = {"sequential": True, "concurrent": None, "handoff": "Thanks", "group_chat": None, "magentic": {}}


def reply_to(body):
    """Depends only on the request. An agent uses each of its tools once; a chair or a manager calls on each member."""
    messages = body["messages"]
    said = json.dumps(messages)
    speaker = next((name for name in ("scout", "cook") if f"{name} says" not in said), "")
    if "response_format" in body:
        return json.dumps({"terminate": not speaker, "reason": "", "next_speaker": speaker, "final_message": "Agreed"})
    if "is_request_satisfied" in json.dumps(messages[-1]):
        ledger = {"is_request_satisfied": not speaker, "is_in_loop": False, "is_progress_being_made": True}
        ledger |= {"next_speaker": speaker or "cook", "instruction_or_question": "Go on."}
        return json.dumps({key: {"reason": "", "answer": answer} for key, answer in ledger.items()})
    called = [call["function"]["name"] for message in messages for call in message.get("tool_calls", ())]
    for name in (tool["function"]["name"] for tool in body.get("tools", ())):
        if name not in called:
            return Reply(calls=[(name, {})])
    name = re.search(r"You are the (\w+)", said)[1]
    return f"{name} says: I have read {len(messages)} messages."


@pytest.fixture(scope="module")
def model():
    with FakeModel(otherwise=reply_to) as server:
        yield server


def take_requests(model):
    """Those since the last time, without the ids that the server made. Agents that run at once ask in any order."""
    bodies = [{key: item for key, item in body.items() if not key.startswith("stream")} for body in model.requests]
    model.requests.clear()
    return sorted(re.sub(r"call_\d+_", "call_", json.dumps(body)) for body in bodies)


@pytest.fixture(scope="module")
def alone(model):
    """The results and the requests of a process that never imports Stepscope."""
    command = [sys.executable, "-P", FILE, *ANSWERS]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"TEST_MODEL": model.url}, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), take_requests(model)


@pytest.fixture(autouse=True)
def endpoint(model, alone, monkeypatch):
    monkeypatch.setenv("TEST_MODEL", model.url)
    model.requests.clear()


def text_in(value):
    if isinstance(value, list):
        return "".join(map(text_in, value))
    return text_in(value.get("messages") or value.get("contents") or []) + (value.get("text") or "")


async def steps_with_requests(rig, model, answer):
    """Takes the run to its end. Returns each of its checkpoints, with the requests that were sent after it."""
    live = await rig.runner.advance(0)
    after = {}
    while live.status != "finished":
        assert live.status in ("paused", "waiting"), live.reason
        after[live.head] = []
        for request in open_requests(rig, live) if live.status == "waiting" else ():
            await rig.runner.respond(request.id, as_given(answer))
        live = await rig.runner.advance(1)
        sent = take_requests(model)
        after = {id: sorted(earlier + sent) for id, earlier in after.items()}
    return live, after


async def test_as_named_targets_from_the_start_and_from_each_checkpoint(embedded, model, alone):
    results, requests = alone
    sent = []
    for name, answer in ANSWERS.items():
        await embedded.runner.load(f"{FILE}:{name}")
        await embedded.runner.start(as_given(TASK), 100, options=GivenOptions({"config": KEYWORDS}))
        live, after = await steps_with_requests(embedded, model, answer)
        end = embedded.checkpoint_data(live.head)
        assert text_in(embedded.outputs(live)) == results[name] != ""
        assert (end.document["warnings"], list(filter(is_lost, end.record.messages))) == ([], [])
        sent += next(iter(after.values()))

        for checkpoint, expected in after.items():
            await embedded.runner.load(f"{FILE}:{name}")
            await embedded.runner.rehydrate(checkpoint, {}, None, parse_reuse_options("refresh"))
            assert text_in(embedded.outputs(await to_the_end(embedded, {"*": answer}))) == results[name]
            assert take_requests(model) == expected, f"{name} from {checkpoint}"
    assert sorted(sent) == requests
    assert "Sunny in Oslo" in str(sent)


async def test_as_a_script_that_streams(isolated, model, alone, capfd):
    results, requests = alone
    await isolated.started(with_arguments(str(FILE), [*ANSWERS, "--stream"]))
    assert (await isolated.runner.advance(None)).status == "finished"
    assert json.loads(capfd.readouterr().out) == results
    assert take_requests(model) == requests


@pytest.mark.parametrize("name", ["handoff", "magentic"])
async def test_a_scripts_run_is_rehydrated(isolated, model, alone, name):
    target = with_arguments(str(FILE), [name])
    await isolated.started(target)
    middle = await isolated.runner.advance(1)
    take_requests(model)
    await isolated.runner.advance(None)
    rest = take_requests(model)
    await isolated.runner.load(target)
    await isolated.runner.rehydrate(middle.head, {}, None, parse_reuse_options("refresh"))
    assert text_in(isolated.outputs(await to_the_end(isolated, {"*": ANSWERS[name]}))) == alone[0][name]
    assert take_requests(model) == rest != []
