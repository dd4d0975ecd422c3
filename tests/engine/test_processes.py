"""What one process leaves behind, taken up by another."""

import textwrap

import pytest

import stepscope as ss
from stepscope_resources.examples import guess_human
from tests.engine.parts import driven, in_new_process, loop, printed, program, rehydrated, spawn
from tests.engine.test_going_back import tally
from tests.support import drain
from tests.values.samples import SAMPLES

HUMAN = "from stepscope_resources.examples import guess_human"


async def test_each_branch_of_a_fork_has_the_shared_past_and_its_own_writes(sqlite, tmp_path):
    run = await driven(loop(tally), 8, sqlite)
    await drain(fork := await rehydrated(loop(tally), sqlite, run, 1, edits={"message": 10}))
    body = "print([(await manager.load(run.head)).state['tally']['log'] for run in await manager.runs()])"
    assert in_new_process(tmp_path, body) == "[[8, 9, 10], [8, 10]]"
    assert (await sqlite.list(fork.id))[:2] == (await sqlite.list(run.id))[:2]


FAN = """
from tests.engine.parts import fan, relay, show

def build(ran, hang):
    @ss.executor
    async def slow(text: str, ctx):
        ran.append("slow")
        if hang:
            print(*ran, flush=True)
            await asyncio.Event().wait()
        ctx.send("slow")

    branches = [relay("a", ran), relay("b", ran), slow]
    return fan(*branches).add_fan_in(branches, show).build()
"""


@pytest.mark.parametrize(
    ("mishap", "ran"),
    [
        (lambda notes: notes, ["slow"]),
        (lambda notes: notes[:-3], ["b", "slow"]),
        (lambda notes: notes.replace(b'"sa"', b'"sx"'), ["a", "slow"]),
        (lambda notes: b"\0" * len(notes), ["a", "b", "slow"]),
    ],
    ids=["whole", "cut short", "damaged", "lost"],
)
def test_siblings_that_finished_before_a_kill_run_again_only_if_their_note_is_lost(tmp_path, mishap, ran):
    body = "await drain(await ss.start(build([], True), '', checkpoints=manager))"
    with spawn(tmp_path, "-c", program(body, FAN)) as victim:
        line = victim.stdout.readline()
        victim.kill()
    assert line == "a b slow\n"
    (call_log,) = tmp_path.glob("runs.db.locks/*.calls")
    call_log.write_bytes(mishap(call_log.read_bytes()))
    body = """
        run = await ss.resume(build(ran := [], False), (await manager.runs())[0].id, checkpoints=manager)
        await drain(run)
        print(ran, run.outputs)
    """
    assert in_new_process(tmp_path, body, FAN) == f"{ran} [['sa', 'sb', 'slow']]"
    assert not call_log.exists()


async def test_a_request_keeps_its_id_after_its_process_exits(sqlite, tmp_path):
    body = """
        await drain(run := await ss.start(guess_human.build(), checkpoints=manager))
        print(run.id, run.requests[0].id)
    """
    run_id, request_id = in_new_process(tmp_path, body, HUMAN).split()
    run = await ss.resume(guess_human.build(), run_id, checkpoints=sqlite)
    assert [event.request.id for event in await drain(run)] == [request_id]
    assert await drain(run) == []
    await run.respond(request_id, 42)
    await drain(run)
    assert run.outputs == ["42 found in 1 tries!"]


async def test_of_two_processes_that_answer_and_resume_at_once_one_proceeds(sqlite, tmp_path):
    async with await ss.start(guess_human.build(), checkpoints=sqlite) as run:
        await drain(run)
    body = f"""
        print("ready", flush=True)
        for attempt in (
            manager.respond({run.requests[0].id!r}, 42), ss.resume(guess_human.build(), {run.id!r}, checkpoints=manager)
        ):
            input()
            try:
                await attempt
                print("accepted", flush=True)
            except ss.StepscopeError as error:
                print(type(error).__name__, error, flush=True)
        input()
    """
    rivals = [spawn(tmp_path, "-c", program(body, HUMAN)) for _ in range(2)]
    assert [rival.stdout.readline() for rival in rivals] == ["ready\n"] * 2
    for reason in ("already been answered", "LeaseRefused"):
        for rival in rivals:
            print(file=rival.stdin, flush=True)
        refused, accepted = sorted(rival.stdout.readline() for rival in rivals)
        assert accepted == "accepted\n"
        assert reason in refused
    for rival in rivals:
        printed(rival, "\n")


async def test_values_come_back_exactly_in_a_new_process(sqlite, tmp_path):
    @ss.executor
    async def keep(_, ctx):
        ctx.state["values"] = SAMPLES

    run = await driven(ss.WorkflowBuilder(keep).build(), None, sqlite)
    body = f"print(exactly((await manager.load({run.head!r})).state['keep']['values'], SAMPLES))"
    assert in_new_process(tmp_path, body, "from tests.values.samples import SAMPLES, exactly") == "True"


def test_a_scripts_types_are_the_same_when_it_is_imported(tmp_path):
    source = """
        import dataclasses

        @dataclasses.dataclass
        class Point:
            x: int

        @ss.executor
        async def check(point: Point, ctx):
            ctx.output(type(point) is Point)

        workflow = ss.WorkflowBuilder(check).build()
    """
    body = "print((await ss.start(workflow, Point(1), checkpoints=manager)).id)"
    (tmp_path / "flow.py").write_text(program(body, textwrap.dedent(source)))
    body = f"""
        await drain(run := await ss.resume(flow.workflow, {printed(spawn(tmp_path, "flow.py"))!r}, checkpoints=manager))
        print(run.outputs)
    """
    assert in_new_process(tmp_path, body, "import flow") == "[True]"
    body = "print((await manager.load((await manager.runs())[0].id + '-0')).messages[0].data, 'flow' in sys.modules)"
    assert in_new_process(tmp_path, body) == "StoredObject(type='flow:Point', value={'x': 1}) False"
