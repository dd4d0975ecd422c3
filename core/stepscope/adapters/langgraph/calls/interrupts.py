"""Notes what a tool asks a person with `interrupt`, so that a reused call asks the same."""

import functools
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from stepscope.adapters.langgraph.calls.running import running_tools
from stepscope.values.codec import Codec
from stepscope.values.tree import MISSING, Tree, same


@dataclass
class _Question:
    """One call of `interrupt`."""

    arguments: dict[str, Any]
    answer: Any = MISSING


class ToolInterrupts:
    """The interrupts of one call of a tool.

    To learn whether a recorded result still holds, its questions are asked before the tool runs. If the tool then runs
    after all, it gets those answers, since LangGraph hands out each answer only once.
    """

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._outer = next((each.interrupts for each in running_tools()), None)
        self._questions: list[_Question] = []
        self._used = 0

    def ask(self, arguments: dict[str, Any]) -> Any:
        """As `interrupt` does."""
        self._used += 1
        return self._answer(self._used - 1, arguments)

    def _answer(self, number: int, arguments: dict[str, Any]) -> Any:
        if number == len(self._questions):
            self._questions.append(_Question(arguments))
        question = self._questions[number]
        if question.answer is MISSING and self._outer is not None:
            question.answer = self._outer.ask(arguments)
        elif question.answer is MISSING:
            question.answer = sys.modules["langgraph.types"].interrupt.__wrapped__(**arguments)
        return question.answer

    def as_tree(self) -> list[Tree]:
        trees = []
        for question in self._questions[: self._used]:
            tree = {"asked": self._codec.encode_exactly(question.arguments)}
            if question.answer is not MISSING:
                tree["answer"] = self._codec.encode_exactly(question.answer)
            trees.append(tree)
        return trees

    def are_answered_as(self, recorded: list[Tree]) -> bool:
        """Asks the recorded questions, and so interrupts the graph at the first that has no answer yet."""
        for number, question in enumerate(recorded):
            answer = self._answer(number, self._codec.decode(question["asked"]))
            if not same(self._codec.encode(answer, is_restored=False), question.get("answer", MISSING)):
                return False
        return True


def install(module: ModuleType) -> None:
    interrupt = module.interrupt

    @functools.wraps(interrupt)
    def noted_interrupt(value: Any, **options: Any) -> Any:
        tool = next(running_tools(), None)
        if tool is None:
            return interrupt(value, **options)
        return tool.interrupts.ask({"value": value, **options})

    vars(module)["interrupt"] = noted_interrupt
