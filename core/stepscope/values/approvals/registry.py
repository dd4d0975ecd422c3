"""Finds which kind of request for approval a request is."""

from collections.abc import Callable

from stepscope.values.approvals.agent_inbox import inbox_approval, inbox_decisions
from stepscope.values.approvals.langchain import middleware_approval, middleware_decisions
from stepscope.values.approvals.model import Approval, Decision
from stepscope.values.schemas import Schema
from stepscope.values.tree import Tree

_READERS: tuple[Callable[[Tree, Schema], Approval | None], ...] = (middleware_approval, inbox_approval)


def approval_in(request: Tree, answer_schema: Schema) -> Approval | None:
    """None for any other request."""
    return next((approval for read in _READERS if (approval := read(request, answer_schema))), None)


def stored_decisions(answer: Tree, most: int) -> list[Decision]:
    """The first decisions in an answer whose request is not at hand. Empty for any other value."""
    return middleware_decisions(answer, most) or inbox_decisions(answer, most)
