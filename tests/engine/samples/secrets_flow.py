"""The workflow of secrets-0.1.0.db, which release 0.1.0 recorded with ENVIRONMENT."""

import os

import stepscope as ss

ENVIRONMENT = {"DB_PASSWORD": "postgres", "DATABASE_URL": "postgres://app:old-word-1@db/shop"}


def build(made):
    """`made` gets the name of each call that is really made."""

    async def call(name, argument):
        made.append(name)
        return "Use postgres." if argument is None else "done"

    @ss.executor
    async def set_up(_: str, ctx):
        ctx.output(await ctx.effect("migrate", call, "migrate", os.environ["DATABASE_URL"]))
        ctx.output(await ctx.read("advice", call, "advice", None))
        ctx.output(await ctx.effect("create", call, "create", None))

    return ss.WorkflowBuilder(set_up, default_input="").build()
