"""Workflows and data for the tests of history."""

import asyncio
import functools
import itertools
import random

import stepscope as ss


@functools.cache
def _vocabulary():
    chance = random.Random(0)
    syllables = [a + b + c for a in "bcdfghklmnprstvw" for b in "aeiou" for c in ("", "n", "r", "s", "t", "l")]
    words = ["".join(chance.choices(syllables, k=1 + (rank > 60) + (rank > 1500))) for rank in range(10_000)]
    # Words are as frequent as one over their rank, as in real languages.
    return words, list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))


def prose(seed, length=1024):
    """Made-up sentences, different for each seed."""
    chance, (words, weights) = random.Random(seed), _vocabulary()
    sentences, size = [], 0
    while size < length + 2:
        sentences.append(" ".join(chance.choices(words, cum_weights=weights, k=chance.randint(6, 22))).capitalize())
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
            ctx.state["fixed"], ctx.state["messages"] = fixed, []
        ctx.state["messages"].append(message(turn))
        if turn + 1 < turns:
            ctx.send(turn + 1)
        else:
            ctx.output(len(ctx.state["messages"]))

    return ss.WorkflowBuilder(talk, default_input=0).add_edge(talk, talk).build()


def chat_state(step, fixed=""):
    return {"fixed": fixed, "messages": [message(number) for number in range(step)]} if step else {}


def relay(rounds, tell=lambda *event: None):
    """A loop through a fan-out, a child that asks, and a fan-in. It tells when each handler begins and ends."""

    def stage(id, work, pause=0.0):
        async def handle(value, ctx):
            tell("began", id, ctx.step)
            ctx.state["calls"] = ctx.state.get("calls", 0) + 1
            if pause:
                await asyncio.sleep(pause)
            work(value, ctx)
            tell("ended", id, ctx.step)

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

    draft = stage("draft", lambda round, ctx: ctx.send(round))
    ask = ss.RequestPort("ask", request=int, response=int)
    sign = stage("sign", lambda answer, ctx: ctx.output(answer + ctx.state["calls"]))
    child = ss.SubWorkflow("review", ss.WorkflowBuilder(draft).add_edge(draft, ask).add_edge(ask, sign).build())
    deal = stage("deal", lambda round, ctx: ctx.send(round))
    quick, slow, join = stage("quick", note), stage("slow", note, pause=0.002), stage("join", tally)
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


async def play_relay(manager, rounds, tell=lambda *event: None):
    """Start the store's one run, or go on with it, answering all that it asks."""
    workflow, runs = relay(rounds, tell), await manager.runs()
    run = await (
        ss.resume(workflow, runs[0].id, checkpoints=manager) if runs else ss.start(workflow, checkpoints=manager)
    )
    async for event in run.watch():
        if isinstance(event, ss.SuperstepCompleted):
            tell("stored", event.step)
        elif isinstance(event, ss.RequestInfo):
            round = event.request.data
            tell("asked", round)
            await (run if round % 2 else manager).respond(event.request.id, 100 * round)
            tell("accepted", round)
    return run
