"""The field for all the decisions of one request for approval."""

from collections import Counter
from functools import partial
from itertools import zip_longest
from typing import Any

from PySide6.QtCore import QSignalBlocker

from stepscope.errors import ValueRefused
from stepscope.values.approvals.model import Action, Approval, Decision, DecisionKind
from stepscope.values.approvals.wording import OUTCOMES, typed_decisions
from stepscope.values.codec import Codec
from stepscope.values.display import shorten
from stepscope_gui.forms.fields import Field, FieldError
from stepscope_gui.review.answering.approval.action_card import ActionCard, outcome_text
from stepscope_gui.review.answering.approval.arguments_view import Opener
from stepscope_gui.review.answering.approval.cards_view import CardsView
from stepscope_gui.review.answering.approval.decision_field import KEYS, label_of
from stepscope_gui.widgets.basics import STRETCH, Label, button, column

_PAGE = 20
"""How many cards are made at a time."""
_CHARACTERS_ON_PAGE = 60_000
_MOST_NAMED = 5
_LONGEST_NAME = 60
_APPROVING = ("approve", "edit")


class ApprovalField(Field):
    """The decisions about a request's actions. Its value is the answer that the request's library takes.

    Its holder places `cards_view`, which shows the actions. The field itself has the buttons of a single action.
    Several actions have their buttons on their cards, and the field has their tally and Approve all.
    """

    def __init__(self, approval: Approval, open_value: Opener) -> None:
        super().__init__("Answer")
        self._approval = approval
        self._actions = approval.actions
        self._open_value = open_value
        self.cards: list[ActionCard] = []
        self._unshown: dict[int, Decision] = {}
        """The decisions about actions that have no card yet, by their index."""
        self._more = button("", self._on_more)
        self._cards = column(gap=10)
        self.cards_view = CardsView(self)
        self.cards_view.setLayout(column(self._cards, self._more, STRETCH, gap=10))
        self._tally = Label("", "dim", wrap=True)
        self.approve_all = button("", self._approve_undecided)
        self._show_page()
        keys = {KEYS[kind]: label_of(action, kind) for action in self._actions[:_PAGE] for kind in action.allowed}
        help = Label(
            "Keys: " + ", ".join(f"{key}\u00a0{label}" for key, label in sorted(keys.items())), "dim", wrap=True
        )
        if self.is_single:
            self.setLayout(column(self.cards[0].decision, help, gap=10))
        else:
            self.setLayout(column(self._tally, self.approve_all, help, gap=10))
        if self.is_single and _is_question(self._actions[0]):
            self.cards[0].decision.choose("respond")
        self.edited.connect(self._show_tally)
        self._show_tally()

    @property
    def is_single(self) -> bool:
        return len(self._actions) == 1

    def _name(self, index: int) -> str:
        name = self._actions[index].name
        return name if self.is_single else f"{index + 1}. {name}"

    def _show_page(self) -> None:
        room = _CHARACTERS_ON_PAGE // min(len(self._actions), _PAGE)
        for index in range(len(self.cards), min(len(self.cards) + _PAGE, len(self._actions))):
            card = ActionCard(self._name(index), self._actions[index], room, self._open_value)
            if not self.is_single:
                card.hold_decision()
            if index in self._unshown:
                card.set_value(self._unshown.pop(index))
            card.edited.connect(self.edited)
            card.decision.chosen.connect(partial(self._move_on, index))
            self.cards.append(card)
            self._cards.addWidget(card)
        left = len(self._actions) - len(self.cards)
        self._more.setText(f"Show the next {min(left, _PAGE)} of {left:,} more")
        self._more.setVisible(left > 0)

    def _on_more(self) -> None:
        first = len(self.cards)
        self._show_page()
        self.cards[first].decision.setFocus()

    def _move_on(self, index: int) -> None:
        """After Approve there is nothing to type, so the keys go to the next action that lacks a decision."""
        if self.cards[index].decision.kind == "approve":
            following = (card for card in self.cards[index + 1 :] if card.decision.kind is None)
            next(following, self.cards[index]).decision.setFocus()

    def _kinds(self) -> list[DecisionKind | None]:
        rest = map(self._unshown.get, range(len(self.cards), len(self._actions)))
        return [*(card.decision.kind for card in self.cards), *(each.kind if each else None for each in rest)]

    def _approvable(self) -> list[int]:
        kinds = enumerate(self._kinds())
        return [index for index, kind in kinds if kind is None and "approve" in self._actions[index].allowed]

    def _approve_undecided(self) -> None:
        self._decide(dict.fromkeys(self._approvable(), Decision("approve")))

    def _decide(self, decisions: dict[int, Decision]) -> None:
        with QSignalBlocker(self):  # one edit, and not one for each card
            for index, decision in decisions.items():
                if index < len(self.cards):
                    self.cards[index].set_value(decision)
                else:
                    self._unshown[index] = decision
        self.edited.emit()

    def _show_tally(self) -> None:
        counts = Counter(self._kinds())
        lines = [f"{words}: {counts[kind]:,}" for kind, words in OUTCOMES.items() if counts[kind]]
        if counts[None]:
            lines.append(f"To decide: {counts[None]:,} of {len(self._actions):,}")
        self._tally.setText("\n".join(lines))
        undecided = (card for card in self.cards if card.is_blank())
        self.setFocusProxy(next(undecided, self.cards[0]).decision)
        count = len(self._approvable())
        if count in (0, len(self._actions)):
            self.approve_all.setText("Approve all")
        elif count == counts[None]:
            self.approve_all.setText(f"Approve the other {count:,}")
        else:
            self.approve_all.setText(f"Approve the {count:,} that can be")
        if not count and self.approve_all.hasFocus():
            self.setFocus()  # or Qt would move it on, out of the form
        self.approve_all.setEnabled(count > 0)

    def clear_preselection(self) -> None:
        """Edited arguments are kept for when Edit is chosen again."""
        for card in self.cards:
            if card.decision.kind in _APPROVING:
                card.decision.choose(None)
        self._unshown = {index: each for index, each in self._unshown.items() if each.kind not in _APPROVING}
        self.edited.emit()

    def allow_changes(self, is_allowed: bool) -> None:
        for card in self.cards:
            card.allow_changes(is_allowed)

    def value(self) -> Any:
        self._refuse_if_undecided()
        rest = (self._unshown[index] for index in range(len(self.cards), len(self._actions)))
        return self._approval.answer_of([*(card.value() for card in self.cards), *rest])

    def _refuse_if_undecided(self) -> None:
        """A single action says so itself."""
        lacking = [index for index, kind in enumerate(self._kinds()) if kind is None]
        if lacking and not self.is_single:
            names = ", ".join(shorten(self._name(index), _LONGEST_NAME) for index in lacking[:_MOST_NAMED])
            more = f" and {len(lacking) - _MOST_NAMED:,} more" if len(lacking) > _MOST_NAMED else ""
            raise FieldError(self, f"decide about {names}{more}.")

    def set_value(self, data: Any) -> None:
        try:
            decisions = self._approval.decisions_in(Codec().encode(data)) or typed_decisions(data, self._actions)
        except ValueRefused:  # the JSON view keeps it
            return
        self._decide(dict(enumerate(decisions or ())))

    def draft(self) -> Any:
        unshown = [[index, *decision] for index, decision in self._unshown.items()]
        cards = [card.draft() for card in self.cards]
        while cards and cards[-1] is None:  # so that showing more cards is no edit
            cards.pop()
        return {"cards": cards, "unshown": unshown}

    def restore_draft(self, data: Any) -> None:
        if not isinstance(data, dict) or not isinstance(data.get("cards"), list):
            return
        while len(self.cards) < min(len(data["cards"]), len(self._actions)):
            self._show_page()
        with QSignalBlocker(self):
            for card, draft in zip_longest(self.cards, data["cards"][: len(self.cards)]):
                card.restore_draft(draft)
        self._unshown.clear()
        decisions = {}
        for each in data["unshown"] if isinstance(data.get("unshown"), list) else ():
            match each:
                case [int(index), kind, arguments, str(text)] if 0 <= index < len(self._actions):
                    if kind in self._actions[index].allowed:
                        decisions[index] = Decision(kind, arguments, text)
        self._decide(decisions)

    def typed_text(self) -> str:
        shown = [card.typed_text() for card in self.cards]
        rest = [outcome_text(self._name(index), each.kind, each.text) for index, each in sorted(self._unshown.items())]
        return "\n\n".join(filter(None, shown + rest))


def _is_question(action: Action) -> bool:
    """Whether there is nothing to approve, so that a person starts by typing a response."""
    return "respond" in action.allowed and set(action.allowed).isdisjoint(_APPROVING)
