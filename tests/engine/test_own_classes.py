"""Stepscope's own classes are stored under the names that the first release gave them, wherever they are now."""

import importlib

import pytest

import stepscope as ss
from stepscope.history.manager import record_store_of
from stepscope.history.reader import Reader
from stepscope.values.type_names import MOVED_CLASSES, TypeNames
from tests.support import drain


@pytest.mark.parametrize(("stored", "now"), MOVED_CLASSES.items())
def test_a_class_that_moved_is_found_and_stored_under_its_first_name(stored, now):
    module, _, name = now.partition(":")
    cls = getattr(importlib.import_module(module), name)
    assert (TypeNames().find(stored), TypeNames().name(cls)) == (cls, stored)


async def test_an_event_in_a_workflows_state_is_stored_as_in_the_first_release(manager):
    @ss.executor
    async def keep(n: int, ctx):
        ctx.state["event"] = ss.WorkflowOutput(n, "inner")

    run = await ss.start(ss.WorkflowBuilder(keep).build(), 3, checkpoints=manager)
    await drain(run)
    stored = Reader(record_store_of(manager)).checkpoint_data(run.head).document["state"]["keep"]["event"]
    assert stored["type"] == "stepscope.engine.events:WorkflowOutput"
    assert (await manager.load(run.head)).state["keep"]["event"] == ss.WorkflowOutput(3, "inner")
