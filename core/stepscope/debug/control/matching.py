"""Which stored runs belong to which code."""

import os

from stepscope.adapters.projects import Entry
from stepscope.adapters.targets import VIEWED, Target, parse_target
from stepscope.debug.navigation.catalog import Catalog
from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology
from stepscope.history.records import RunRecord
from stepscope.history.runs import RunInfo


def is_run_of(run: RunInfo, target: Target, workflow: str | None) -> bool:
    """`workflow` is the loaded workflow's name. It decides for a script's run, and for one whose file has moved."""
    return is_record_of(run.record, target, workflow)


def is_record_of(record: RunRecord, target: Target, workflow: str | None) -> bool:
    if record.target == str(target) or record.target.startswith(VIEWED):
        return True
    try:
        recorded = parse_target(record.target)
    except StepscopeError:
        return record.workflow == workflow
    if (recorded.location, recorded.name) == (target.location, target.name):  # a script, with other arguments
        return True
    if _are_one_entry(recorded, target):
        return True
    may_be_same = recorded.location == target.location or "module" in (recorded.kind, target.kind)
    return (
        may_be_same
        and record.workflow == workflow
        and not (recorded.name and target.name and recorded.name != target.name)
    )


def _are_one_entry(one: Target, other: Target) -> bool:
    """Whether they name the same workflow of a project: through the project, by its file or by its module."""
    ours = _entry_of(one)
    theirs = _entry_of(other)
    if ours and theirs:
        return ours == theirs
    entry = ours or theirs
    plain = other if ours else one
    return entry is not None and not entry.attribute and entry.file == plain.source and not plain.name


def _entry_of(target: Target) -> Entry | None:
    entries = target.in_project.entries
    return entries[0] if len(entries) == 1 else None


def are_of_one_workflow(run: RunInfo, other: RunInfo) -> bool:
    """A name is not enough, as all workflows that were given none have the same. A viewed store's are its threads'."""
    ours, theirs = (each.record.target.partition(" -- ")[0] for each in (run, other))  # a script's arguments aside
    if ours == theirs:
        return run.record.workflow == other.record.workflow or ours.startswith(VIEWED)
    try:
        return run.record.workflow == other.record.workflow and _are_one_entry(parse_target(ours), parse_target(theirs))
    except StepscopeError:
        return False


def newest_run(catalog: Catalog, target: Target, workflow: str | None) -> str | None:
    others = set()  # comparing targets reads files, and most runs have the same few
    for id, run in reversed(catalog.runs.items()):
        if run.is_trial_fork:
            continue
        origin = (run.record.target, run.record.workflow)
        if origin not in others and is_run_of(run, target, workflow):
            return id
        others.add(origin)
    return None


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


def workflow_title(topology: Topology, target: Target | str | None) -> str:
    """What to call a workflow: its name, or if it was given none, its file. `target` may be a stored run's."""
    if topology.is_named or not target:
        return topology.name
    return target.title if isinstance(target, Target) else os.path.basename(target)
