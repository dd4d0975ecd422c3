"""You are the guesser: the workflow asks you for each number.

Go back to a question that you have answered, and answer it differently.
"""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

import stepscope as ss
from stepscope_resources.examples.guess import Signal

Guess = Annotated[int, Field(ge=1, le=100, title="Your guess")]


@dataclass(frozen=True)
class Hint:
    """How the last guess fared. A person is shown a request's `question` first."""

    guess: int | None
    verdict: Signal
    question: str = field(default="", init=False, compare=False)

    def __post_init__(self) -> None:
        if self.guess is None:
            question = "I am thinking of a number from 1 to 100. What is your guess?"
        else:
            miss = "high" if self.verdict is Signal.ABOVE else "low"
            question = f"{self.guess} is too {miss}. What is your next guess?"
        object.__setattr__(self, "question", question)  # as a frozen class must


class Judge(ss.Executor):
    """Knows the number, and counts the tries."""

    checkpointed = ("tries",)

    def __init__(self, target: int) -> None:
        super().__init__("judge")
        self.target = target
        self.tries = 0

    @ss.handler
    async def judge(self, guess: int, ctx: ss.Context[Hint, str]) -> None:
        self.tries += 1
        if guess == self.target:
            ctx.output(f"{guess} found in {self.tries} tries!")
        else:
            ctx.send(Hint(guess, Signal.ABOVE if guess > self.target else Signal.BELOW))


def build() -> ss.Workflow:
    ask, judge = ss.RequestPort("ask", request=Hint, response=Guess), Judge(42)
    builder = ss.WorkflowBuilder(ask, name="guess-human", default_input=Hint(None, Signal.INIT))
    return builder.add_edge(ask, judge).add_edge(judge, ask).build()
