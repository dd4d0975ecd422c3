"""Small workflows that window tests write into a project folder."""

import textwrap

_PREAMBLE = "import asyncio, os, pathlib, time\nimport stepscope as ss\nHERE = pathlib.Path(__file__).parent\n"


def write(folder, source, name="flow.py"):
    path = folder / name
    path.write_text(_PREAMBLE + textwrap.dedent(source), encoding="utf-8")
    return path


def alone(folder, body, *, kind="async def", input="0", loop=False):
    """One executor, `work`, whose handler has `body` and is given `n`."""
    handler = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    edge = ".add_edge(work, work)" if loop else ""
    source = f"@ss.executor\n{kind} work(n, ctx):\n{handler}\n"
    return write(folder, f"{source}workflow = ss.WorkflowBuilder(work, default_input={input}){edge}.build()\n")


def asking(folder, response, declarations=""):
    """A port, `ask`, whose answer is output as its repr."""
    rest = f"""
        @ss.executor
        async def report(answer, ctx):
            ctx.output(repr(answer))

        ask = ss.RequestPort("ask", request=str, response={response})
        workflow = ss.WorkflowBuilder(ask, default_input="What shall it be?").add_edge(ask, report).build()
    """
    return write(folder, textwrap.dedent(declarations) + textwrap.dedent(rest))
