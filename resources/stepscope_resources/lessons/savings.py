"""Savings earn interest, a year in each superstep."""

import stepscope as ss

YEARS = 4


class Bank(ss.Executor):
    checkpointed = ("percent", "balance")

    def __init__(self) -> None:
        super().__init__("bank")
        self.percent = 10
        self.balance = 1000

    @ss.handler
    async def pay_interest(self, year: int, ctx: ss.Context[int, int]) -> None:
        self.balance += self.balance * self.percent // 100
        if year < YEARS:
            ctx.send(year + 1)
        else:
            ctx.output(self.balance)


def build() -> ss.Workflow:
    bank = Bank()
    return ss.WorkflowBuilder(bank, name="savings", default_input=1).add_edge(bank, bank).build()
