import json

import pytest

import stepscope as ss
from stepscope.agents import Plan, PlanStep
from tests.engine.parts import rehydrated
from tests.support import drain


def worker(did, fails_at=None):
    @ss.executor
    async def work(goal: str, ctx):
        plan = ctx.state.setdefault("plan", Plan(goal, ["dig", "plant", "water"]))
        if plan.current.title == fails_at:
            raise OSError("no seeds")
        did.append(plan.finish("ok").title)
        if plan.current:
            ctx.send(goal)

    return ss.WorkflowBuilder(work).add_edge(work, work).build()


async def test_resuming_goes_on_at_the_first_unfinished_step(manager):
    did = []
    async with await ss.start(worker(did, fails_at="plant"), "A garden", checkpoints=manager) as run:
        await drain(run)
    plan = (await manager.load(run.head)).state["work"]["plan"]
    assert plan == Plan("A garden", [PlanStep("dig", "done", "ok"), "plant", "water"])

    await drain(await ss.resume(worker(did), run.id, checkpoints=manager))
    assert did == ["dig", "plant", "water"]


async def test_a_step_that_is_set_back_to_pending_is_done_again(manager):
    run = await ss.start(worker([]), "A garden", checkpoints=manager)
    await drain(run)
    did = []
    await drain(await rehydrated(worker(did), manager, run, 2, edits={"work.plan.steps[0].status": "pending"}))
    assert did == ["dig", "water"]


def test_failed_and_skipped_steps_are_settled_and_a_running_one_is_not():
    plan = Plan("goal", ["a", "b"])
    plan.add("c", data=3)
    assert [plan.fail("no").title, plan.skip().title, plan.start().title, plan.current.data] == ["a", "b", "c", 3]
    plan.finish()
    assert ([step.status for step in plan.steps], plan.current) == (["failed", "skipped", "done"], None)
    with pytest.raises(ss.StepscopeError, match="no unfinished step"):
        plan.finish()


def test_a_plan_goes_to_json_and_back():
    plan = Plan("goal", [PlanStep("a", "done", "fine", {"url": "/a"}), "b"], summary="Half way")
    assert Plan.from_dict(json.loads(json.dumps(plan.to_dict()))) == plan
    assert Plan.from_dict({"goal": "goal", "steps": ["a"]}) == Plan("goal", ["a"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"steps": []}, "goal: Field required"),
        ({"goal": "g", "steps": [{"title": "a", "status": "finished"}]}, "steps.0.status"),
        (["a"], "the whole"),
    ],
)
def test_what_is_not_a_plan_is_refused_with_the_place(data, message):
    with pytest.raises(ss.StepscopeError, match=message):
        Plan.from_dict(data)


def test_a_mistyped_status_is_not_taken_for_a_settled_one():
    with pytest.raises(ss.StepscopeError, match=r"steps\[0\] of the plan has the status 'todo'"):
        Plan("goal", [PlanStep("a", "todo")]).finish()
