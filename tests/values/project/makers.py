"""Functions that make values, and a description of a value that minds its classes and their behaviour."""

import dataclasses
import datetime as dt  # noqa: F401
import enum
import functools
import importlib
import json
import sys
from collections import OrderedDict, deque, namedtuple
from collections.abc import Callable  # noqa: F401
from decimal import Decimal  # noqa: F401
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Generic, List, Literal, NamedTuple, Optional, TypeVar  # noqa: F401, UP035

import stepscope_registration
from pydantic import BaseModel, Field, PrivateAttr, create_model

T = TypeVar("T")
Positive = Annotated[int, Field(gt=0)]


class Seat(BaseModel):
    row: int


class Page(BaseModel, Generic[T]):
    items: list[T]


class Named(BaseModel, Generic[T]):
    value: T

    @classmethod
    def model_parametrized_name(cls, params):
        return f"Named{params[0].__name__.title()}"


class Level(enum.Enum):
    LOW = "low"

    @classmethod
    def _missing_(cls, value):
        member = object.__new__(cls)
        member._name_ = "OTHER"
        member._value_ = value
        return member


@dataclasses.dataclass
class Rectangle:
    width: int
    height: int
    area: int = dataclasses.field(init=False)

    def __init__(self, width, height):
        self.width = width
        self.height = height


Rectangle.area = property(lambda self: self.width * self.height)


class Cached(BaseModel):
    _declared: Any = PrivateAttr()


def with_attributes(a, b):
    value = Cached()
    value._declared = a
    value._undeclared = b
    return value


class Pair(NamedTuple):
    left: Any


class LabelledPair(Pair):
    pass


def labelled_pair(a, b):
    value = LabelledPair(a)
    value.label = b
    return value


# Classes of modules that are imported inside a function


def lazy_status():
    from http import HTTPStatus

    return HTTPStatus.GONE


def lazy_library():
    import httpx

    return httpx.codes.GONE


def lazy_model(a, b):
    from shop.orders import Order

    return Order(a, b)


def lazy_relative(a, b):
    from shop import orders

    return orders.parcel(a, b)


def made_by_lazy_module(a, b):
    from shop.orders import Invoice

    return Invoice(a, b)


def lazy_namesakes(a, b):
    orders = importlib.import_module("shop.orders")
    return [getattr(orders, name)(a, b) for name in ("Kilometres", "Miles")]


def registered_on_import():
    from shop.orders import Money

    return Money(5)


def by_name(a, b, name="csv"):
    return importlib.import_module(f"plugins.{name}").Table(a, b)


def page_of_other_seats():
    from shop.orders import Seat

    return Page[Seat](items=[Seat(car=7)])


def lazy_generic():
    from shop.orders import Basket

    return Basket[Seat](first=Seat(row=2))


# Classes that are made inside a function


def local_dataclass(a, b):
    from dataclasses import dataclass

    currency = "EUR"
    Part = Any | None

    @dataclass(frozen=True, slots=True)
    class Quote:
        a: Part
        b: Part

        def behaviour(self):
            return currency, isinstance(self, Quote)

    return Quote(a, b)


def local_models(a, b):
    class Bill(BaseModel):
        lines: list["Line"]
        note: "Note | None" = None

        def behaviour(self):
            return [type(line) is Line for line in self.lines], list(self.model_json_schema()["$defs"])

    class Line(BaseModel):
        item: Any

    class Note(BaseModel):
        text: str

    return Bill(lines=[Line(item=a), Line(item=b)])


def local_enum():
    class Colour(enum.Enum):
        RED = 1

    return Colour.RED


def nested_enum():
    class Ticket:
        class Status(enum.Flag):
            OPEN = 1
            LATE = 2

    return Ticket.Status.OPEN | Ticket.Status.LATE


def functional_enum():
    Side = enum.Enum("Side", "LEFT RIGHT")
    return Side.RIGHT


def local_namedtuple(a, b):
    Point = namedtuple("Point", "x y")
    return Point(a, b)


def created_model(a, b):
    model = create_model("Answer", a=(Any, ...), b=(Any, None))
    return model(a=a, b=b)


def made_dataclass(a, b):
    Record = dataclasses.make_dataclass("Record", ["a", "b"])
    return Record(a, b)


def page_of_local():
    class Berth(BaseModel):
        deck: int

    return Page[Berth](items=[Berth(deck=1)])


def local_generic():
    U = TypeVar("U")

    class Slot(BaseModel, Generic[U]):
        held: U

    return Slot[Seat](held=Seat(row=4))


class Maker:
    def make(self, a, b):
        @dataclasses.dataclass
        class Part:
            a: Any
            b: Any

            def behaviour(self):
                return type(self).__name__

        return Part(a, b)


def kind(label):
    @dataclasses.dataclass
    class Kind:
        a: Any
        b: Any

        def behaviour(self):
            return label

    return Kind


FIRST = kind("first")
SECOND = kind("second")


# Classes that no new process could find


def closure(factor):
    @dataclasses.dataclass
    class Scaled:
        size: int = factor

    return Scaled()


def changed_afterwards(rate):
    @dataclasses.dataclass
    class Taxed:
        pass

    Taxed.rate = rate
    return Taxed()


@functools.cache
def cached_enum():
    class Status(enum.Enum):
        OK = 1

    return Status


def set_as_global(size):
    global Sized
    Sized = create_model("Sized", size=(int, size))
    return Sized()


def scale(factor):
    return enum.Enum("Scale", {"HIGH": 2 * factor})


Scale = scale(1)


def third_of_its_name():
    return kind("third")(1, 2)


def computed_model(name):
    return create_model(name, cell=(int, 0))()


def shadowing_seat():
    return create_model("Seat", colour=(str, "red"))()


def page_of_closure():
    return Page[type(closure(1))](items=[])


def from_another_folder():
    sys.path.append("elsewhere")
    from hidden import Hidden

    return Hidden()


def registered_late():
    stepscope_registration.register(IPv4Address, str, IPv4Address)
    return IPv4Address("192.0.2.1")


def value_maker():
    """Called where the workflow is built. The function that it returns holds three classes with one name."""
    kinds = {"FIRST": FIRST, "SECOND": SECOND, "built": kind("built")}

    def make_values():
        expressions = json.loads(Path("expressions.json").read_text())
        return [eval(each, globals() | kinds) for each in expressions]

    return make_values


def described(value):
    cls = type(value)
    parts = repr(value)
    if isinstance(value, enum.Enum):
        parts = [value.name, value.value]
    elif isinstance(value, BaseModel):
        generic = cls.__pydantic_generic_metadata__
        parts = [repr(generic["args"]), described(vars(value)), described(value.__pydantic_private__)]
    elif dataclasses.is_dataclass(value):
        parts = [described(getattr(value, field.name)) for field in dataclasses.fields(value)]
    elif cls in (dict, OrderedDict):
        parts = [[described(key), described(item)] for key, item in value.items()]
    elif isinstance(value, (list, tuple, deque)):
        parts = [*map(described, value), described(getattr(value, "__dict__", None))]
    behaviour = repr(value.behaviour()) if hasattr(cls, "behaviour") else None
    return [cls.__module__, cls.__qualname__, parts, behaviour]


def write_descriptions(values):
    Path("described.json").write_text(json.dumps([described(each) for each in values]))


def print_descriptions():
    print(json.dumps([described(each) for each in value_maker()()]))
