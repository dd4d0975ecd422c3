"""Which stored runs belong to which code."""

import os

from stepscope.adapters.targets import VIEWED, Target, parse_target
from stepscope.debug.navigation.catalog import Catalog
from stepscope.errors import StepscopeError
from stepscope.history.runs import RunInfo


def is_run_of(run: RunInfo, target: Target, workflow: str | None) -> bool:
    """`workflow` is the loaded workflow's name. It decides for a script's run, and for one whose file has moved."""
    if run.record.target == str(target) or run.record.target.startswith(VIEWED):
        return True
    try:
        recorded = parse_target(run.record.target)
    except StepscopeError:
        return run.record.workflow == workflow
    if (recorded.location, recorded.name) == (target.location, target.name):  # a script, with other arguments
        return True
    may_be_same = recorded.location == target.location or "module" in (recorded.kind, target.kind)
    return (
        may_be_same
        and run.record.workflow == workflow
        and not (recorded.name and target.name and recorded.name != target.name)
    )


def are_of_one_workflow(run: RunInfo, other: RunInfo) -> bool:
    """A name is not enough, as all workflows that were given none have the same. A viewed store's are its threads'."""
    ours, theirs = (each.record.target.partition(" -- ")[0] for each in (run, other))  # a script's arguments aside
    return ours == theirs and (run.record.workflow == other.record.workflow or ours.startswith(VIEWED))


def newest_run(catalog: Catalog, target: Target, workflow: str | None) -> str | None:
    return next((id for id, run in reversed(catalog.runs.items()) if is_run_of(run, target, workflow)), None)


def target_of(catalog: Catalog, run: str) -> Target:
    """Where a run's code is, according to the store. For a script's run, the file of its first executor."""
    info = catalog.run(run)
    text = info.record.target
    if text.startswith(VIEWED):
        raise StepscopeError(
            f"{text.removeprefix(VIEWED)} does not say where its code is. "
            "Choose its file with Open code for these runs, in the File menu."
        )
    if not text:
        topology = catalog.reader.topology(catalog.reader.checkpoint_data(info.head))
        text = next((node.file for node in topology.nodes if os.path.isfile(node.file)), "")
    try:
        return parse_target(text)
    except StepscopeError:
        where = f" It was {text}." if text else ""
        raise StepscopeError(
            f"The code of {info.record.workflow} is not on this machine, or has moved.{where} "
            "Choose its file with Open code for these runs, in the File menu."
        ) from None
