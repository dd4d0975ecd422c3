"""The files and names that a page assumes its reader already has."""

import shutil
import subprocess
import sys
from pathlib import Path

import stepscope as ss
from stepscope_resources.examples import guess, langgraph_trip, order_review
from tests.agents.fake_model import Reply
from tests.calls.trial_shops import INPUTS, write_shop
from tests.gui.test_threads import DESK
from tests.support import drain

_AGENT = """
import sys
from typing import TypedDict

from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    n: int


builder = StateGraph(State).add_node("count", lambda state: {"n": state["n"] + 1}).add_edge(START, "count")
graph = builder.add_conditional_edges("count", lambda state: "count" if state["n"] < 5 else END).compile()

if __name__ == "__main__":
    print(sys.argv[1:], graph.invoke({"n": 0}))
"""
_WRITE_FRAMEWORK_STORES = """
import asyncio
from agent_framework import FileCheckpointStorage, WorkflowBuilder, WorkflowContext, executor
from langgraph.checkpoint.sqlite import SqliteSaver
from agent import builder

with SqliteSaver.from_conn_string("graph.sqlite") as saver:
    builder.compile(saver).invoke({"n": 0}, {"configurable": {"thread_id": "1"}})

@executor
async def echo(text: str, ctx: WorkflowContext[str, str]) -> None:
    await ctx.yield_output(text)

workflow = WorkflowBuilder(start_executor=echo).build()
asyncio.run(workflow.run("Hello", checkpoint_storage=FileCheckpointStorage("checkpoints")))
"""


def frameworks(page_runner):
    shutil.copy(langgraph_trip.__file__, "their_file.py")
    Path("agent.py").write_text(_AGENT)
    subprocess.run([sys.executable, "-c", _WRITE_FRAMEWORK_STORES], check=True)


def audit(page_runner):
    shutil.copy(guess.__file__, "game.py")
    run = page_runner.run_command("run", "game.py", "--json").json["run"]
    page_runner.run_command("export", run, "test_guess_run.stepscope")
    shutil.copy(order_review.__file__, "flow.py")
    page_runner.run_command("run", "flow.py", "--store", "runs.db")


def stores(page_runner):
    ask = ss.RequestPort("ask", request=str, response=dict[str, bool])

    async def wait_for_approval():
        manager = ss.CheckpointManager.in_memory()
        async with await ss.start(ss.WorkflowBuilder(ask).build(), "Approved?", checkpoints=manager) as run:
            await drain(run)
        return {"manager": manager, "run_id": run.id}

    page_runner.names |= page_runner.runner.run(wait_for_approval())


def threads(page_runner):
    Path("agent.py").write_text(DESK.replace("tenant: str", 'tenant: str = ""'))
    first = page_runner.run_command("run", "agent.py", "--input", "Hi", "--json")
    page_runner.replacements = {r"\bRUN\b": first.json["run"]}


def trials(page_runner):
    lookup, refund = (Reply(calls=[(name, {"order": 7})]) for name in ("lookup", "refund"))
    page_runner.model.script += [lookup, "It was delivered."]
    page_runner.run_command("run", write_shop(Path.cwd(), "own", page_runner.model.url), "--input", INPUTS["own"])
    page_runner.model.script += [lookup, "Sorry! Shall I send a new one?", lookup, "It was delivered."]
    page_runner.model.script += [refund, lookup, "I can send a new one today."]


PRECONDITIONS = {
    "trials.md": trials,
    "frameworks.md": frameworks,
    "threads.md": threads,
    "audit.md": audit,
    "stores.md": stores,
}
