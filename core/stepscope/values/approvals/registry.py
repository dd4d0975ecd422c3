"""Finds which kind of request for approval a request is."""

from collections.abc import Callable

from stepscope.values.approvals.agent_framework import (
    agent_framework_approval,
    agent_framework_calls,
    agent_framework_decisions,
)
from stepscope.values.approvals.agent_inbox import inbox_approval, inbox_calls, inbox_decisions
from stepscope.values.approvals.langchain import middleware_approval, middleware_calls, middleware_decisions
from stepscope.values.approvals.model import Approval, Decision
from stepscope.values.schemas import Schema
from stepscope.values.tool_calls import ToolCall
from stepscope.values.tree import Tree

_READERS: tuple[Callable[[Tree, Schema], Approval | None], ...] = (
    middleware_approval,
    inbox_approval,
    agent_framework_approval,
)
_MOST_CALLS = 100


def approval_in(request: Tree, answer_schema: Schema) -> Approval | None:
    """None for any other request."""
    return next((approval for read in _READERS if (approval := read(request, answer_schema))), None)


def calls_to_approve(request: Tree) -> list[ToolCall]:
    """The first calls that a request asks about, at a cost that does not grow with them. Empty for any other value."""
    return agent_framework_calls(request) or middleware_calls(request, _MOST_CALLS) or inbox_calls(request, _MOST_CALLS)


def stored_decisions(answer: Tree, most: int) -> list[Decision]:
    """The first decisions in an answer whose request is not at hand. Empty for any other value."""
    return middleware_decisions(answer, most) or inbox_decisions(answer, most) or agent_framework_decisions(answer)
