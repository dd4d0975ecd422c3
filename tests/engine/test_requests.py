from typing import Annotated

import pytest
from pydantic import AfterValidator

import stepscope as ss
from tests.engine.parts import chain, driven, fan, only, rehydrated, relay, resumed
from tests.support import checkpoint_at, drain


@ss.executor
async def pair(answer: int, ctx):
    ctx.output((ctx.request, answer))


def asking():
    return chain(ss.RequestPort("ask", request=str, response=int), pair).build()


async def test_each_of_three_requests_in_one_step_gets_its_own_answer(manager):
    def build():
        port, askers = ss.RequestPort("ask", response=int), [relay(id) for id in "abc"]
        builder = fan(*askers).add_edge(port, pair)
        for asker in askers:
            builder.add_edge(asker, port)
        return builder.build()

    first = await driven(build(), "", manager)
    run = await rehydrated(build(), manager, first, first.step)
    assert len({request.id for request in run.requests + first.requests}) == 6
    for number, request in enumerate(reversed(run.requests)):
        await run.respond(request.id, number)
    await drain(run)
    assert run.outputs == [("sa", 2), ("sb", 1), ("sc", 0)]
    assert await manager.requests() == first.requests


async def test_a_wrong_unknown_or_second_answer_is_refused_and_changes_nothing(manager):
    run = await driven(asking(), "q", manager)
    [request] = run.requests
    for id, answer, reason in [(request.id, "1", "Expected int"), (request.id, True, "int"), ("x", 1, "no request")]:
        with pytest.raises(ss.StepscopeError, match=reason):
            await run.respond(id, answer)
    assert (run.status, run.requests) == ("waiting", [request])
    await run.respond(request.id, 1)
    with pytest.raises(ss.StepscopeError, match="already been answered"):
        await run.respond(request.id, 2)
    await drain(run)
    assert (run.step, run.outputs) == (2, [("q", 1)])


async def test_answering_differently_after_a_restore_leaves_the_old_branch_its_answer(manager):
    run = await driven(asking(), "q", manager, [1])
    old_head = run.head
    await run.restore(await checkpoint_at(manager, run, 1))
    await drain(run, [2])
    assert (run.outputs, (await manager.load(old_head)).outputs) == ([("q", 2)], [("q", 1)])


async def test_a_restore_closes_the_requests_of_the_branch_that_it_leaves(memory):
    run = await driven(asking(), "q", memory)
    [old] = run.requests
    await run.restore(run.head)
    assert [event.request.id != old.id for event in await drain(run)] == [True]
    with pytest.raises(ss.StepscopeError, match="closed when its run was restored"):
        await run.respond(old.id, 1)


async def test_other_branches_run_while_a_request_is_open():
    a = relay("a")
    run = await driven(fan(ss.RequestPort("ask"), a).add_edge(a, relay("b", last=True)).build())
    assert (run.status, run.outputs) == ("waiting", ["sab"])


async def test_an_answer_stored_without_the_code_is_taken_by_the_waiting_run(manager):
    run = await driven(asking(), "q", manager)
    await manager.respond(run.requests[0].id, 5)
    await drain(run)
    assert run.outputs == [("q", 5)]


async def test_an_answer_outlasts_a_run_that_closes_before_delivering_it(manager):
    async with await driven(asking(), "q", manager) as run:
        await run.respond(run.requests[0].id, 5)
    run = await ss.resume(asking(), run.id, checkpoints=manager)
    assert only(ss.RequestInfo, await drain(run)) == []
    assert run.outputs == [("q", 5)]


async def test_a_run_left_at_a_request_can_be_resumed_without_closing_it(manager):
    run = await ss.start(workflow := asking(), "q", checkpoints=manager)
    async for event in run.watch():
        if isinstance(event, ss.RequestInfo):
            break
    assert (await resumed(workflow, manager, run)).requests == [event.request]


async def test_a_program_is_told_why_a_validator_refused_a_stored_answer(manager):
    def even(number):
        if number % 2:
            raise ValueError("it is odd")
        return number

    def build():
        return chain(ss.RequestPort("ask", response=Annotated[int, AfterValidator(even)]), pair).build()

    first = await driven(build(), "q", manager)
    [request] = first.requests
    await manager.respond(request.id, 3)
    await drain(first)
    assert request.refusal == "" and "it is odd" in first.requests[0].refusal
    await first.close()
    run = await resumed(build(), manager, first)
    assert "it is odd" in run.requests[0].refusal and "it is odd" in (await manager.requests())[0].refusal
