"""The Watch list: expressions that are kept for a workflow, and evaluated wherever the selection goes."""

import json
import keyword
import re

from stepscope.debug.evaluation.evaluator import Evaluator
from stepscope.debug.saved_files import read_saved, saved_file, write_saved
from stepscope.debug.signals import ChangeSignal
from stepscope.errors import StepscopeError
from stepscope.history.value_paths import ValuePath
from stepscope.values.paths import format_steps

_KEYWORD_STEP = re.compile(rf'"(?:[^"\\]|\\.)*"|\.({"|".join(keyword.kwlist)})\b')
"""It also matches text in quotes, so that this is passed over."""


class Watches:
    """The watched expressions, in the user's order. Every change is saved in the user's folder."""

    def __init__(self, store: str) -> None:
        self.changed = ChangeSignal()
        self.expressions: tuple[str, ...] = ()
        self.unreadable = ""
        """Why the saved ones could not be loaded."""
        self._workflow = ""
        self._file = saved_file("watches", f"store {store}")
        self._load()

    def use_workflow(self, target: str) -> None:
        """Go on with those of a workflow. One that has none yet takes over those of the store that was viewed."""
        if target == self._workflow:
            return
        if self._workflow:
            self.expressions = ()
        self._workflow = target
        self._file = saved_file("watches", target)
        self._load()
        self.changed.emit()

    def _load(self) -> None:
        self.unreadable = ""
        try:
            saved = read_saved(self._file, list[str], "watches")
        except StepscopeError as error:
            self.unreadable = str(error)
            saved = []
        if saved is not None:
            self.expressions = tuple(dict.fromkeys(filter(None, map(str.strip, saved))))

    def add(self, text: str) -> None:
        """Raises ExpressionError for bad syntax. Its names are not checked, since they may exist only elsewhere."""
        self._save([*self.expressions, Evaluator(text).text])

    def replace(self, old: str, text: str) -> None:
        if old not in self.expressions:
            self.add(text)
            return
        new = Evaluator(text).text
        self._save([new if each == old else each for each in self.expressions])

    def remove(self, text: str) -> None:
        self._save([each for each in self.expressions if each != text])

    def move(self, text: str, places: int) -> None:
        others = [each for each in self.expressions if each != text]
        others.insert(max(0, self.expressions.index(text) + places), text)
        self._save(others)

    def _save(self, expressions: list[str]) -> None:
        self.expressions = tuple(dict.fromkeys(expressions))
        self.unreadable = ""
        self.changed.emit()  # first, because the change holds even if it cannot be saved
        write_saved(self._file, self.expressions, "watches")


def as_expression(value_path: ValuePath) -> str:
    """A path is one already, unless a key such as `from` is a keyword."""
    text = str(value_path)
    if value_path.section == "state" and any(map(keyword.iskeyword, value_path.owner.split("/"))):
        text = f"state[{json.dumps(value_path.owner)}]{format_steps(('_', *value_path.steps))[1:]}"
    return without_keywords(text)


def without_keywords(text: str) -> str:
    """A path in which each key that is a keyword stands in brackets."""
    return _KEYWORD_STEP.sub(lambda found: f'["{found[1]}"]' if found[1] else found[0], text)
