"""Runs a few lines as the handlers of a workflow."""

from itertools import pairwise

import stepscope as ss
from tests.support import drain


def chain(*bodies, **options):
    """Step n calls the n-th `body(ctx, message)`, outputs what that returns, and passes the message on."""

    def node(number, body):
        @ss.executor(id=f"step{number}", **options)
        async def handle(message: str, ctx):
            ctx.output(await body(ctx, message))
            if number < len(bodies):
                ctx.send(message)

        return handle

    nodes = [node(number, body) for number, body in enumerate(bodies, 1)]
    builder = ss.WorkflowBuilder(nodes[0], name="chain")
    for source, target in pairwise(nodes):
        builder.add_edge(source, target)
    return builder.build()


async def run_chain(*bodies, manager=None, message="", **options):
    async with await ss.start(chain(*bodies, **options), message, checkpoints=manager) as run:
        run.events = await drain(run)
    return run


async def result_of(body, **options):
    run = await run_chain(body, **options)
    assert run.status == "finished", run.error
    return run.outputs[0]


async def error_of(body, **options):
    run = await run_chain(body, **options)
    assert run.status == "failed"
    return run.error.__cause__


def asking(model, prompt="What is it?", **options):
    async def ask(ctx, message):
        return await model.complete(ctx, prompt, **options)

    return ask


def answered_as_by_the_release(url, request, answer):
    """Records and caches `answer` as release 0.1.0 did, whatever its finish reason. `request` is as it hashed it."""

    async def ask(ctx, message):
        return await ctx.cached("model", lambda **_: answer, request=request, base_url=url)

    return ask
