"""A class has gained something with a default since its instance was stored."""

import dataclasses
import uuid
from pathlib import Path
from typing import Annotated

import attrs
import pydantic
from pydantic import BaseModel, Field, PrivateAttr, RootModel

import stepscope as ss
from stepscope.adapters.common.objects import ObjectCodec
from stepscope.values.codec import Codec
from stepscope.values.type_names import TypeNames
from tests.engine.parts import rehydrated
from tests.support import drain


def as_new(value, new_class):
    """`value` is stored, and read by code in which `new_class` has the name of its class."""
    tree = Codec().encode(value)
    new_class.__qualname__ = type(value).__qualname__
    return Codec(TypeNames(classes=[new_class])).decode(tree)


def test_a_model_gets_the_defaults_of_new_private_attributes_and_keeps_the_stored_ones():
    class Old(BaseModel):
        _visits: int = 0

    class New(Old):
        _tags: list = PrivateAttr(default=["new"])
        _seen: set = PrivateAttr(default_factory=set)
        _unset: int = PrivateAttr()

    old = Old()
    old._visits = 3
    first = as_new(old, New)
    first._tags.append("changed")
    assert as_new(old, New).__pydantic_private__ == {"_visits": 3, "_tags": ["new"], "_seen": set()}


def test_a_root_model_gets_the_default_of_its_first_private_attribute():
    class Old(RootModel[list[int]]):
        pass

    class New(Old):
        _cursor: int = 7

    new = as_new(Old([1]), New)
    assert (new.root, new._cursor) == ([1], 7)


def test_an_extra_that_became_a_field_keeps_its_value():
    class Old(BaseModel, extra="allow"):
        pass

    class New(Old):
        urgent: bool = False

    assert as_new(Old(urgent=True, note="a"), New) == New(urgent=True, note="a")


def test_a_pydantic_dataclass_gets_the_defaults_that_its_new_fields_declare():
    @pydantic.dataclasses.dataclass
    class Old:
        title: str

    @pydantic.dataclasses.dataclass
    class New:
        title: str
        tries: int = Field(default=3, gt=0)
        tags: list[str] = Field(default_factory=list)
        limit: Annotated[int, Field(default=7)] = dataclasses.field(kw_only=True)

    assert dataclasses.astuple(as_new(Old("lamp"), New)) == ("lamp", 3, [], 7)


def test_a_default_is_validated_if_the_model_says_so():
    class Old(BaseModel, validate_default=True):
        pass

    class New(Old):
        folder: Path = "out"

    assert as_new(Old(), New).folder == Path("out")


def test_an_attrs_class_of_another_framework_gets_its_defaults():
    old = attrs.make_class("Case", ["title"], slots=True)
    fields = {"title": attrs.field(), "tries": attrs.field(default=3), "tags": attrs.field(factory=list)}
    new = attrs.make_class("Case", fields, slots=True)
    tree = ObjectCodec([], [old]).encode(old("lamp"))
    assert ObjectCodec([], [new]).decode(tree) == new("lamp")


async def test_a_default_that_differs_each_time_is_made_once_for_all_readers(manager):
    def build(case):
        @ss.executor
        async def keep(message, ctx):
            ctx.shared["case"] = case()
            ctx.send(message)

        async def read(message, ctx):
            ctx.output(getattr(ctx.shared["case"], "id", None))

        return ss.WorkflowBuilder(keep).add_fan_out(keep, [ss.executor(read, id=id) for id in "ab"]).build()

    old = pydantic.create_model("Case")
    new = pydantic.create_model("Case", id=(uuid.UUID, Field(default_factory=uuid.uuid4)))
    first = await ss.start(build(old), "", checkpoints=manager)
    await drain(first)
    second = await rehydrated(build(new), manager, first, 1)
    await drain(second)
    assert second.status == "finished"
    assert [type(each) for each in set(second.outputs)] == [uuid.UUID]
