"""What one branch did after a checkpoint: where it ended, and the calls that it made on the way."""

from functools import cached_property

from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.tree import Segment
from stepscope.debug.navigation.walking import records_of
from stepscope.debug.queries.chats import one_line_summary
from stepscope.history.document import CheckpointData
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.records import StepRecord
from stepscope.history.trials import Spending

_LONGEST_OUTPUT = 100_000


class Continuation:
    """The steps of a branch from a checkpoint to the end of its turn. That is as far as a fork goes."""

    def __init__(self, catalog: Catalog, segment: Segment, checkpoint: str) -> None:
        self.catalog = catalog
        self.segment = segment
        self.start = catalog.reader.checkpoint_data(checkpoint)
        self.tree = catalog.tree(segment.run)
        self.line = self.tree.line(segment)
        self._index = catalog.calls(self.tree.root)

    @cached_property
    def _steps(self) -> list[tuple[str, StepRecord]]:
        position = self.line.position_of(self.start.id)
        if position is None:
            return []
        steps = records_of(self.catalog.reader, self.line, position + 1, len(self.line))
        next_turn = next((index for index, (_, record) in enumerate(steps) if record.cause == "start"), len(steps))
        return steps[:next_turn]

    @cached_property
    def end(self) -> CheckpointData:
        return self.catalog.reader.checkpoint_data(self._steps[-1][0]) if self._steps else self.start

    @cached_property
    def calls(self) -> list[CallView]:
        """Made or reused, in order. Then come those that no step has, as it failed or was tried again."""
        uses = (use for _, record in self._steps for call in record.calls for use in call.effects)
        keys = dict.fromkeys(use.attempt for use in uses if use.attempt in self._index.begun and use.kind != "value")
        for key, begun in self._index.begun.items():
            is_in_reach = self.start.step < begun.step <= self.end.step + 1
            is_of_a_step = begun.how != "value" and begun.is_in_a_step  # a fork makes none of a script's own calls
            if begun.branch == self.segment.subject and is_in_reach and is_of_a_step:
                keys.setdefault(key)
        return [CallView(self._index.attempt(key)) for key in keys]

    @cached_property
    def model_calls(self) -> list[CallView]:
        return [call for call in self.calls if call.kind == "model" and call.outcome is not None]

    @property
    def tool_calls(self) -> list[CallView]:
        """On our own engine, a tool is an effect or a read."""
        return [call for call in self.calls if call.kind != "model"]

    @cached_property
    def last_answer(self) -> str:
        """The last text that a model gave, or without one, the last output."""
        for call in sorted(self.model_calls, key=lambda call: (call.record.step, call.record.at), reverse=True):
            for message in call.answers:
                if message.text:
                    return message.text
        outputs = self.end.document["outputs"]
        return one_line_summary(outputs[-1], _LONGEST_OUTPUT, terse=True, quote=False) if outputs else ""

    @cached_property
    def spending(self) -> Spending:
        spending = Spending()
        for call in self.model_calls:
            if not call.attempt.is_done and call.usage is None:  # servers do not charge for a refusal
                continue
            spending.calls += 1
            if call.usage is not None:
                spending.input_tokens += call.usage.input
                spending.output_tokens += call.usage.output
            if call.cost is None:
                spending.unpriced += 1
            else:
                spending.dollars += call.cost
        return spending


def recorded_continuation(catalog: Catalog, checkpoint: str, viewed: Segment | None) -> Continuation:
    """The best guide to what a fork will do: the viewed branch, or else one that called a model after there."""
    start = catalog.reader.checkpoint_data(checkpoint)
    tree = catalog.tree(split_checkpoint_id(start.id)[0])
    own = tree.segment_of(checkpoint)
    assert own is not None
    candidates = [each for each in (viewed, own, *reversed(tree.segments)) if each in tree.segments]
    first = None
    for segment in dict.fromkeys(candidates):
        assert segment is not None
        if (segment.record.redo.is_trial and segment is not own) or tree.line(segment).position_of(checkpoint) is None:
            continue
        continuation = Continuation(catalog, segment, checkpoint)
        if continuation.model_calls:
            return continuation
        first = first or continuation
    return first or Continuation(catalog, own, checkpoint)
