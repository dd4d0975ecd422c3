"""What had been said in a run when it made a request."""

from stepscope.debug.conversation.conversations import Conversation, Conversations
from stepscope.debug.conversation.entries import EntryAtStep
from stepscope.debug.conversation.own_lists import said_in
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.review.origin import find_origin
from stepscope.errors import StepscopeError
from stepscope.history.requests import StoredRequest
from stepscope.values.tree import Tree

_FEWEST_MESSAGES = 2
"""The input alone, or the request alone, is no conversation."""
_MOST_REQUESTS_AT_ONCE = 200
"""More are a batch, which is no conversation either, and would take seconds to read as one."""


class ConversationSoFar:
    """The conversation behind one request: its own messages, or else its run's. Reading it selects nothing."""

    def __init__(
        self, catalog: Catalog, conversations: Conversations, request: StoredRequest, messages: list[Tree]
    ) -> None:
        self._catalog = catalog
        self._conversations = conversations
        self._request = request
        self._messages = messages if len(messages) >= _FEWEST_MESSAGES else []
        self._selection: Selection | None = None
        self._of_run: Conversation | None = None
        self.count = len(self._messages)
        """0 if there is no conversation, or none is known yet."""
        self.is_complete = bool(self._messages)
        self.problem = ""

    def read(self) -> None:
        """It is quick. A long history is read in the background, so call it again until it `is_complete`."""
        if self.is_complete:
            return
        try:
            self._selection = self._selection or self._where_asked()
        except StepscopeError as error:
            self.problem = str(error)
            self.is_complete = True
            return
        checkpoint = self._selection.checkpoint_data
        if checkpoint is not None and len(checkpoint.document["requests"]) > _MOST_REQUESTS_AT_ONCE:
            self.is_complete = True
            return
        conversation = self._conversations.at(self._selection)
        self.is_complete = conversation.is_complete
        self.problem = "" if self.is_complete else self._conversations.problem
        if self.is_complete:
            self._of_run = conversation
            self.count = _count_before_questions(conversation.kinds())

    def _where_asked(self) -> Selection:
        catalog = self._catalog
        origin = find_origin(catalog, self._request)
        return Selection(catalog, catalog.tree(self._request.run), origin.segment, origin.checkpoint)

    def last(self, count: int) -> list[EntryAtStep]:
        if self._of_run is None:
            messages = self._messages[-count:]
            return said_in(messages, messages)
        said = self._of_run.said(max(self.count - count, 0), self.count)
        return [each._replace(is_new=False, is_final=False) for each in said]


def _count_before_questions(kinds: list[str]) -> int:
    """The questions at the end are this request, and those that were made with it."""
    if sum(map(kinds.count, ("text", "picture", "call"))) < _FEWEST_MESSAGES:
        return 0
    while kinds[-1] == "question":
        kinds.pop()
    return len(kinds)
