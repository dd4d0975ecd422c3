"""What the Calls pane shows of one call: its request and its response, as cards."""

import os
from collections.abc import Iterator
from functools import cached_property

from stepscope.debug.calls.origins import Origin
from stepscope.debug.calls.prompt_changes import compare_messages
from stepscope.debug.calls.related import RelatedCalls
from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.call_placer import CallRow
from stepscope.debug.sequence_changes import Stretch
from stepscope.history.records import FailureFrame
from stepscope.runtime.calls.apis.base import PromptMessage
from stepscope.runtime.calls.apis.typed import parsed_or_text
from stepscope.values.display import counted, preview, shorten
from stepscope_gui.panes.calls.card_view import Card, Line, Span, link
from stepscope_gui.panes.calls.cards import CardMaker, Unfold, as_text, heading, remark
from stepscope_gui.panes.calls.labels import joined, seconds_text

_PAGE = 25
"""How many messages of a long stretch are shown at first, and with each click."""
_MOST_STRETCHES = 20
_LONGEST_OPTION = 120
_LONGEST_VARIABLE = 200
_NO_RESULT = {
    "under way": "The call is under way.",
    "in doubt": "No result was stored, so nobody knows whether the call took effect.",
    "failed": "The call was cut off.",
    "interrupted": "The tool stopped to ask a person. It runs from its start once it has the answer.",
}


