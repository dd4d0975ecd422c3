"""A small workflow with records in its state, to evaluate expressions on."""

SHOP = """
import datetime
import enum
from dataclasses import dataclass

class Size(enum.Enum):
    SMALL = 1
    LARGE = 2

@dataclass
class Customer:
    name: str

@dataclass
class Row:
    id: int
    customer: Customer
    size: Size
    cny: float

    @property
    def total(self):
        return self.cny

@ss.executor
async def load(start: int, ctx):
    sizes = Size.SMALL, Size.LARGE, Size.SMALL
    rows = zip(range(3), map(Customer, ("Al", "Bo", "Cy")), sizes, (10.0, 20.0, 0.0))
    ctx.shared["rows"] = [Row(*each) for each in rows]
    ctx.send(start)

@ss.executor
async def tax(start: int, ctx):
    total = sum(row.cny for row in ctx.shared["rows"])
    ctx.state["tax"] = round(total * 0.13, 2)
    ctx.state["by_city"] = {"Oslo": 10, "Rome": 20}
    ctx.state["due"] = datetime.date(2030, 1, 2)
    ctx.state["grid"] = {(1, 2): "x"}
    ctx.output("done")

workflow = ss.WorkflowBuilder(load, default_input=1).add_shared("rows", []).add_edge(load, tax).build()
"""
