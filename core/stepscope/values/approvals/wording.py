"""Decisions in words: as people type them, and as messages name them."""

from collections.abc import Sequence
from typing import Any

from stepscope.errors import ValueRefused
from stepscope.values.approvals.model import Action, Decision, DecisionKind
from stepscope.values.display import counted, shorten

OUTCOMES: dict[DecisionKind, str] = {
    "approve": "Approved",
    "edit": "Approved with changes",
    "reject": "Rejected",
    "respond": "Answered",
}

_WORDS: dict[str, DecisionKind] = {
    **dict.fromkeys(("approve", "approved", "accept", "yes", "y"), "approve"),
    **dict.fromkeys(("reject", "rejected", "ignore", "no", "n"), "reject"),
    **dict.fromkeys(("respond", "response"), "respond"),
}
_LONGEST_NAME = 60


def typed_decisions(given: Any, actions: Sequence[Action]) -> list[Decision] | None:
    """For `approve`, `no`, `reject: too much` and the like, which decide all the actions. None for any other value.

    Raises ValueRefused if an action does not allow the decision.
    """
    if isinstance(given, bool):
        given = "yes" if given else "no"
    if not isinstance(given, str):
        return None
    word, _, text = given.partition(":")
    kind = _WORDS.get(word.strip().rstrip(".!").lower())
    text = text.strip()
    if kind is None or (kind == "approve" and text):  # which may be a condition
        return None
    if kind == "respond" and not text:
        raise ValueRefused("A response needs a text, as in respond: TEXT.")
    for action in actions:
        if kind not in action.allowed:
            raise ValueRefused(not_allowed(kind, action.name, action.allowed))
        if kind == "reject" and text and not action.takes_reason:
            raise ValueRefused(f"{shorten(action.name, _LONGEST_NAME)} takes no reason for a rejection.")
    return [Decision(kind, text=text)] * len(actions)


def what_to_type(actions: Sequence[Action]) -> str:
    """Such as `approve, reject or reject: REASON`. Empty if no word suits all the actions."""
    shared = set.intersection(*(set(action.allowed) for action in actions))
    words: list[str] = [kind for kind in ("approve", "reject") if kind in shared]
    if "reject" in shared and all(action.takes_reason for action in actions):
        words.append("reject: REASON")
    if "respond" in shared:
        words.append("respond: TEXT")
    return either(words)


def either(words: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def not_allowed(kind: object, name: str, allowed: Sequence[str]) -> str:
    return f"{shorten(name, _LONGEST_NAME)} takes {either(allowed)}, not {shorten(str(kind), _LONGEST_NAME)}."


def check_count(count: int, actions: Sequence[Action]) -> None:
    if count != len(actions):
        raise ValueRefused(f"It has {counted(count, 'decision')} for {counted(len(actions), 'call')}.")