class CallContents:
    """The cards of one call. `number` is its place among the rows that `related` has."""

    def __init__(self, related: RelatedCalls, number: int) -> None:
        self.related = related
        self.number = number
        self._key = related.rows[number].attempt
        self.call = CallView(related.index.attempt(self._key))
        self.maker = CardMaker()
        self.origins: dict[int, list[Origin]] = {}
        """By position in `messages`, as far as they have been found."""
        self.shown: list[int] = []
        """The positions of the messages that the last cards had."""

    def is_of(self, related: RelatedCalls, number: int) -> bool:
        """Whether these are still the contents of that row. A call without an outcome may have got one."""
        is_same_row = related is self.related and number == self.number and related.rows[number].attempt == self._key
        return is_same_row and related.index.has_ended(self._key) == (self.call.outcome is not None)

    @cached_property
    def messages(self) -> list[PromptMessage]:
        """The instructions, then the conversation."""
        return [*self.call.prompt.instructions, *self.call.prompt.messages]

    @cached_property
    def previous_row(self) -> CallRow | None:
        number = self.related.previous(self.number)
        return None if number is None else self.related.rows[number]

    @cached_property
    def previous(self) -> CallView | None:
        return self.previous_row and CallView(self.related.index.attempt(self.previous_row.attempt))

    @cached_property
    def stretches(self) -> list[Stretch]:
        """Of the conversation, against that of the previous call."""
        messages = self.call.prompt.messages
        old = self.previous.prompt.messages if self.previous else []
        stretches = compare_messages(old, messages)
        if len(stretches) > _MOST_STRETCHES:  # little is alike, and a card for each stretch would be slow
            return [Stretch(False, range(len(old)), range(len(messages)))]
        return stretches

    def request_cards(self) -> list[Card]:
        self.shown = []
        if self.call.kind == "model":
            return list(self._prompt_cards())
        arguments = self.call.request
        if self.call.kind != "tool":
            positional = enumerate(arguments["args"] or (), 1)
            arguments = {f"argument {number}": each for number, each in positional} | (arguments["kwargs"] or {})
        cards = [remark("It has no arguments.")]
        if arguments:
            cards = [Card(heading("ARGUMENTS"), self.maker.value("arguments", arguments))]
        record = self.call.record
        if record.keyed:
            cards.append(remark(f"Idempotency key {record.key}"))
        if record.max_age is not None:
            cards.append(remark(f"Made anew once it is {record.max_age:,g} s old"))
        return cards

    def _prompt_cards(self) -> Iterator[Card]:
        prompt = self.call.prompt
        before = self.previous.prompt if self.previous else prompt
        old_instructions = [each.text for each in before.instructions]
        for position, instruction in enumerate(prompt.instructions):
            yield self.message_card(position, "" if instruction.text in old_instructions else "changed")
        if prompt.tools:
            yield self.maker.tools(prompt.tools, "" if prompt.tools == before.tools else "changed")
        for stretch in self.stretches:
            yield from self.stretch_cards(stretch)
        if options := self._options():
            yield remark(options, mono=True)

    def message_card(self, position: int, mark: str = "") -> Card:
        self.shown.append(position)
        return self.maker.message(position, self.messages[position], mark=mark, origins=self.origins.get(position, ()))

    def stretch_cards(self, stretch: Stretch) -> Iterator[Card]:
        """Its last messages, after a link that stands for the others."""
        pages = self.maker.unfolded[stretch] + (not stretch.is_same)
        folded = max(len(stretch.new) - pages * _PAGE, 0)
        mark = "new" if self.previous and not stretch.is_same else ""
        if folded:
            text = counted(folded, "earlier new message" if mark else "earlier message")
            if stretch.is_same:
                text = f"{counted(folded, 'message')}, as in the previous call"
            yield Card(lines=[Line([Span(f"▸ {text}", "dim", link=Unfold(stretch))])])
        for index in stretch.new[folded:]:
            yield self.message_card(len(self.call.prompt.instructions) + index, mark)

    def _options(self) -> str:
        options = self.call.prompt.options
        outcome = self.call.outcome
        parts = [
            f"{name} {shorten(as_text(value), _LONGEST_OPTION)}"
            for name, value in options.items()
            if name not in ("stream", "stream_options")
        ]
        first_token = outcome.first_token if outcome else 0
        if options.get("stream") or first_token:
            parts.append("streamed")
        if first_token:
            parts.append(f"first token after {seconds_text(max(first_token - self.call.record.at, 0))}")
        return shorten(joined(*parts), 2000)

    def response_cards(self, status: str) -> list[Card]:
        call = self.call
        if call.outcome is None or call.outcome.is_interrupt:
            return [remark(_NO_RESULT[status])]
        if not call.attempt.is_done:
            error = Line(self.maker.text("error", call.outcome.error, "failed"))
            return [Card(heading("ERROR"), [error], outline="failed"), *self._frame_cards(call.outcome.frames)]
        if call.kind != "model" or not call.answers:
            result = parsed_or_text(call.response) if call.outcome.source == "typed" else call.response
            return [Card(heading("RESULT"), self.maker.value("result", result))]
        cards = [
            self.maker.message(("answer", number), answer, runs=dict(self._runs(answer)))
            for number, answer in enumerate(call.answers[:_PAGE])
        ]
        if call.usage is not None and call.usage.cache_read:
            cards.append(remark(f"{counted(call.usage.cache_read, 'input token')} came from the server's cache."))
        return cards

    def _frame_cards(self, frames: list[FailureFrame]) -> Iterator[Card]:
        """The user's own, innermost first."""
        for number, frame in enumerate(each for each in reversed(frames) if each.is_users):
            place = f"{frame.function} ({os.path.basename(frame.file)}, line {frame.line})"
            texts = [f"{name} = {preview(tree, _LONGEST_VARIABLE)}" for name, tree in (frame.locals or {}).items()]
            body = Line(self.maker.text(("frame", number), "\n".join([place, *texts]), mono=True))
            yield Card(heading("CALLED FROM" if number else "RAISED IN"), [body])

    def _runs(self, answer: PromptMessage) -> Iterator[tuple[int, Span]]:
        for position in range(min(len(answer.tool_requests), _PAGE)):
            number = self.related.run_of(self.number, position, answer)
            if number is not None:
                row = self.related.rows[number]
                verb = "Reused" if row.is_reused else "Ran"
                yield position, link(f"{verb} in step {row.step} →", Origin("", call=row))
