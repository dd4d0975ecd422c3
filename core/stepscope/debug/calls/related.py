"""How the calls of a branch relate: which call came before, which gave a message, and which ran a model's request."""

from collections.abc import Iterator, Sequence

from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.debug.navigation.call_placer import CallRow
from stepscope.runtime.calls.apis.base import Json, PromptMessage, ToolRequest
from stepscope.values.display import plain

_FURTHEST_RUN = 500
"""How many calls after a model's request its tool is looked for."""


class RelatedCalls:
    """The finder of related calls among a branch's rows, which it knows by their numbers."""

    def __init__(self, index: CallIndex) -> None:
        self.index = index
        self.rows: Sequence[CallRow] = ()
        self._answers: dict[str, list[PromptMessage]] = {}

    def previous(self, number: int) -> int | None:
        """The same executor's last model call of the same kind that was answered."""
        begun = self.index.begun
        this = begun.get(self.rows[number].attempt)
        for earlier in reversed(range(number)):
            key = self.rows[earlier].attempt
            is_answered = self.index.is_model_call(key) and self.index.is_done(key)
            if this and is_answered and (begun[key].executor, begun[key].api) == (this.executor, this.api):
                return earlier
        return None

    def answers_of(self, number: int) -> list[PromptMessage]:
        """Empty for a call that is not a model's."""
        key = self.rows[number].attempt
        if not self.index.is_model_call(key):
            return []
        if key not in self._answers:
            self._answers[key] = CallView(self.index.outline_with_result(key)).answers
        return self._answers[key]

    def answered_with(self, message: PromptMessage, before: int) -> Iterator[int | None]:
        """The earlier model calls that answered with a message, newest first. None marks progress."""
        for number in reversed(range(before)):
            is_same = any(_is_same_answer(answer, message) for answer in self.answers_of(number))
            yield number if is_same else None

    def run_of(self, number: int, position: int, answer: PromptMessage) -> int | None:
        """The call that ran the tool request at `position` in an answer of the model call `number`."""
        request = answer.tool_requests[position]
        equal_before = sum(_is_same_request(each, request) for each in answer.tool_requests[:position])
        is_alone = sum(each.name == request.name for each in answer.tool_requests) == 1
        candidates = list(self._runs_after(number, request))
        fitting = [each for each in candidates if self._has_arguments(each, request.arguments)]
        # After a retry, the attempt that returned is the one that the model was told of.
        done = [each for each in fitting if self.index.is_done(self.rows[each].attempt)]
        for found in (done, fitting):
            if equal_before < len(found):
                return found[equal_before]
        # A person may have changed the arguments on the way.
        return candidates[0] if candidates and is_alone else None

    def _runs_after(self, number: int, request: ToolRequest) -> Iterator[int]:
        """The calls of that tool, until a model asks for it anew in a later step."""
        for later in range(number + 1, min(number + _FURTHEST_RUN, len(self.rows))):
            begun = self.index.begun.get(self.rows[later].attempt)
            if begun is None:
                continue
            if not begun.is_model_call and begun.name == request.name:
                yield later
            elif self.rows[later].step > self.rows[number].step and self._asks_for(later, request.name):
                return

    def _asks_for(self, number: int, tool: str) -> bool:
        return any(each.name == tool for answer in self.answers_of(number) for each in answer.tool_requests)

    def _has_arguments(self, number: int, asked: Json) -> bool:
        """A framework may have converted them to the tool's types, and added defaults."""
        given = plain(self.index.attempt(self.rows[number].attempt).record.kwargs)
        if not (isinstance(given, dict) and isinstance(asked, dict)):
            return False
        return all(given[name] == asked[name] or str(given[name]) == str(asked[name]) for name in given.keys() & asked)


def _is_same_request(a: ToolRequest, b: ToolRequest) -> bool:
    """Ids are left out, since some APIs have none, and `stepscope.agents` renumbers them."""
    return (a.name, a.arguments or {}) == (b.name, b.arguments or {})


def _is_same_answer(answer: PromptMessage, message: PromptMessage) -> bool:
    if not message.tool_requests:
        return bool(message.text.strip()) and answer.text.strip() == message.text.strip()
    # Some APIs send an answer's tool requests back as a message each.
    return all(any(_is_same_request(each, other) for other in answer.tool_requests) for each in message.tool_requests)
