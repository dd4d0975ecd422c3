from dataclasses import make_dataclass

import pytest

import stepscope as ss
from stepscope_resources.examples import guess, guess_forgetful, guess_human, order_review
from tests.engine.parts import driven, in_new_process, only, rehydrated
from tests.history.helpers import start_and_close
from tests.support import checkpoint_at, drain


async def test_guess_takes_fourteen_steps_and_eight_more_from_step_six(manager):
    run = await ss.start(guess.build(), checkpoints=manager)
    assert [event.step for event in only(ss.SuperstepCompleted, await drain(run))] == list(range(1, 15))
    assert (run.status, run.outputs) == ("finished", ["42 found in 7 tries!"])
    history = [await manager.load(each.id) for each in await manager.list(run.id)]
    assert [each.messages[0].data for each in history[1::2]] == [50, 25, 37, 43, 40, 41, 42]
    assert history[6].state == {"guess": {"lower": 26, "upper": 49}, "judge": {"tries": 3}}
    assert [each.data for each in history[6].messages] == [guess.Signal.BELOW]
    await run.restore(history[6].id)
    assert (run.status, run.outputs) == ("paused", [])
    assert len(only(ss.SuperstepCompleted, await drain(run))) == 8
    assert run.outputs == ["42 found in 7 tries!"]


async def test_guess_rehydrates_in_another_process(sqlite, tmp_path):
    sixth = await checkpoint_at(sqlite, await driven(guess.build(), guess.Signal.INIT, sqlite), 6)
    body = f"""
        run = await ss.rehydrate(guess.build(), {sixth!r}, checkpoints=manager)
        print(sum(isinstance(event, ss.SuperstepCompleted) for event in await drain(run)), *run.outputs)
    """
    assert in_new_process(tmp_path, body, "from stepscope_resources.examples import guess") == "8 42 found in 7 tries!"


async def test_guess_human_asks_again_after_a_restore(manager):
    run = await ss.start(guess_human.build(), checkpoints=manager)
    hints = [event.request.data for event in only(ss.RequestInfo, await drain(run, [50, 25, 42]))]
    assert [(hint.guess, hint.verdict.name) for hint in hints] == [(None, "INIT"), (50, "ABOVE"), (25, "BELOW")]
    assert (len(await manager.list(run.id)), run.outputs) == (7, ["42 found in 3 tries!"])
    await run.restore(await checkpoint_at(manager, run, 3))
    assert len(only(ss.RequestInfo, await drain(run, [42]))) == 1
    assert run.outputs == ["42 found in 2 tries!"]


async def test_guess_human_goes_on_from_hints_that_were_stored_without_a_question(memory, monkeypatch):
    released = make_dataclass("Hint", ["guess", "verdict"], frozen=True)
    released.__module__ = guess_human.__name__
    with monkeypatch.context() as patch:
        patch.setattr(guess_human, "Hint", released)
        patch.setitem(guess_human.Judge.judge.__annotations__, "ctx", ss.Context[released, str])
        old = await start_and_close(memory, guess_human.build(), [50])
    async with await ss.resume(guess_human.build(), old.id, checkpoints=memory) as run:
        hints = [event.request.data for event in only(ss.RequestInfo, await drain(run, [25, 42]))]
    assert hints == [guess_human.Hint(50, guess.Signal.ABOVE), guess_human.Hint(25, guess.Signal.BELOW)]
    assert [hint.question for hint in hints] == ["", "25 is too low. What is your next guess?"]
    assert run.outputs == ["42 found in 3 tries!"]


async def test_guess_forgetful_loses_its_count_either_way_back(memory):
    run = await driven(guess_forgetful.build(), guess.Signal.INIT, memory)
    assert run.outputs == ["42 found in 7 tries!"]
    await run.restore(await checkpoint_at(memory, run, 6))
    for each in (run, await rehydrated(guess_forgetful.build(), memory, run, 6)):
        await drain(each)
        assert each.outputs == ["42 found in 4 tries!"]


def order(quantity):
    return {
        "number": "B",
        "customer": "Café Aurora",
        "lines": [{"item": "grinder", "quantity": quantity, "price": "9"}],
    }


@pytest.mark.parametrize(
    ("given", "answers", "output"),
    [
        (order(1), [], "Order B ships: standard shipping"),
        (order(13), [], "Order B is refused: out of stock: grinder"),
        (order_review.SAMPLE, [{"approved": False}], "Order A-1042 is refused: by the reviewer"),
        (
            order_review.SAMPLE,
            [{"approved": True, "shipping": "EXPRESS", "discount_percent": 5, "ship_by": "2030-01-02"}],
            "Order A-1042 ships: express shipping, 5% off, by 2030-01-02",
        ),
    ],
)
async def test_order_review_takes_each_of_its_paths(memory, given, answers, output):
    run = await ss.start(order_review.build(), given, checkpoints=memory)
    asked = only(ss.RequestInfo, await drain(run, answers))
    assert [event.request.port for event in asked] == ["review/approve"] * len(answers)
    assert (run.status, run.outputs) == ("finished", [output])
    assert len((await memory.load(run.head)).shared["trail"]) == 3
