"""What a finish reason says about an answer. Each provider has spellings of its own."""

import re

# Providers have many ways to fail and few to succeed, so a reason that is not listed counts as a failure.
_COMPLETE = re.compile(
    r"stop(ped|sequence|word|token)?|eo[sgt](token)?|end(turn|ofturn|oftext)?|tool(calls?|use)|functioncalls?"
    r"|completed?|finish(ed)?|done|normal|success"
)
_LENGTH = re.compile(r"(model|max|context)?length|max(output|new|completion)?tokens|tokenlimit|.*contextwindowexceeded")


def _letters_of(finish_reason: object) -> str:
    return re.sub("[^a-z]", "", str(finish_reason).lower()).removeprefix("finishreason")


def is_complete(finish_reason: object) -> bool:
    """Whether the model ended the answer itself."""
    return bool(_COMPLETE.fullmatch(_letters_of(finish_reason)))


def is_length(finish_reason: object) -> bool:
    """Whether the answer was cut off at a limit on tokens."""
    return bool(_LENGTH.fullmatch(_letters_of(finish_reason)))
