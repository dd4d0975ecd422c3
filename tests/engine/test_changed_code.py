from __future__ import annotations

import enum
from dataclasses import dataclass, make_dataclass

import pytest

import stepscope as ss
from tests.engine.parts import chain, driven, fan, rehydrated, relay, show
from tests.support import drain


def wrapped(builder, nested):
    return chain(ss.SubWorkflow("child", builder.build()), show).build() if nested else builder.build()


def holding(name, *fields, value=(1,)):
    """Two readers of a shared instance of a class that is new on each call, as after an edit of its file."""
    cls = make_dataclass(name, fields)

    @ss.executor
    async def make(text: str, ctx):
        ctx.shared["item"] = cls(*value)
        ctx.send(text)

    async def read(_, ctx):
        ctx.output((type(ctx.shared["item"]) is cls, vars(ctx.shared["item"])))

    return chain(make).add_fan_out(make, [ss.executor(id=id)(read) for id in "ab"]), cls


async def test_a_class_that_gained_a_required_field_is_refused_and_can_still_be_viewed(manager):
    run = await driven(holding("Item", "x")[0].build(), "", manager)
    with pytest.raises(ss.ChangedCodeError, match=r"shared\.item: a stored Item.*requires the field 'y'"):
        await rehydrated(holding("Item", "x", "y")[0].build(), manager, run, 1)
    assert (await manager.load(run.head)).shared["item"].value == {"x": 1}
    assert len(await manager.runs()) == 1


async def test_readers_of_a_class_that_gained_a_default_field_do_not_conflict(memory):
    run = await driven(holding("Item", "x")[0].build(), "", memory)
    run = await rehydrated(holding("Item", "x", ("y", int, 5))[0].build(), memory, run, 1)
    await drain(run)
    assert run.outputs == [(True, {"x": 1, "y": 5})] * 2
    assert "Item.y is new, and gets its default" in run.changes


@dataclass
class Before:
    x: int


async def test_a_renamed_class_is_refused_until_the_builder_names_it(manager, monkeypatch):
    run = await ss.start(chain(show).build(), Before(1), checkpoints=manager)
    after = make_dataclass("After", ["x"])
    monkeypatch.delitem(globals(), "Before")
    with pytest.raises(ss.ChangedCodeError, match=r"no class .*Before.*rename_type"):
        await rehydrated(chain(show).build(), manager, run, 0)
    assert isinstance((await manager.load(run.head)).messages[0].data, ss.StoredObject)
    await drain(run := await rehydrated(chain(show).rename_type("Before", to=after).build(), manager, run, 0))
    assert run.outputs == [after(1)]


async def test_classes_made_inside_a_builder_function_belong_to_each_build(memory):
    def build():
        class Mood(enum.Enum):
            GOOD = 1

        @dataclass
        class Note:
            text: str

        class Reader(ss.Executor):
            @ss.handler
            async def begin(self, text: str, ctx: ss.Context[Note]) -> None:
                ctx.state["mood"] = Mood.GOOD
                ctx.send(Note(text))

            @ss.handler
            async def end(self, note: Note, ctx: ss.Context) -> None:
                ctx.output(ctx.state["mood"] is Mood.GOOD)

        return chain(reader := Reader("reader"), reader).build()

    await drain(run := await rehydrated(build(), memory, await driven(build(), "", memory), 1))
    assert run.outputs == [True]


@pytest.mark.parametrize("nested", [False, True])
async def test_renaming_a_pending_receiver_is_refused_until_the_builder_names_it(memory, nested):
    run = await driven(wrapped(chain(relay("a"), relay("old", last=True)), nested), "", memory)
    renamed = chain(relay("a"), relay("new", last=True))
    with pytest.raises(ss.ChangedCodeError, match=r"old has nobody to go to.*rename_executor") as refusal:
        await rehydrated(wrapped(renamed, nested), memory, run, 1)
    assert {"child/" * nested + each for each in ("old was removed", "new was added")} <= set(refusal.value.changes)
    await drain(run := await rehydrated(wrapped(renamed.rename_executor("old", to="new"), nested), memory, run, 1))
    assert run.outputs == ["anew"]


@pytest.mark.parametrize("nested", [False, True])
async def test_changing_a_half_filled_join_is_refused(memory, nested):
    def build(*more):
        sources = [relay("a"), ss.RequestPort("b"), *more]
        return wrapped(fan(*sources).add_fan_in(sources, show), nested)

    run = await driven(build(), "", memory)
    with pytest.raises(ss.ChangedCodeError, match=r"(?s)from (child/)?a, but it was changed.*c was added"):
        await rehydrated(build(relay("c")), memory, run, 2)


async def test_a_renamed_port_keeps_its_request_and_its_place_in_a_join_on_resume(manager):
    def builder(port):
        sources = [relay("a"), ss.RequestPort(port)]
        return fan(*sources).add_fan_in(sources, show)

    old = await driven(builder("old").build(), "", manager)
    run = await ss.resume(builder("new").rename_executor("old", to="new").build(), old.id, checkpoints=manager)
    await run.respond(old.requests[0].id, "yes")
    await drain(run)
    assert run.outputs == [["sa", "yes"]]


async def test_a_new_body_and_a_new_executor_are_accepted_and_listed(memory):
    @ss.executor(id="b")
    async def shout(text: str, ctx):
        ctx.send(text.upper())

    run = await driven(chain(relay("a"), relay("b")).build(), "", memory)
    assert (await rehydrated(chain(relay("a"), relay("b")).build(), memory, run, 1)).changes == []
    await drain(run := await rehydrated(chain(relay("a"), shout, show).build(), memory, run, 1))
    assert run.outputs == ["A"]
    assert {"show was added", "the edge b → show was added", "the method b.shout was added"} <= set(run.changes)


class Meter(ss.Executor):
    checkpointed = ("length",)
    length = 2

    @ss.handler
    async def read(self, _, ctx):
        ctx.output(self.length)


async def test_state_is_migrated_to_a_newer_version_and_never_to_an_older_one(memory):
    class Unprepared(Meter):
        state_version = 2

    class Prepared(Unprepared):
        def migrate_state(self, state, version):
            return {"length": state["length"] * 100}

        @ss.handler
        async def read(self, _, ctx):
            ctx.output(f"{self.length} cm")

    run = await driven(chain(Meter("m")).build(), None, memory)
    with pytest.raises(ss.ChangedCodeError, match="no migrate_state"):
        await rehydrated(chain(Unprepared("m")).build(), memory, run, 0)
    await drain(run := await rehydrated(chain(Prepared("m")).build(), memory, run, 0))
    assert run.outputs == ["200 cm"]
    assert "the code of m.read changed" in run.changes
    with pytest.raises(ss.ChangedCodeError, match="newer than"):
        await rehydrated(chain(Meter("m")).build(), memory, run, 1)


RATE = 2


def scaled(number):
    return number * RATE


async def test_a_changed_function_or_number_that_a_handler_reaches_is_listed(memory, monkeypatch):
    def build():
        return chain(ss.executor(id="price")(lambda number, ctx: ctx.output(scaled(number)))).build()

    run = await driven(build(), 5, memory)
    monkeypatch.setitem(globals(), "RATE", 3)
    assert (await rehydrated(build(), memory, run, 0)).changes == ["RATE, which price uses, changed"]
    monkeypatch.setitem(globals(), "scaled", lambda number: number + 1)
    assert (await rehydrated(build(), memory, run, 0)).changes == ["scaled, which price uses, changed"]
