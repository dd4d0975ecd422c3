"""Executors and short cuts that the engine's tests share."""

import itertools
import os
import subprocess
import sys
import textwrap

import stepscope as ss
from tests.support import checkpoint_at, drain


def relay(id, ran=None, *, fails=(), last=False):
    """Adds its id to the text and passes it on. It raises while its id is in `fails`."""

    @ss.executor(id=id)
    async def pass_on(text: str, ctx):
        if ran is not None:
            ran.append(id)
        if id in fails:
            raise OSError(f"{id} is down")
        (ctx.output if last else ctx.send)(text + id)

    return pass_on


@ss.executor
async def show(message, ctx):
    ctx.output(message)


def chain(*nodes):
    builder = ss.WorkflowBuilder(nodes[0])
    for source, target in itertools.pairwise(nodes):
        builder.add_edge(source, target)
    return builder


def loop(node):
    return chain(node, node).build()


def fan(*nodes):
    return ss.WorkflowBuilder(start := relay("s")).add_fan_out(start, nodes)


async def driven(workflow, message="", manager=None, answers=(), **options):
    run = await ss.start(workflow, message, checkpoints=manager, **options)
    await drain(run, answers)
    return run


async def rehydrated(workflow, manager, run, step, **options):
    return await ss.rehydrate(workflow, await checkpoint_at(manager, run, step), checkpoints=manager, **options)


async def resumed(workflow, manager, run, **options):
    run = await ss.resume(workflow, run.id, checkpoints=manager, **options)
    await drain(run)
    return run


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def spawn(folder, *arguments):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, text=True, **pipes)


def printed(process, given=""):
    out, err = process.communicate(given, timeout=120)
    assert process.returncode == 0, err
    return out.strip()


def program(body, imports=""):
    """Source that runs `body` with a `manager` on runs.db."""
    return (
        f"import asyncio, sys\nimport stepscope as ss\nfrom tests.support import drain\n{imports}\n"
        "async def main():\n    async with ss.CheckpointManager.sqlite('runs.db') as manager:\n"
        f"{textwrap.indent(textwrap.dedent(body), ' ' * 8)}\n"
        "if __name__ == '__main__':\n    asyncio.run(main())\n"
    )


def in_new_process(folder, body, imports=""):
    return printed(spawn(folder, "-c", program(body, imports)))
