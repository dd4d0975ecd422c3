"""Sets the window up for the manual's picture of a replayed step."""

from tests.gui.test_code_tab import enter

_FLOW = """\
from dataclasses import dataclass

import stepscope as ss

RATES = {"EUR": 1.0, "USD": 0.92, "GBP": 1.17}


@dataclass
class Order:
    id: int
    count: int
    price: float
    currency: str
    euros: float = 0.0


@ss.executor
async def load(count: int, ctx: ss.Context[list[Order]]):
    currencies = [*RATES] * count
    currencies[86] = "gbp"
    ctx.send([Order(n, n % 5 + 1, 20 + n / 4, currencies[n]) for n in range(count)])


@ss.executor
async def convert(orders: list[Order], ctx: ss.Context[str]):
    for order in orders:
        rate = RATES.get(order.currency, 0)
        order.euros = round(order.count * order.price * rate, 2)
    ctx.shared["orders"] = orders
    ctx.send("converted")


def margin(order):
    cost = order.count * 3
    return (order.euros - cost) / order.euros


@ss.executor
async def margins(word: str, ctx: ss.Context):
    result = []
    for order in ctx.shared["orders"]:
        result.append(margin(order))
    ctx.output(sum(result) / len(result))


def build():
    builder = ss.WorkflowBuilder(load, default_input=120).add_shared("orders", [])
    return builder.add_edge(load, convert).add_edge(convert, margins).build()
"""


async def a_replayed_failure(user, folder):
    folder.mkdir()
    (folder / "orders.py").write_text(_FLOW)
    await user.launch(folder / "orders.py", size=(1400, 860))
    await user.press("F5")
    await user.sees_status("Failed in step 3")
    await user.press("F7")
    await user.choose_in_popup("Step 3: margins, which failed")
    await user.click("Replay", await user.sees_dialog("Replay this step?"))
    await user.sees(user.debug.code.status.text, "replay matches the run")
    await user.press("Ctrl+P")
    await enter(user, "Print", "order.currency")
    await user.sees_row(user.debug.code.prints.table, "pass 87")
    await user.press("Ctrl+Shift+W")
    await user.type("len(shared.orders)")
    await user.press("Return", "Ctrl+Shift+Y")
    await user.type("[each for each in shared.orders if each.euros == 0]")
    await user.press("Return")
    await user.click_row(user.debug.locals.tree, "euros")
