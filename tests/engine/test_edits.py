"""Edits deep inside values, which take their type from what is declared or from what is there."""

from decimal import Decimal

import pytest

import stepscope as ss
from stepscope_resources.examples import order_review
from tests.engine.parts import chain, driven, rehydrated
from tests.support import drain


async def test_a_field_within_a_model_is_converted_and_checked_by_its_annotation(memory):
    run = await driven(order_review.build(), order_review.SAMPLE, memory)
    with pytest.raises(ss.StepscopeError, match="greater than or equal to 1"):
        await rehydrated(order_review.build(), memory, run, 0, edits={"message.lines[0].quantity": 0})
    with pytest.raises(ss.StepscopeError, match="3 messages are in flight"):
        await rehydrated(order_review.build(), memory, run, 1, edits={"message.number": "B"})
    await drain(fork := await rehydrated(order_review.build(), memory, run, 0, edits={"message.lines[0].price": "1.5"}))
    assert fork.outputs == ["Order A-1042 ships: standard shipping"]
    assert (await memory.load(fork.head)).shared["order"].lines[0].price == Decimal("1.5")


@pytest.mark.parametrize(
    ("path", "given", "expected"),
    [
        ("child.keep.value", {"1": [5]}, {1: (5,)}),
        ("child/keep.value[1]", [5, 6], {1: (5, 6)}),
        ("child.keep.value[1][-1]", 5, {1: (2, 5)}),
    ],
)
async def test_undeclared_state_inside_a_child_keeps_its_type(memory, path, given, expected):
    @ss.executor
    async def keep(_, ctx):
        ctx.state["value"] = {1: (2, 3)}

    run = await driven(chain(ss.SubWorkflow("child", chain(keep).build())).build(), None, memory)
    await run.restore(run.head, edits={path: given})
    assert (await memory.load(run.head)).state["child/keep"]["value"] == expected
