"""What an expression can read: a checkpoint, and with lines open, the variables of the selected frame."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from stepscope.debug.lines.selection import OpenLines
from stepscope.debug.queries.conditions import names_at
from stepscope.history.document import CheckpointData
from stepscope.runtime.lines.variables.secret_texts import MASKED
from stepscope.values.budget import ExpressionError
from stepscope.values.parts import opaque, type_name
from stepscope.values.results import typed_view
from stepscope.values.secret_search import UNKNOWN_PASSWORD
from stepscope.values.tree import PAYLOAD, Tree, tag_of
from stepscope.values.unknown import UnknownValue
from stepscope.values.views import EnumMember, ValueView

_SECRET_PLACEHOLDER = re.compile(rf"\$\{{([A-Z_][^${{}}]*|{UNKNOWN_PASSWORD})\}}")


class Scope(NamedTuple):
    """A checkpoint, and the variables at a line. A variable hides a name of the checkpoint."""

    checkpoint: CheckpointData
    variables: Mapping[str, Tree] = {}
    line: str = ""
    """Where the variables are from, such as `margin, line 71`."""
    follows_checkpoint: bool = False
    """Whether that line is of the step after the checkpoint, as at a failure or a live stop."""

    @classmethod
    def at(cls, checkpoint: CheckpointData, lines: OpenLines | None) -> "Scope":
        if lines is None:
            return cls(checkpoint)
        cursor = lines.cursor
        line = f"{cursor.selected.frame.function}, line {cursor.selected.line}"
        return cls(checkpoint, cursor.globals() | cursor.locals(), line, lines.follows_checkpoint)

    @property
    def place(self) -> str:
        step = self.checkpoint.step + 1 if self.follows_checkpoint else self.checkpoint.step
        return f"step {step} · {self.line}" if self.line else f"step {step}"

    def names(self) -> dict[str, Callable[[], Any]]:
        """What gives the value of each name. With several messages in flight, `message` is the first."""
        messages = [delivery.message.value for delivery in self.checkpoint.in_flight]
        names = names_at(self.checkpoint, messages)
        names["message"] = partial(_first_message, messages)
        return names | {name: partial(_variable_view, tree) for name, tree in self.variables.items()}


def _first_message(messages: list[Tree]) -> Any:
    if not messages:
        raise ExpressionError("No message is in flight here.")
    return typed_view(messages[0])


def _variable_view(tree: Tree) -> Any:
    """A variable's value differs from a stored one in that parts of it may be masked, or left out."""
    content = tree[PAYLOAD] if tag_of(tree) == "partial" else tree
    if type(content) is str and (MASKED in content or _SECRET_PLACEHOLDER.search(content)):
        return UnknownValue(tree, "It needs a value that is masked, because that holds a secret.")
    value = typed_view(tree, _variable_view)
    if isinstance(value, ValueView):
        value.may_have_gaps = True
    return value


class UnknownClass(UnknownValue):
    """A name such as `Size` at a line. Classes are not kept, but the name is enough for `size == Size.LARGE`."""

    def __init__(self, name: str) -> None:
        super().__init__(opaque("type", f"<class {name}>"), f"The value of {name} was not kept.")
        self._name = name

    def attribute(self, name: str) -> Any:
        return _ClassAttribute(self._name, name)


class _ClassAttribute(UnknownValue):
    """An attribute of a class. It can be compared with a member of that class, which shows that it is an enum."""

    __hash__ = UnknownValue.refuse

    def __init__(self, owner: str, name: str) -> None:
        text = f"<{owner}.{name}, not kept>"
        super().__init__(opaque(owner, text), f"The value of {owner}.{name} was not kept.")
        self._owner = owner
        self._name = name

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, EnumMember) or type_name(other.tree) != self._owner:
            self.refuse()
        return other == self._name

    def __ne__(self, other: object) -> bool:
        return not self == other
