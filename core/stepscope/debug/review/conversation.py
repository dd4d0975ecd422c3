"""What had been said in a run when it made a request."""

from stepscope.debug.conversation.conversations import Conversations
from stepscope.debug.conversation.entries import EntryAtStep
from stepscope.debug.conversation.own_lists import said_in
from stepscope.debug.debugger import Debugger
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

    def __init__(self, debugger: Debugger, request: StoredRequest, messages: list[Tree]) -> None:
        self._debugger = debugger
        self._request = request
        self._messages = messages if len(messages) >= _FEWEST_MESSAGES else []
        self._apart = Conversations()
        self._selection: Selection | None = None
        self._said: list[EntryAtStep] = []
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
            self._give_up(str(error))
            return
        checkpoint = self._selection.checkpoint_data
        if checkpoint is not None and len(checkpoint.document["requests"]) > _MOST_REQUESTS_AT_ONCE:
            self._keep([])
            return
        conversations = self._conversations_for(self._selection)
        conversation = conversations.at(self._selection)
        if conversation.is_complete:
            self._keep(conversation.said())
        elif conversations.problem:
            self._give_up(conversations.problem)

    def _where_asked(self) -> Selection:
        catalog = self._debugger.history.catalog
        origin = find_origin(catalog, self._request)
        return Selection(catalog, catalog.tree(self._request.run), origin.segment, origin.checkpoint)

    def _conversations_for(self, selection: Selection) -> Conversations:
        """The Debugger's reads one branch at a time, and must stay with the one that the panes show."""
        shown = self._debugger.history.selection
        is_shown = shown is not None and shown.segment is selection.segment
        return self._debugger.conversations if is_shown else self._apart

    def _keep(self, said: list[EntryAtStep]) -> None:
        """Without the open questions at its end, which are this request and those that were made with it."""
        while said and said[-1].part.kind == "question":
            said.pop()
        if sum(each.part.kind in ("text", "picture", "call") for each in said) >= _FEWEST_MESSAGES:
            self._said = [each._replace(is_new=False, is_final=False) for each in said]
            self.count = len(said)
        self.is_complete = True
        self.stop()

    def _give_up(self, problem: str) -> None:
        self.problem = problem
        self.is_complete = True
        self.stop()

    def last(self, count: int) -> list[EntryAtStep]:
        if not self._messages:
            return self._said[-count:]
        messages = self._messages[-count:]
        return said_in(messages, messages)

    def stop(self) -> None:
        self._apart.stop()
