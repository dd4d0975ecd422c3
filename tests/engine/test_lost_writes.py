"""A write to state is kept or refused. It never vanishes."""

import pytest

import stepscope as ss
from tests.engine.parts import chain, driven


async def notes_after(change, manager):
    @ss.executor
    async def write(message, ctx):
        change(ctx.shared)

    run = await driven(chain(write).add_shared("notes", [{"n": 0}], ss.reducers.append).build(), "", manager)
    if run.error:
        return str(run.error)
    return (await manager.load(run.head)).shared["notes"]


def appends_to_what_it_read(shared):
    notes = shared["notes"]
    shared.merge("notes", "merged")
    notes.append("after")


def changes_a_part_of_what_it_read(shared):
    first = shared["notes"][0]
    shared.merge("notes", "merged")
    first["n"] = 1


def changes_what_it_assigned(shared):
    shared["notes"] = notes = []
    shared.merge("notes", "merged")
    notes.append("after")


def changes_its_first_copy_after_many_merges(shared):
    notes = shared["notes"]
    for _ in range(100):
        shared.merge("notes", len(shared["notes"]))
    notes.clear()


@pytest.mark.parametrize(
    "change",
    [
        appends_to_what_it_read,
        changes_a_part_of_what_it_read,
        changes_what_it_assigned,
        changes_its_first_copy_after_many_merges,
    ],
)
async def test_a_change_to_a_value_that_a_merge_replaced_is_refused(change, manager):
    assert "ctx.shared['notes'] was changed after merge had replaced it" in await notes_after(change, manager)


async def test_changes_before_a_merge_and_to_a_value_read_after_it_are_kept(manager):
    def change(shared):
        shared["notes"].append("before")
        shared.merge("notes", "merged")
        shared["notes"].append("after")

    assert await notes_after(change, manager) == [{"n": 0}, "before", "merged", "after"]


async def test_a_replaced_value_may_be_changed_and_assigned_again(manager):
    def change(shared):
        notes = shared["notes"]
        shared.merge("notes", "merged")
        notes.append("after")
        shared["notes"] = notes

    assert await notes_after(change, manager) == [{"n": 0}, "after"]


@pytest.mark.parametrize(
    "write",
    [lambda state: state.update(key=1), lambda state: state.append("notes", 1), lambda state: state.pop("notes")],
    ids=["set", "append", "delete"],
)
@pytest.mark.parametrize("kind", ["state", "shared"])
async def test_a_write_through_the_state_of_a_handler_that_has_ended_is_refused(kind, write):
    kept = []

    @ss.executor
    async def keep(message, ctx):
        kept.append(getattr(ctx, kind))
        kept[0]["notes"] = []
        ctx.send(message)

    @ss.executor
    async def use(message, ctx):
        write(kept[0])

    run = await driven(chain(keep, use).build())
    assert "cannot be changed now: its handler ended" in str(run.error)


@pytest.mark.parametrize("write", [lambda state: state["seen"].append(1), lambda state: state.pop("seen")])
async def test_a_change_through_state_to_a_checkpointed_attribute_is_refused(write):
    class Keeper(ss.Executor):
        checkpointed = ("seen",)

        def __init__(self):
            super().__init__("keeper")
            self.seen = []

        @ss.handler
        async def keep(self, message, ctx):
            write(ctx.state)

    run = await driven(chain(Keeper()).build())
    assert "change self.seen instead of ctx.state" in str(run.error)


async def test_a_change_to_a_list_that_is_not_checkpointed_is_kept_after_an_append():
    @ss.executor
    async def write(message, ctx):
        notes = ctx.shared["notes"]
        ctx.shared.append("notes", "appended")
        notes.append("after")
        ctx.send(message)

    @ss.executor
    async def read(message, ctx):
        ctx.output(sorted(ctx.shared["notes"]))

    run = await driven(chain(write, read).add_shared("notes", [], checkpointed=False).build())
    assert run.outputs == [["after", "appended"]]
