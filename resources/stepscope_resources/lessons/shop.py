"""Sells Ada three boxes of tea. The market is a text file beside this one, and so is the shop's memory."""

from pathlib import Path

import stepscope as ss
from stepscope.agents import Memory

MARKET = Path(__file__).with_name("market.txt")
MEMORY = Path(__file__).with_name("memory.db")


def ask_the_market(product: str) -> int:
    """The price rises just after it was first asked for."""
    if MARKET.exists():
        return int(MARKET.read_text().split()[-1])
    MARKET.write_text(f"earlier: {product} at 100\nnow: {product} at 110\n")
    return 100


@ss.executor
async def greet(customer: str, ctx: ss.Context[str]) -> None:
    ctx.state["knows"] = [each.text for each in await Memory(MEMORY).recall(ctx, customer, limit=1)]
    ctx.send("tea")


@ss.executor
async def quote(product: str, ctx: ss.Context[int]) -> None:
    ctx.send(await ctx.cached("price", ask_the_market, product))


@ss.executor
async def till(price: int, ctx: ss.Context[None, int]) -> None:
    ctx.state["total"] = 3 * price
    await Memory(MEMORY).remember(ctx, "Ada likes tea")
    ctx.output(ctx.state["total"])


def build() -> ss.Workflow:
    return (
        ss.WorkflowBuilder(greet, name="shop", default_input="Ada").add_edge(greet, quote).add_edge(quote, till).build()
    )
