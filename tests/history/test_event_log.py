import copy
import json

import pytest

import stepscope as ss
from stepscope.history.manager import record_store_of
from stepscope.history.reader import Reader
from stepscope_resources.examples import order_review
from tests.history import errand
from tests.support import drain


def write(document, event):
    """As the manual describes it, with none of Stepscope's code."""
    *steps, last = event["path"]
    holder = document
    for step in steps:
        holder = holder[step]
    if event["op"] == "set":
        holder[last] = event["value"]
    elif event["op"] == "delete":
        del holder[last]
    elif event["op"] == "append":
        holder[last] = holder[last] + event["value"]
    else:
        start, stop = event["span"]
        holder[last] = holder[last][:start] + event["value"] + holder[last][stop:]


def rebuilt(events):
    documents = {None: {"state": {}, "shared": {}, "joins": {}, "requests": {}, "outputs": [], "made": []}}
    for event in copy.deepcopy(events):
        id = event.get("checkpoint")
        if event["event"] == "checkpoint":
            documents[id] = copy.deepcopy(documents.get(event["parent"], documents[None]))
        elif event["event"] == "write":
            write(documents[id], event)
        elif event["event"] == "output":
            documents[id]["outputs"].append(event["value"])
        elif event["event"] == "document":
            documents[id] = event["value"]
    return documents


async def logged(manager, run, tmp_path):
    file = tmp_path / f"{run.id}-{len(list(tmp_path.iterdir()))}.jsonl"
    await manager.export_log(run.id, file)
    return [json.loads(line) for line in file.read_bytes().split(b"\n")[:-1]]


async def assert_the_log_rebuilds(manager, run, tmp_path):
    documents = rebuilt(await logged(manager, run, tmp_path))
    reader = Reader(record_store_of(manager))
    checkpoints = await manager.list(run.id)
    assert [each.id for each in checkpoints] == list(documents)[1:]
    for each in checkpoints:
        stored = reader.checkpoint_data(each.id).document
        assert all(documents[each.id][part] == stored[part] for part in documents[None]), each


def diary():
    @ss.executor
    async def note(n: int, ctx):
        ctx.state["recent"] = [*ctx.state.get("recent", [])[-5:], {"n": (n,)}]
        ctx.state["text"] = f"{'a' * 600}{n}\u2028{'b' * 300}"
        ctx.state.pop(f"k{n - 1}", None)
        ctx.state[f"k{n}"] = ctx.random()
        ctx.shared.append("all", await ctx.read("square", pow, n, 2))
        ctx.output(n)
        if n < 80:
            ctx.send(n + 1)

    return ss.WorkflowBuilder(note, default_input=0).add_edge(note, note).build()


@pytest.mark.parametrize(
    ("build", "answers"),
    [(diary, []), (errand.build, [3]), (order_review.build, [])],
    ids=["diary", "errand", "orders"],
)
async def test_every_checkpoint_is_rebuilt_from_the_log_alone(manager, tmp_path, build, answers):
    run = await ss.start(build(), checkpoints=manager)
    await drain(run, answers)
    await run.restore(f"{run.id}-2")
    await drain(run, answers)
    fork = await ss.rehydrate(build(), f"{run.id}-3", checkpoints=manager)
    await drain(fork, answers)
    for each in (run, fork):
        await assert_the_log_rebuilds(manager, each, tmp_path)
        await each.close()
    await manager.prune(keep_last=2)
    await assert_the_log_rebuilds(manager, fork, tmp_path)


async def test_the_log_has_inputs_deliveries_effects_and_answers_in_order(manager, tmp_path):
    run = await ss.start(errand.build(), checkpoints=manager)
    await drain(run, [3])
    events = await logged(manager, run, tmp_path)
    summary = [
        (event["event"], event.get("to") or event.get("name") or event.get("port") or event.get("status"))
        for event in events
        if event["event"] in ("input", "delivery", "attempt", "outcome", "call", "request", "answer", "output")
    ]
    assert summary == [
        *[("input", None), ("delivery", "pack")],
        *[("attempt", "print"), ("outcome", "done"), ("attempt", "look up"), ("outcome", "done")],
        *[("delivery", "label"), ("call", "print"), ("call", "look up"), ("delivery", "weigh")],
        *[("delivery", "ask"), ("request", "ask"), ("answer", None), ("delivery", "post"), ("output", None)],
    ]
    assert events[0] == {"event": "log", "format": 1, "run": run.id}
    assert [event["value"] for event in events if event["event"] in ("answer", "output")] == [3, ["label", 3]]
    with pytest.raises(ss.StepscopeError, match="already exists"):
        await manager.export_log(run.id, next(tmp_path.glob("*.jsonl")))
