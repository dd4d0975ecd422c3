"""Whether a recorded result may stand in for a call."""

import time

from stepscope.history.effects import Attempt
from stepscope.runtime.calls.masking import why_lost
from stepscope.runtime.calls.request import CallRequest


def can_serve(attempt: Attempt, request: CallRequest) -> bool:
    """Whether an attempt's result is recent enough, is for the same arguments, and comes back as it was."""
    outcome = attempt.outcome
    if outcome is None:
        return False
    if attempt.is_replacement:
        return not why_lost(outcome, request.masked_arguments)
    is_recent = request.max_age is None or 0 <= time.time() - outcome.at < request.max_age
    arguments = request.masked_arguments
    return is_recent and arguments.agree_with(attempt.record.masking) and not why_lost(outcome, arguments)


def can_share(attempt: Attempt, request: CallRequest) -> bool:
    """Release 0.1 did not record which secrets a call was given, and another run's may not be this one's."""
    is_unchecked = attempt.record.masking is None and request.masked_arguments.has_secrets
    return not is_unchecked and can_serve(attempt, request)
