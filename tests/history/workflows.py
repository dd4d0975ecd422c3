"""Workflows and data for the tests of history."""

import asyncio
import functools
import itertools
import random

import stepscope as ss


@functools.cache
def _vocabulary():
    rng = random.Random(0)
    syllables = [a + b + c for a in "bcdfghklmnprstvw" for b in "aeiou" for c in ("", "n", "r", "s", "t", "l")]
    words = ["".join(rng.choices(syllables, k=1 + (rank > 60) + (rank > 1500))) for rank in range(10_000)]
    # Words are as frequent as one over their rank, as in real languages.
    return words, list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))


def prose(seed, length=1024):
    """Made-up sentences, different for each seed."""
    rng = random.Random(seed)
    (words, weights) = _vocabulary()
    sentences = []
    size = 0
    while size < length + 2:
        sentences.append(" ".join(rng.choices(words, cum_weights=weights, k=rng.randint(6, 22))).capitalize())
        size += len(sentences[-1]) + 2
    return ". ".join(sentences)[:length]


@functools.cache
def message(number):
    return {"role": ("user", "assistant")[number % 2], "content": prose(number)}


def chat(turns, fixed=""):
    """Step n leaves the first n messages in `talk.messages`."""

    @ss.executor
    async def talk(turn: int, ctx: ss.Context[int, int]):
        if turn == 0:
            ctx.state["fixed"] = fixed
            ctx.state["messages"] = []
        ctx.state["messages"].append(message(turn))
        if turn + 1 < turns:
            ctx.send(turn + 1)
        else:
            ctx.output(len(ctx.state["messages"]))

    return ss.WorkflowBuilder(talk, default_input=0).add_edge(talk, talk).build()


def chat_state(step, fixed=""):
    return {"fixed": fixed, "messages": [message(number) for number in range(step)]} if step else {}


def relay(rounds, report=lambda *event: None):
    """A loop through a fan-out, a child that asks, and a fan-in. It reports when each handler begins and ends."""

    def reporting_executor(id, work, pause=0.0):
        async def handle(value, ctx):
            report("began", id, ctx.step)
            ctx.state["calls"] = ctx.state.get("calls", 0) + 1
            if pause:
                await asyncio.sleep(pause)
            work(value, ctx)
            report("ended", id, ctx.step)

        return ss.executor(id=id)(handle)

    def note(round, ctx):
        ctx.shared.merge("notes", prose(round, 700))
        ctx.send(round)

    def tally(parts, ctx):
        ctx.state.append("totals", sum(parts))
        if ctx.state["calls"] < rounds:
            ctx.send(ctx.state["calls"])
        else:
            ctx.output(ctx.state["totals"])

    draft = reporting_executor("draft", lambda round, ctx: ctx.send(round))
    ask = ss.RequestPort("ask", request=int, response=int)
    sign = reporting_executor("sign", lambda answer, ctx: ctx.output(answer + ctx.state["calls"]))
    child = ss.SubWorkflow("review", ss.WorkflowBuilder(draft).add_edge(draft, ask).add_edge(ask, sign).build())
    deal = reporting_executor("deal", lambda round, ctx: ctx.send(round))
    quick = reporting_executor("quick", note)
    slow = reporting_executor("slow", note, pause=0.002)
    join = reporting_executor("join", tally)
    return (
        ss.WorkflowBuilder(deal, name="relay", default_input=0)
        .add_shared("notes", [], ss.reducers.append)
        .add_fan_out(deal, [quick, slow, child])
        .add_fan_in([quick, slow, child], join)
        .add_edge(join, deal)
        .build()
    )


def relay_outputs(rounds):
    return [[2 * round + 100 * round + round + 1 for round in range(rounds)]]


async def play_relay(manager, rounds, report=lambda *event: None):
    """Start the store's one run, or go on with it, answering all that it asks."""
    workflow = relay(rounds, report)
    runs = await manager.runs()
    run = await (
        ss.resume(workflow, runs[0].id, checkpoints=manager) if runs else ss.start(workflow, checkpoints=manager)
    )
    async for event in run.watch():
        if isinstance(event, ss.SuperstepCompleted):
            report("stored", event.step)
        elif isinstance(event, ss.RequestInfo):
            round = event.request.data
            report("asked", round)
            await (run if round % 2 else manager).respond(event.request.id, 100 * round)
            report("accepted", round)
    return run
