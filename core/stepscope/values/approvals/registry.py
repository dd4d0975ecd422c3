"""Finds which kind of request for approval a request is."""

from collections.abc import Callable

from stepscope.values.approvals.agent_inbox import inbox_approval
from stepscope.values.approvals.langchain import middleware_approval
from stepscope.values.approvals.model import Approval
from stepscope.values.schemas import Schema
from stepscope.values.tree import Tree

_READERS: tuple[Callable[[Tree, Schema], Approval | None], ...] = (middleware_approval, inbox_approval)


def approval_in(request: Tree, answer_schema: Schema) -> Approval | None:
    """None for any other request."""
    return next((approval for read in _READERS if (approval := read(request, answer_schema))), None)
