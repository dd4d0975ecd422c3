import makers

import stepscope as ss


class Keeper(ss.Executor):
    def __init__(self):
        super().__init__("keeper")
        self.make_values = makers.value_maker()

    @ss.handler
    async def keep(self, given: dict, ctx: ss.Context[str]):
        ctx.state["values"] = self.make_values()
        ctx.send("Go on?")

    @ss.handler
    async def describe(self, answer: bool, ctx: ss.Context):
        makers.write_descriptions(ctx.state["values"])


def build() -> ss.Workflow:
    keeper = Keeper()
    ask = ss.RequestPort("ask", request=str, response=bool)
    return ss.WorkflowBuilder(keeper).add_edge(keeper, ask).add_edge(ask, keeper).build()
