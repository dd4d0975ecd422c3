"""Evaluates the expressions that a person has put on lines."""

import ast
from collections import deque
from collections.abc import Sequence
from types import CodeType, FrameType
from typing import Any

from stepscope.errors import StepscopeError
from stepscope.runtime.lines.recording import LinePrint, PrintedValue
from stepscope.runtime.lines.snapshots import Limits, snapshot
from stepscope.values.tree import storable_text

LIMITS = Limits(items=200, characters=2_000, parts=1_000)


def compile_expression(text: str) -> CodeType:
    """Raises StepscopeError, with the reason."""
    try:
        return compile(ast.parse(text.strip(), mode="eval"), "<expression>", "eval", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise StepscopeError(f"{text} is not a Python expression: {getattr(error, 'msg', error)}.") from None


def evaluate_in(frame: FrameType, code: CodeType) -> Any:
    """With one namespace, so that a comprehension sees the frame's variables too."""
    return eval(code, {**frame.f_globals, **frame.f_locals})


class Prints:
    """Some LinePrints, and their values so far."""

    def __init__(self, prints: Sequence[LinePrint], most_values: int) -> None:
        self.prints = list(prints)
        self.values: deque[PrintedValue] = deque(maxlen=most_values)
        self._by_place: dict[tuple[str, int], list[tuple[int, CodeType]]] = {}
        for index, each in enumerate(prints):
            self._by_place.setdefault((each.file, each.line), []).append((index, compile_expression(each.expression)))

    def evaluate(self, frame: FrameType, moment: int) -> None:
        for index, code in self._by_place.get((frame.f_code.co_filename, frame.f_lineno), ()):
            try:
                self.values.append(PrintedValue(index, moment, snapshot(evaluate_in(frame, code), LIMITS)))
            except Exception as error:
                text = storable_text(f"{type(error).__name__}: {error}")
                self.values.append(PrintedValue(index, moment, error=text))
