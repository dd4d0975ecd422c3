"""Scripts that leave a stream early, go on from their own checkpoints, or run a workflow turn after turn."""

import asyncio
import subprocess
import textwrap

import pytest

import stepscope as ss
from tests.cli.conftest import result_of

PARTS = """
import asyncio, pathlib, shutil, sys
from agent_framework import (
    Executor, FileCheckpointStorage, Message, WorkflowBuilder, WorkflowContext, handler, response_handler
)

FOLDER = pathlib.Path(__file__).with_name("theirs")

class Count(Executor):
    total = 0

    @handler
    async def add(self, left: int, ctx: WorkflowContext[int, int]) -> None:
        self.total += left
        ctx.set_state("last", left)
        await ctx.yield_output(self.total)
        if left == 7:
            await asyncio.Event().wait()
        if left == 9:
            raise ValueError("nine")
        if left > 1:
            await ctx.send_message(left - 1)

    @handler
    async def chat(self, messages: list[Message], ctx: WorkflowContext[int, str]) -> None:
        self.total += 1
        await ctx.yield_output(f"turn {self.total}")

    @handler
    async def ask(self, question: str, ctx: WorkflowContext) -> None:
        await ctx.request_info(question, str, request_id="asked")

    @response_handler
    async def hear(self, question: str, answer: str, ctx: WorkflowContext[int, str]) -> None:
        await ctx.yield_output(answer)

    async def on_checkpoint_save(self):
        return {"total": self.total}

    async def on_checkpoint_restore(self, state):
        self.total = state["total"]

def make(store=None):
    count = Count("count")
    return WorkflowBuilder(name="count", start_executor=count, checkpoint_storage=store).add_edge(count, count).build()

async def latest():
    return (await FileCheckpointStorage(FOLDER).get_latest(workflow_name="count")).checkpoint_id

async def main():
"""


@pytest.fixture
def run_script(tmp_path, spawn, environment):
    """Runs a script's `main` under Python and under Stepscope, which must print the same and exit with 0."""

    environment.skip_unless_installed("agent_framework")

    def run(body, *arguments):
        source = PARTS + textwrap.indent(textwrap.dedent(body), "    ") + "\nasyncio.run(main())\n"
        (tmp_path / "alone").mkdir(exist_ok=True)
        for folder in (tmp_path, tmp_path / "alone"):
            (folder / "script.py").write_text(source)
        alone = subprocess.run([environment.python, "alone/script.py", *arguments], capture_output=True, text=True)
        assert alone.returncode == 0, alone.stderr
        result = result_of(spawn("run", "script.py", "--", *arguments))
        assert result.out == alone.stdout, result.err
        return result

    return run


@pytest.fixture
def runs(stepscope):
    """Of each run, oldest first: its status, its last step, and its outputs."""

    def read():
        return [
            (each["status"], each["step"], stepscope("show", each["head"], "--json").json["outputs"])
            for each in stepscope("runs", "--json").json
        ]

    return read


async def open_requests():
    async with ss.CheckpointManager.sqlite(".stepscope/runs.db") as manager:
        return await manager.requests()


def test_a_stream_that_is_left_keeps_its_last_step(run_script, runs, stepscope):
    result = run_script("""
        async def first(stream, wanted):
            async for event in stream:
                if event.type == wanted:
                    return event

        await first(make().run(1, stream=True), "output")
        await asyncio.sleep(0.1)
        await first(make().run(3, stream=True), "superstep_completed")
        await first(make().run(7, stream=True), "output")
        await first(make().run(9, stream=True), "failed")

        flow = make()
        await first(flow.run("Well?", stream=True), "request_info")
        print((await flow.run(responses={"asked": "yes"})).get_outputs())

        async for event in make().run(2, stream=True):
            if event.type == "output" and event.data == 3:
                break
    """)
    assert result.status == 0, result.err
    assert runs() == [
        ("finished", 1, [1]),
        ("cancelled", 1, [3]),
        ("finished", 1, [7]),
        ("failed", 0, []),
        ("finished", 2, ["yes"]),
        ("finished", 2, [2, 3]),
    ]
    assert stepscope("show", "2", "--json").json["shared"] == {"last": 1}
    assert "before count had finished" in stepscope("show", stepscope("runs", "--json").json[2]["head"]).out


def test_an_answer_through_its_own_store_goes_on_with_the_run_that_asked(run_script, runs, stepscope, spawn, tmp_path):
    result = run_script("""
        shutil.rmtree(FOLDER, ignore_errors=True)
        store = FileCheckpointStorage(FOLDER)
        await make(store).run("Ship?")
        asked = await latest()
        print((await make(store).run(checkpoint_id=asked, responses={"asked": "yes"})).get_outputs())
        print((await make(store).run(checkpoint_id=asked, responses={"asked": "no"})).get_outputs())
    """)
    assert result.status == 0, result.err
    assert runs() == [("finished", 2, ["yes"]), ("finished", 2, ["no"])]
    assert asyncio.run(open_requests()) == []
    first, fork = stepscope("runs", "--json").json
    assert stepscope("history", "--run", fork["id"], "--json").json[1]["id"].startswith(first["id"])

    before = {file.name: file.read_bytes() for file in (tmp_path / "theirs").iterdir()}
    for checkpoint, answers in ((fork["head"], []), (first["id"] + "-0", ["--answer", "maybe"])):
        again = result_of(spawn("rehydrate", "script.py", checkpoint, "--yes", *answers))
        assert again.status == 0, again.err
        assert {file.name: file.read_bytes() for file in (tmp_path / "theirs").iterdir()} == before
    assert runs()[2:] == [("finished", 2, ["no"]), ("finished", 2, ["maybe"])]


def test_a_later_process_goes_on_from_the_checkpoint_of_an_earlier_one(run_script, runs):
    body = """
        flow = make(FileCheckpointStorage(FOLDER))
        if sys.argv[1] == "start":
            async for event in flow.run(3, stream=True):
                if event.type == "superstep_completed":
                    break
        else:
            print((await flow.run(checkpoint_id=await latest())).get_outputs())
            await flow.run(checkpoint_id=await latest())
            await flow.run(checkpoint_id=await latest())
            print((await flow.run(1)).get_outputs())
    """
    assert run_script(body, "start").status == 0
    assert run_script(body, "resume").status == 0
    assert runs() == [("finished", 3, [3, 5, 6]), ("finished", 5, [7])]


def test_the_runs_of_one_workflow_are_turns(run_script, runs, spawn):
    result = run_script("""
        flow = make()
        for left in (2, 1):
            print((await flow.run(left)).get_outputs())
        agent = make().as_agent()
        for text in ("Hello", "Again"):
            print((await agent.run(text)).text)
    """)
    assert result.status == 0, result.err
    assert runs() == [
        ("finished", 2, [2, 3]),
        ("finished", 4, [4]),
        ("finished", 1, ["turn 1"]),
        ("finished", 3, ["turn 2"]),
    ]
    assert result_of(spawn("rehydrate", "script.py", "2", "--yes")).status == 0
    assert runs()[-1] == ("finished", 3, ["turn 2"])


def test_a_request_that_the_script_cancels_is_closed(run_script, runs, environment):
    if not environment.can_run("from agent_framework import Workflow; Workflow.cancel_pending_requests"):
        pytest.skip("this version cannot cancel a request")
    result = run_script("""
        flow = make()
        await flow.run("Ship?")
        await flow.cancel_pending_requests(["asked"])
    """)
    assert result.status == 0, result.err
    assert runs() == [("finished", 2, [])]
