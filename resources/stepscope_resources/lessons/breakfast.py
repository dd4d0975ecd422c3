"""Tea and toast are made side by side, and meet on the tray."""

import stepscope as ss


@ss.executor
async def order(guests: int, ctx: ss.Context[int]) -> None:
    ctx.send(guests)


class Kettle(ss.Executor):
    checkpointed = ("cups",)

    def __init__(self) -> None:
        super().__init__("kettle")
        self.cups = 0

    @ss.handler
    async def boil(self, guests: int, ctx: ss.Context[str]) -> None:
        self.cups += guests
        ctx.send("tea")


class Toaster(ss.Executor):
    checkpointed = ("slices",)

    def __init__(self) -> None:
        super().__init__("toaster")
        self.slices = 0

    @ss.handler
    async def toast(self, guests: int, ctx: ss.Context[str]) -> None:
        self.slices += 2 * guests
        ctx.send("toast")


@ss.executor
async def butter(toast: str, ctx: ss.Context[str]) -> None:
    ctx.send(f"buttered {toast}")


@ss.executor
async def tray(things: list[str], ctx: ss.Context[None, str]) -> None:
    ctx.output(" and ".join(things))


def build() -> ss.Workflow:
    kettle, toaster = Kettle(), Toaster()
    return (
        ss.WorkflowBuilder(order, name="breakfast", default_input=2)
        .add_fan_out(order, [kettle, toaster])
        .add_edge(toaster, butter)
        .add_fan_in([kettle, butter], tray)
        .build()
    )
