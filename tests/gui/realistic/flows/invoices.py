"""A month's invoices, through twelve executors. One row has a currency that the table lacks, so `margins` fails."""

import struct
import zlib
from dataclasses import dataclass

import stepscope as ss

RATES = {"CNY": 1.0, "USD": 7.1, "JPY": 0.048}
PEOPLE = (("王芳", "北京"), ("陈杰", "上海"), ("Ada", "深圳"), ("刘洋", "上海"))


@dataclass
class Customer:
    name: str
    city: str


@dataclass
class Row:
    id: int
    customer: Customer
    qty: int
    price: float
    currency: str
    cny: float = 0.0


@dataclass
class Batch:
    title: str
    rows: list[Row]


@ss.executor
async def load(count: int, ctx: ss.Context[Batch]):
    currencies = [*RATES] * count
    currencies[137] = "jpy"
    rows = [Row(n, Customer(*PEOPLE[n % 4]), n % 9 + 1, 5 + n * 37 % 890 / 2, currencies[n]) for n in range(count)]
    ctx.send(Batch("十二月的发票", rows))


@ss.executor
async def clean(batch: Batch, ctx: ss.Context[Batch]):
    ctx.shared["rows"] = [row for row in batch.rows if row.qty]
    ctx.send(batch)


@ss.executor
async def convert(batch: Batch, ctx: ss.Context[Batch]):
    for row in batch.rows:
        row.cny = round(row.qty * row.price * RATES.get(row.currency, 0), 2)
    ctx.shared["rows"] = batch.rows
    ctx.send(batch)


@ss.executor
async def by_city(batch: Batch, ctx: ss.Context[dict]):
    totals = {city: sum(row.cny for row in batch.rows if row.customer.city == city) for _, city in PEOPLE}
    ctx.state["totals"] = totals
    ctx.send(totals)


def bar_chart(heights):
    """A grey PNG, 100 pixels high."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    lines = [bytes([0, *(70 if height > 100 - y else 240 for height in heights)]) for y in range(100)]
    header = struct.pack(">IIBBBBB", len(heights), 100, 8, 0, 0, 0, 0)
    chunks = chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(b"".join(lines))), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


@ss.executor
async def chart(batch: Batch, ctx: ss.Context[dict]):
    ctx.state["png"] = bar_chart([row.price / 5 for row in batch.rows])
    ctx.send({"bars": len(batch.rows)})


@ss.executor
async def narrative(batch: Batch, ctx: ss.Context[dict]):
    section = "## {city}\n\n销量**上升**。Sales rose.\n\n| 客户 | 金额 |\n|---|---|\n| {name} | 12 |"
    sections = [section.format(name=name, city=city) for name, city in PEOPLE]
    ctx.state["report"] = "\n\n".join([f"# {batch.title}", *sections])
    ctx.send({"sections": len(sections)})


@ss.executor
async def merge(parts: list[dict], ctx: ss.Context[dict]):
    ctx.send({key: value for part in parts for key, value in part.items()})


@ss.executor
async def tax(figures: dict, ctx: ss.Context[dict]):
    ctx.state["tax"] = 0.13 * sum(row.cny for row in ctx.shared["rows"])
    ctx.send(figures)


@ss.executor
async def margins(figures: dict, ctx: ss.Context[dict]):
    each = [(row.cny - 3 * row.qty) / row.cny for row in ctx.shared["rows"]]
    ctx.send({**figures, "margin": sum(each) / len(each)})


@ss.executor
async def check(figures: dict, ctx: ss.Context[dict]):
    ctx.send(figures)


@ss.executor
async def render(figures: dict, ctx: ss.Context[str]):
    ctx.send(f"The margin is {figures['margin']:.0%}.")


@ss.executor
async def publish(text: str, ctx: ss.Context):
    ctx.output(text)


def build():
    builder = ss.WorkflowBuilder(load, default_input=200).add_shared("rows", [])
    builder.add_edge(load, clean).add_edge(clean, convert)
    builder.add_fan_out(convert, [by_city, chart, narrative]).add_fan_in([by_city, chart, narrative], merge)
    builder.add_edge(merge, tax).add_edge(tax, margins).add_edge(margins, check)
    return builder.add_edge(check, render).add_edge(render, publish).build()
