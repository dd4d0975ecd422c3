"""Says how a replay compares with the run, and what a person should know about it."""

import os
import re
from collections.abc import Iterable, Sequence

from stepscope.graph.topology import Topology, differences, is_within
from stepscope.history.records import Failure
from stepscope.runtime.audit.results import Divergence, ReplayOutcome, beside_recorded_call
from stepscope.runtime.audit.unfinished import UnfinishedStep
from stepscope.runtime.calls.replay import UnrecordedCall
from stepscope.runtime.line_replay.messages import Verdict
from stepscope.runtime.lines.variables.secret_texts import MASKED
from stepscope.runtime.loading import stamps_of
from stepscope.values.display import preview, shorten
from stepscope.values.secrets import masked
from stepscope.values.tree import MISSING, Tree

_NEVER_ENDED = "The step never ended in the run, so there is nothing to compare the replay with."
_LONGEST_VALUE = 60
_LONGEST_ERROR = 200


def difference_of(outcome: ReplayOutcome, unfinished: UnfinishedStep | None, *, is_same_code: bool) -> str:
    """Empty if there is none."""
    if outcome.unrecorded is not None:
        return _stopped_at(outcome.unrecorded, unfinished)
    if why := why_not_compared(outcome, unfinished):
        return why
    if unfinished is not None:
        # A recorded error is raised where its call is made, and not within the function that first raised it.
        has_same_places = is_same_code and not unfinished.retries
        return _between_failures(unfinished.failures, outcome.failures, has_same_places=has_same_places)
    if outcome.failures:
        return f"In the replay, {_failed(outcome.failures[0])}. In the run it did not fail."
    if outcome.divergence is not None:
        return _between_values(outcome.divergence)
    return ""


def why_not_compared(outcome: ReplayOutcome, unfinished: UnfinishedStep | None) -> str:
    return outcome.uncompared or (_NEVER_ENDED if _never_ended(unfinished) else "")


def _never_ended(unfinished: UnfinishedStep | None) -> bool:
    return unfinished is not None and not unfinished.failures


def _stopped_at(unrecorded: UnrecordedCall, unfinished: UnfinishedStep | None) -> str:
    # A call in doubt is on record, and may have taken effect.
    why = "the run has no result of that call" if _never_ended(unfinished) else "that call is not on record"
    stop = f"The replay stops where {unrecorded.executor} calls {unrecorded.call['name']}, since {why}."
    found = beside_recorded_call(unrecorded)
    if found.recorded is MISSING:
        return stop
    return f"{stop} It has {_shown(found.replayed)} where the recorded one has {_shown(found.recorded)}."


def _between_values(found: Divergence) -> str:
    what = found.path
    if found.where.section not in ("state", "shared"):
        what = f"{what} of {found.where.executor}"
    return f"{what} is {_shown(found.replayed)} in the replay, but was {_shown(found.recorded)} in the run."


def _shown(tree: Tree) -> str:
    return "absent" if tree is MISSING else preview(masked(tree), _LONGEST_VALUE)


def _between_failures(recorded: list[Failure], replayed: Sequence[Failure], *, has_same_places: bool) -> str:
    others = list(replayed)
    for old in recorded:
        new = next((each for each in others if each.executor == old.executor), None)
        new = new or next((each for each in others if _are_nested(each.executor, old.executor)), None)
        if new is None and others:
            return f"In the replay, {_failed(others[0])}. In the run, {_failed(old)}."
        if new is None:
            return f"The replay does not fail. In the run, {_failed(old)}."
        others.remove(new)
        if not _is_same_cause(old, new):
            return f"In the replay, {_failed(new)}. In the run, {_failed(old)}."
        # With its frames, a failure is placed where it began, and not where it was passed on.
        if has_same_places and old.file and (old.frames or not new.cause) and _place(new) != _place(old):
            return f"The replay fails in the same way, but at {_place(new)}. The run failed at {_place(old)}."
    if others:
        return f"In the replay, {_failed(others[0])}. In the run it did not fail."
    return ""


def _are_nested(one: str, other: str) -> bool:
    """Of nested graphs that run side by side, timing decides whether a failure is the inner node's or the outer's."""
    return is_within(one, other) or is_within(other, one)


def _is_same_cause(old: Failure, new: Failure) -> bool:
    """A failure that was stored without its locals still has the secrets that their names give away."""
    pattern = ".+".join(map(re.escape, _cause(new).split(MASKED)))
    return re.fullmatch(pattern, _cause(old)) is not None


def _cause(failure: Failure) -> str:
    """Without the addresses of objects and a time-out's measured time, which differ each time."""
    return re.sub(
        r" at 0x[0-9a-f]+| \(elapsed: [0-9.]+s\)", "", ": ".join(filter(None, (failure.type, failure.message)))
    )


def _failed(failure: Failure) -> str:
    return f"{failure.executor or 'the step'} failed with {shorten(_cause(failure), _LONGEST_ERROR).rstrip('.')}"


def _place(failure: Failure) -> str:
    return f"{os.path.basename(failure.file)}:{failure.line}"


def code_changes(old: Topology, new: Topology, files: Iterable[str], at: float, *, is_resumed: bool) -> Verdict:
    """One without a difference. `files` are the user's, and `at` is when the step ended.

    History has fingerprints only of the nodes and the functions that they name. Of all else, a file's time must tell.
    """
    saved = [file for file, (saved_at, _) in stamps_of(files).items() if saved_at / 1e9 > at]
    if is_resumed and not saved:  # the checkpoint has the fingerprints of the code before that
        return Verdict()
    known = [f"{each}." for each in differences(old, new)] if old.python else []
    if known and (old.python == new.python or len(known) > 1):
        return Verdict("", known, is_change_certain=True)
    names = map(os.path.basename, saved)
    return Verdict(
        "", [*known, *(f"{name} was saved after the step ran, so its code may have changed." for name in names)]
    )
