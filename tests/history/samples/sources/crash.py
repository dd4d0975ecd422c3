"""Its process dies within step 2, after one of the two executors has finished."""

import asyncio
import os
from pathlib import Path

import stepscope as ss

MARK = Path("has-crashed")


@ss.executor
async def split(text: str, ctx):
    ctx.send(text)


@ss.executor
async def quick(text: str, ctx):
    ctx.output(f"quick ran {'after' if MARK.exists() else 'before'}")


@ss.executor
async def slow(text: str, ctx):
    if not MARK.exists():
        await asyncio.sleep(1)
        os._exit(9)
    ctx.output("slow ran after")


workflow = ss.WorkflowBuilder(split, name="crash", default_input="").add_fan_out(split, [quick, slow]).build()
