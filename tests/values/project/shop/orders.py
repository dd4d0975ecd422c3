import dataclasses
from typing import Any, Generic, TypeVar

import stepscope_registration
from pydantic import BaseModel

T = TypeVar("T")


@dataclasses.dataclass
class Order:
    a: Any
    b: Any


class Seat(BaseModel):
    car: int


class Basket(BaseModel, Generic[T]):
    first: T


class Money:
    def __init__(self, cents):
        self.cents = cents

    def __repr__(self):
        return f"Money({self.cents})"


stepscope_registration.register(Money, lambda money: money.cents, Money)


def parcel(a, b):
    from .parcels import Parcel

    return Parcel(a, b)


def document(fields):
    return dataclasses.make_dataclass("Document", fields, namespace={"__module__": __name__})


Invoice = document(["a", "b"])


def unit(symbol):
    @dataclasses.dataclass
    class Unit:
        a: Any
        b: Any

        def behaviour(self):
            return symbol

    return Unit


Kilometres = unit("km")
Miles = unit("miles")
