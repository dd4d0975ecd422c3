"""What all requests for approval have in common, whichever library made them."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from stepscope.values.schemas import Schema
from stepscope.values.tool_calls import ToolCall
from stepscope.values.tree import Tree

DecisionKind = Literal["approve", "edit", "reject", "respond"]


class Action(NamedTuple):
    """One thing that a person is asked to approve, such as a tool's call."""

    name: str
    arguments: Any
    """As JSON data. None if it is no call, as a plan is not."""
    allowed: Sequence[DecisionKind]
    description: str = ""
    schema: Schema | None = None
    """Of the arguments, if the request says."""
    takes_reason: bool = True
    """Whether a rejection can say why."""
    labels: Mapping[DecisionKind, str] = MappingProxyType({})
    """Its own words for a decision's button, in place of Approve, Edit, Reject or Respond."""
    hints: Mapping[DecisionKind, str] = MappingProxyType({})
    """What becomes of the text that goes with `reject` or `respond`. It is shown in the empty box."""
    is_markdown: bool = False
    """Whether the description is."""


class Decision(NamedTuple):
    """What a person decides about one action."""

    kind: DecisionKind
    arguments: Any = None
    """For `edit`."""
    text: str = ""
    """The reason for `reject`, or what `respond` gives in place of the tool's result."""


class Approval(Protocol):
    """One request for approval. It translates between decisions and its library's answers."""

    @property
    def actions(self) -> Sequence[Action]: ...

    def answer_of(self, decisions: Sequence[Decision]) -> Any:
        """The JSON that the request takes, given one decision for each action."""

    def decisions_in(self, answer: Tree) -> list[Decision] | None:
        """Of that JSON, or of the answer as it is stored. None if it is neither."""


@runtime_checkable
class UntypedApproval(Approval, Protocol):
    """An approval whose library hands any answer on as it is, so that a wrong one would fail the run."""

    @property
    def is_certain(self) -> bool:
        """Whether the request is exactly as its library makes it. If not, its code may take other answers."""

    @property
    def calls(self) -> Sequence[ToolCall]:
        """One for each action, with its arguments as they are stored."""

    def check(self, answer: Any) -> None:
        """Raise ValueRefused for an answer that cannot be meant."""

    def calls_in_answer(self, answer: Any) -> dict[int, dict[str, Any]]:
        """The parts of a checked answer that have a call's `args`, by the index of their action."""


@runtime_checkable
class TypedApproval(Approval, Protocol):
    """An approval whose answers have a schema, against which they are checked like any other."""

    @property
    def outcomes(self) -> Mapping[DecisionKind, str]:
        """The words for each decision once it is made."""

    def from_words(self, given: Any) -> Any:
        """The JSON for words such as `approve`. Any other value stays as it is. Raises ValueRefused."""
