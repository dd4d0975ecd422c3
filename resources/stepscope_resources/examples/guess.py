"""A guesser bisects 1 to 100 until the judge is satisfied.

Go back to step 6, where the bounds are 26 and 49, and the same future follows.
"""

import enum

import stepscope as ss


class Signal(enum.Enum):
    INIT = "init"
    ABOVE = "above"
    BELOW = "below"


class Guesser(ss.Executor):
    """Halves the range with each verdict."""

    checkpointed = ("lower", "upper")

    def __init__(self, lower: int, upper: int) -> None:
        super().__init__("guess")
        self.lower, self.upper = lower, upper

    @ss.handler
    async def narrow(self, signal: Signal, ctx: ss.Context[int]) -> None:
        last = (self.lower + self.upper) // 2
        if signal is Signal.ABOVE:
            self.upper = last - 1
        elif signal is Signal.BELOW:
            self.lower = last + 1
        ctx.send((self.lower + self.upper) // 2)


class Judge(ss.Executor):
    """Knows the number, and counts the tries."""

    def __init__(self, target: int) -> None:
        super().__init__("judge")
        self.target = target
        self.tries = 0

    @ss.handler
    async def judge(self, guess: int, ctx: ss.Context[Signal, str]) -> None:
        self.tries += 1
        if guess == self.target:
            ctx.output(f"{guess} found in {self.tries} tries!")
        else:
            ctx.send(Signal.ABOVE if guess > self.target else Signal.BELOW)

    async def on_checkpointing(self, ctx: ss.Context) -> None:
        ctx.state["tries"] = self.tries

    async def on_checkpoint_restored(self, ctx: ss.Context) -> None:
        self.tries = ctx.state["tries"]


def build() -> ss.Workflow:
    guesser, judge = Guesser(1, 100), Judge(42)
    return (
        ss.WorkflowBuilder(guesser, name="guess", default_input=Signal.INIT)
        .add_edge(guesser, judge)
        .add_edge(judge, guesser)
        .build()
    )
