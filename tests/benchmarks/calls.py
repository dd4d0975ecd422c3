"""What recording costs: an agent of 1,000 model calls on a growing conversation, against a local endpoint."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.agents.fake_model import FakeModel

CALLS = 1000

AGENT = f"""
import json, os, random
import httpx
import stepscope as ss

client = httpx.AsyncClient()

@ss.executor
async def agent(turn: int, ctx: ss.Context) -> None:
    words = random.Random(turn)
    ctx.state.append("messages", {{"role": "user", "content": words.randbytes(150).hex()}})
    body = {{"model": "small", "messages": ctx.state["messages"]}}
    response = await client.post(os.environ["URL"] + "/chat/completions", json=body)
    ctx.state.append("messages", response.json()["choices"][0]["message"])
    if turn < {CALLS}:
        ctx.send(turn + 1)
    else:
        ctx.output(len(json.dumps(ctx.state["messages"])))

workflow = ss.WorkflowBuilder(agent, default_input=1).add_edge(agent, agent).build()
"""


def _timed(folder, url, *arguments):
    """The seconds that a command takes, and the size of the conversation at its end."""
    command = [sys.executable, "-m", "stepscope_gui", *arguments, "--store", "runs.db", "--json"]
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=os.environ | {"URL": url}, capture_output=True, check=True)
    return time.perf_counter() - began, json.loads(done.stdout)["outputs"][0]


def _round(*options):
    def answer(body):
        server.requests.clear()  # together they are hundreds of megabytes
        return os.urandom(150).hex()

    with tempfile.TemporaryDirectory() as folder, FakeModel(otherwise=answer) as server:
        Path(folder, "agent.py").write_text(AGENT)
        seconds, conversation = _timed(folder, server.url, "run", "agent.py", *options)
        stored = Path(folder, "runs.db").stat().st_size
        again, _ = _timed(folder, server.url, "rehydrate", "agent.py", "0", *options)
    return seconds, again, stored, conversation


def calls(rounds):
    yield "Recording", "The run", "Rehydrated at step 0", "Store", "Final conversation"
    for name, options in (("off", ["--no-record"]), ("on", [])):
        measured = zip(*(_round(*options) for _ in range(rounds)), strict=True)
        seconds, again, stored, conversation = map(statistics.median, measured)
        yield name, f"{seconds:.1f} s", f"{again:.1f} s", f"{stored / 1e6:.2f} MB", f"{conversation / 1e6:.2f} MB"
