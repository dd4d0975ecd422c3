"""A request to send again, and what came of it, as plain data. Neither is stored unless a fork takes the answer."""

from typing import Any

import msgspec

from stepscope.history.call_records import OutcomeRecord
from stepscope.history.records import AnswerRecord


class CallPlace(msgspec.Struct, frozen=True):
    """Where a call lies in a line of history, with what it takes to come to it again."""

    attempt: str
    checkpoint: str
    """The one to go back to."""
    last_step: int
    """By the end of this step, the call has been made."""
    kept: tuple[str, ...]
    """The attempts of the other calls that the line used on the way."""
    answers: dict[str, AnswerRecord]
    """By slot: what people answered on the way."""


class EditedRequest(msgspec.Struct, frozen=True):
    """A model's request as a person wants it sent."""

    place: CallPlace
    request: Any
    model: str
    """Empty unless it was changed."""


class ResentAnswer(msgspec.Struct, frozen=True):
    """How a request that was sent again ended."""

    began: float
    outcome: OutcomeRecord
