"""The numbers that a watched expression gives along a branch, for plots."""

import math
from collections.abc import Iterator

from stepscope.debug.evaluation.evaluator import Evaluator
from stepscope.debug.evaluation.scope import Scope
from stepscope.debug.navigation.tree import HistoryLine
from stepscope.debug.navigation.walking import walk_checkpoints
from stepscope.debug.queries.traces import Trace, measure
from stepscope.history.reader import Reader
from stepscope.values.budget import OverLimit
from stepscope.values.tree import Tree


def plotted_number(value: Tree) -> float | None:
    """A truth is 1 or 0, and a list is its length."""
    return float(value) if type(value) is bool else measure(value)


class ExpressionTrace(Trace):
    """A trace of one expression, under its text. Where it gives no number, it has NaN."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    def extend(self, reader: Reader, line: HistoryLine) -> Iterator[None]:
        """It also yields within a slow evaluation. One that goes over a limit ends the trace, with OverLimit."""
        evaluator = Evaluator(self._text)
        for transition in filter(None, walk_checkpoints(reader, line, self._start(line), len(line))):
            step = transition.after.step
            result = yield from evaluator.result_in_slices(Scope(transition.after))
            if result.is_over_limit:
                raise OverLimit(f"The plot of {self._text} ends before step {step}. {result.error}")
            number = plotted_number(result.value)
            self._add(self._text, step, math.nan if number is None else number)
            self.done += 1
            yield None
