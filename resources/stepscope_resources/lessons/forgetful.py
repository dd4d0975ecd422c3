"""The guessing game whose judge declares no state, and the same with the line that mends it."""

import stepscope as ss
from stepscope_resources.examples.guess import Guesser, Signal


class Judge(ss.Executor):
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


class MendedJudge(Judge):
    checkpointed = ("tries",)


def _game(judge: Judge) -> ss.Workflow:
    guesser = Guesser(1, 100)
    builder = ss.WorkflowBuilder(guesser, name="guess", default_input=Signal.INIT)
    return builder.add_edge(guesser, judge).add_edge(judge, guesser).build()


def forgetful() -> ss.Workflow:
    return _game(Judge(42))


def mended() -> ss.Workflow:
    return _game(MendedJudge(42))
