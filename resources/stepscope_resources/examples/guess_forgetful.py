"""The guessing game with a bug: the judge declares no state.

Go back to step 6, and it reports 4 tries instead of 7.
"""

import stepscope as ss
from stepscope_resources.examples.guess import Guesser, Signal


class ForgetfulJudge(ss.Executor):
    """Counts the tries in an attribute that no checkpoint holds."""

    # The fix is one line: checkpointed = ("tries",)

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


def build() -> ss.Workflow:
    guesser, judge = Guesser(1, 100), ForgetfulJudge(42)
    builder = ss.WorkflowBuilder(guesser, name="guess-forgetful", default_input=Signal.INIT)
    return builder.add_edge(guesser, judge).add_edge(judge, guesser).build()
