"""What a checkpoint keeps so that a function can be run up to it again. This works without Agent Framework."""

import json
from collections import Counter
from typing import Literal

from stepscope.adapters.common.snapshot import FrameworkSnapshot
from stepscope.adapters.common.workflow import segment
from stepscope.values.tree import Tree

RESULT = "result"
"""The key of a step's state that has what its last call returned."""
FUNCTION = "workflow function"
STEP = "step"
"""The types of the nodes."""

STEP_CACHE = "_step_cache"
ORIGINAL_MESSAGE = "_original_message"
AUTOMATIC_REQUESTS = "_step_cache_auto_request_info_counts"
"""The keys in the state of the framework's own checkpoints."""

_VERSION_2 = "v2::"
_PAGE = 32

Place = Literal["start", "call", "result"]


def frame_of(input: Tree) -> dict[str, Tree]:
    """The frame of a function that has not begun.

    - `at` says where the function stands: at its `start`, at a `call` of a step or a request, or at a step's `result`.
    - `state` is the shared state with which it last began, from its top.
    - `calls` are the finished ones, oldest first, as `finished_call` makes them. See `in_pages`.
    - `next` has the calls that are about to begin: their `source` and `step`, what they were `given`, and
      their `arguments` after edits.
    - `requests` has the type of each open request's answer, and `answers` those that were given, both by id.
    - `saved` has the ids of the checkpoints that the user's own storage got since the checkpoint before.

    It gains `past_calls` once the function itself, or a step that raised, has called a model or a tool in this pass.
    """
    return {
        "input": input,
        "at": "start",
        "state": {},
        "calls": {},
        "next": [],
        "requests": {},
        "answers": {},
        "saved": [],
    }


def change_frame(snapshot: FrameworkSnapshot, **changes: Tree) -> None:
    """Not in place, as the branch's document may share the old frame."""
    snapshot.frames = {"": snapshot.frames[""] | changes}


def in_pages(calls: list[Tree]) -> dict[str, Tree]:
    """As a frame holds them. Finding what a step has changed then needs to look only at the last page."""
    return {str(first): calls[first : first + _PAGE] for first in range(0, len(calls), _PAGE)}


def calls_in(frame: Tree) -> list[Tree]:
    return [call for page in frame["calls"].values() for call in page]


def is_functions_frame(frame: Tree) -> bool:
    return "calls" in frame


def finished_call(step: str, identity: str, number: int | None, result: Tree, requests: int) -> dict[str, Tree]:
    """`identity` is a digest of its arguments. With a `number`, it also stands for that call of the step, from 0.

    `requests` is how many requests it made without giving them an id. `state` gets the values that the function read
    after this call had set them.
    """
    return {"step": step, "identity": identity, "number": number, "result": result, "requests": requests, "state": {}}


def step_path(step: str, function: str) -> str:
    return segment(f"{step} (step)" if step == function else step)


def cached_call(key: str | tuple[str, int], function: str, result: Tree, requests: int) -> dict[str, Tree]:
    """From the framework's own cache, whose keys have a step's name, and either a call's number or its identity."""
    if isinstance(key, str) and key.startswith(_VERSION_2):
        _, name, _, identity, *_ = json.loads(key.removeprefix(_VERSION_2))
        return finished_call(step_path(name, function), identity, None, result, requests)
    name, number = key.rsplit("::", 1) if isinstance(key, str) else key
    return finished_call(step_path(name, function), "", int(number), result, requests)


def last_results(calls: list[Tree]) -> dict[str, dict[str, Tree]]:
    """The state of each step."""
    return {call["step"]: {RESULT: call["result"]} for call in calls}


class FinishedCalls:
    """The calls that had finished when a function began again from its top. Each stands in for one new call."""

    def __init__(self, calls: list[Tree]) -> None:
        self._by_identity: dict[tuple[str, str], list[int]] = {}
        for index, call in reversed(list(enumerate(calls))):
            self._by_identity.setdefault((call["step"], call["identity"]), []).append(index)
        self._by_number = {(call["step"], call["number"]): index for index, call in enumerate(calls)}
        self._taken: set[int] = set()
        self._counts: Counter[str] = Counter()

    def take(self, step: str, identity: str) -> tuple[int, int | None]:
        """The number of a new call, and the index of the finished one that stands in for it, if any does."""
        number = self._counts[step]
        self._counts[step] += 1
        alike = self._by_identity.get((step, identity))
        index = alike.pop() if alike else None
        if index is None or index in self._taken:
            index = self._by_number.get((step, number))
        if index is None or index in self._taken:
            return number, None
        self._taken.add(index)
        return number, index
