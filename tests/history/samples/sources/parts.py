import stepscope as ss


class Tax(ss.Executor):
    checkpointed = ("collected",)

    def __init__(self, id: str, percent: int) -> None:
        super().__init__(id)
        self.percent, self.collected = percent, 0

    @ss.handler
    async def levy(self, order: dict, ctx: ss.Context[int]) -> None:
        self.collected += sum(order["prices"]) * self.percent // 100
        ctx.send(self.collected)
