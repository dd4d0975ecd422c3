"""What the tests of the frameworks' adapters share."""

import json
from pathlib import Path

from stepscope.history.reader import Reader
from stepscope.history.requests import read_requests
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from tests.agents.fake_model import Reply

CASES = {name: Path(__file__).parent / "workflows" / f"{name}_cases.py" for name in ("langgraph", "agent_framework")}


def case(framework, name):
    return f"{CASES[framework]}:{name}"


def as_given(value):
    return UserInput(json.dumps(value), is_json=True)


def reply_to(body):
    """A model whose reply depends only on the request. It uses a tool named add, once, if it has one."""
    messages = body["messages"]
    if any(tool["function"]["name"] == "add" for tool in body.get("tools", ())) and messages[-1]["role"] != "tool":
        return Reply(calls=[("add", {"a": 2, "b": 3})])
    last = messages[-1]["content"]
    return f"{len(messages)} messages, the last being {last if isinstance(last, str) else last[0]['text']}"


def open_requests(rig, live):
    return [each for each in read_requests(rig.record_store, live.run) if each.is_open]


async def to_the_end(rig, answers, steps=None):
    """`answers` are by the JSON of what is asked; that under * is for all else."""
    live = await rig.runner.advance(0)
    while live.status in ("paused", "waiting"):
        before, live = live, await rig.runner.advance(steps)
        assert steps is None or live.step == before.step + steps
        for request in open_requests(rig, live) if live.status == "waiting" else ():
            answer = answers.get(json.dumps(plain(request.record.data)), answers.get("*"))
            await rig.runner.respond(request.id, as_given(answer))
    assert live.status == "finished", live.reason
    return live


def history(rig, live):
    return Reader(rig.record_store).checkpoints(live.run)


def who_ran(rig, live):
    return [" ".join(each.executors) for each in history(rig, live)[1:]]


def topology(rig, live):
    return Reader(rig.record_store).topology(rig.checkpoint_data(live.head))


def edges(topology):
    return {(edge.source, edge.target): (edge.kind, edge.label) for edge in topology.edges}
