import makers
from agent_framework import Executor, WorkflowBuilder, WorkflowContext, handler, response_handler


class Keeper(Executor):
    def __init__(self):
        super().__init__("keeper")
        self.make_values = makers.value_maker()

    @handler
    async def keep(self, given: dict, ctx: WorkflowContext) -> None:
        ctx.set_state("values", self.make_values())
        await ctx.request_info("Go on?", bool)

    @response_handler
    async def describe(self, question: str, answer: bool, ctx: WorkflowContext) -> None:
        makers.write_descriptions(ctx.get_state("values"))


workflow = WorkflowBuilder(start_executor=Keeper()).build()
