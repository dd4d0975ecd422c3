"""A class has gained something with a default since its instance was stored."""

import dataclasses

import pydantic
from pydantic import BaseModel, Field, PrivateAttr, RootModel

from stepscope.values.codec import Codec
from stepscope.values.type_names import TypeNames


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

    assert dataclasses.astuple(as_new(Old("lamp"), New)) == ("lamp", 3, [])
