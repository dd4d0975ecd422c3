"""One step of 15,000 lines, which changes one of 3,000 rows at each pass."""

from dataclasses import dataclass

import stepscope as ss


@dataclass
class Row:
    id: int
    total: float = 0.0


def worth(row):
    return row.id * 1.5


@ss.executor
async def add_up(count: int, ctx: ss.Context):
    rows = [Row(number) for number in range(count)]
    total = 0
    for row in rows:
        row.total = worth(row)
        total += row.total
    ctx.output(total)


def build():
    return ss.WorkflowBuilder(add_up, default_input=3000).build()
