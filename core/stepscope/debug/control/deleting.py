"""What deleting runs would do, in the words that a person is asked with."""

import asyncio
from collections.abc import Collection

from stepscope.adapters.targets import VIEWED
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.errors import StepscopeError
from stepscope.history.pruning import Deletion, delete_runs
from stepscope.history.retention import WhySpared
from stepscope.values.display import counted

_MOST_NAMED = 3
_REASONS: dict[WhySpared, tuple[str, str]] = {
    "in use": ("is open in another process. Stop it there first", "are open in other processes. Stop them there first"),
    "bookmarked": ("has a bookmark", "have bookmarks"),
    "damaged": ("is damaged, and another run may descend from it", "are damaged, and others may descend from them"),
}


def check_can_delete(history: HistoryNavigator, runs: Collection[str]) -> None:
    catalog = history.catalog
    if any(run in catalog.runs and catalog.runs[run].record.target.startswith(VIEWED) for run in runs):
        raise StepscopeError(
            f"{history.source} is another framework's store. Stepscope only reads it, and deletes nothing."
        )
    if history.is_read_only:
        raise StepscopeError(f"{history.store} is read-only, so no run can be deleted from it.")


async def plan_deletion(history: HistoryNavigator, runs: Collection[str], *, with_bookmarks: bool = False) -> Deletion:
    """It changes nothing. The live run counts as closed."""
    check_can_delete(history, runs)
    live = [run for run in [history.live_run()] if run]
    return await asyncio.to_thread(
        delete_runs, history.catalog.record_store, runs, with_bookmarks=with_bookmarks, dry_run=True, to_be_closed=live
    )


def listed(names: list[str]) -> str:
    """The names of a few runs, or the number of many."""
    return counted(len(names), "run") if len(names) > _MOST_NAMED else _joined(names)


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _named(catalog: Catalog, runs: list[str]) -> str:
    return listed([catalog.run_name(run) for run in runs])


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def deletion_question(catalog: Catalog, runs: list[str]) -> str:
    return f"Delete {_named(catalog, runs)}?"


def what_goes(catalog: Catalog, deletion: Deletion, live: str | None) -> list[str]:
    if not deletion.runs:
        return []
    counts = {"checkpoint": deletion.checkpoints, "open request": deletion.requests, "bookmark": deletion.bookmarks}
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    if deletion.drops_calls:
        parts.append("the recorded calls that no other run can reuse")
    subject = _named(catalog, deletion.runs)
    sentences = [_sentence(f"{subject}, with {_joined(parts)}" if parts else f"{subject}, from the list")]
    if live in deletion.runs:
        sentences.append(_sentence(f"{catalog.run_name(live)} is the live run, and is stopped first"))
    return sentences


def what_stays(catalog: Catalog, deletion: Deletion) -> list[str]:
    sentences = []
    if deletion.inherited and deletion.heirs:
        sentences.append(
            f"{counted(deletion.inherited, 'checkpoint')}, as the past of {_named(catalog, deletion.heirs)}."
        )
    elif deletion.inherited:
        sentences.append(f"{counted(deletion.inherited, 'checkpoint')}, for the script's later runs.")
    if deletion.keeps_calls:
        sentences.append("The recorded calls that other runs may reuse.")
    return [*sentences, *why_spared(catalog, deletion)]


def why_spared(catalog: Catalog, deletion: Deletion) -> list[str]:
    sentences = []
    for why, (singular, plural) in _REASONS.items():
        if runs := [run for run, reason in deletion.spared.items() if reason == why]:
            sentences.append(_sentence(f"{_named(catalog, runs)} {singular if len(runs) == 1 else plural}"))
    return sentences
