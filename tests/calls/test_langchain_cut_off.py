"""A tool that was cut off is in doubt."""

import asyncio

import pytest

from tests.calls import langchain_rig

flow = langchain_rig.flow

HANGS = '''
@tool
async def pay(amount: int) -> str:
    """Pays."""
    if (number := did("pay")) == 1:
        (HERE / "began").touch()
        await asyncio.Event().wait()
    return f"receipt {number}"

graph = agent([pay], ("pay", {"amount": 5}))
'''
DIES = HANGS.replace("async def", "def").replace("await asyncio.Event().wait()", "os._exit(9)")
DOUBT = "The call 'pay' was interrupted or timed out, so it may or may not have taken effect."
ANSWERS = [("retry", "receipt 2", 2), ({"result": "receipt 1"}, "receipt 1", 1)]


async def stop_in_the_tool(flow):
    await flow.start(HANGS)
    running = asyncio.create_task(flow.go_on())
    while not ((flow.folder / "began").exists() or running.done()):
        await asyncio.sleep(0.01)
    await flow.debugger.execution.stop()
    await running


@pytest.mark.parametrize(("answer", "result", "payments"), ANSWERS)
async def test_after_stop(flow, answer, result, payments):
    await stop_in_the_tool(flow)
    assert await flow.resume() == DOUBT
    assert (await flow.answer(answer), flow.done().count("pay")) == (result, payments)
    assert (await flow.again(), flow.done()) == (result, [])


async def test_on_a_fork_whose_question_is_answered_later(flow):
    await stop_in_the_tool(flow)
    assert await flow.again() == DOUBT
    await flow.reopen()
    assert await flow.answer("retry") == "receipt 2"


async def test_after_its_process_died(flow):
    flow.debugger.workflow.isolated = True
    await flow.start(DIES)
    run = flow.live.run
    await flow.debugger.execution.drive(None)
    await flow.debugger.workflow.resume(run)
    assert await flow.go_on() == DOUBT
    assert (await flow.answer({"result": "receipt 1"}), flow.done().count("pay")) == ("receipt 1", 1)
