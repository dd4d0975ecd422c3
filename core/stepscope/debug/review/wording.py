"""A request in a few words, for a list or a heading."""

from stepscope.debug.queries.chats import call_to_approve, one_line_summary
from stepscope.debug.queries.summaries import question_of
from stepscope.history.requests import StoredRequest

_LONGEST_TITLE = 120


def request_title(request: StoredRequest) -> str:
    asked = call_to_approve(request.record.data) or question_of(request)
    return one_line_summary(asked, _LONGEST_TITLE, quote=False, terse=True)
