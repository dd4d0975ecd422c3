"""Which code matters at the selected checkpoint, which steps can be opened there, and the workflow's files."""

import os
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.node_sources import source_of, source_of_failure
from stepscope.graph.code_owners import is_users_file
from stepscope.graph.node_roles import title_of
from stepscope.graph.topology import NodeInfo
from stepscope.history.records import Failure

_FIRST_NODES = 5


class Location(NamedTuple):
    """A line of a file."""

    file: str
    line: int


class OpenableStep(NamedTuple):
    """Something that can be replayed at the selected checkpoint. Without an executor, it is the whole step."""

    label: str
    executor: str
    before: bool = False
    """Whether it is the step after the checkpoint, which failed."""


def failed_locations(debugger: Debugger, executor: str, *, shows_internals: bool) -> list[Location]:
    """Where the code could not be loaded, or where the next step failed. `executor` narrows them, if there is one."""
    selection = debugger.history.selection
    failures: list[Failure] = []
    if (error := debugger.workflow.load_error) is not None:
        failures = [error.failure]
    elif selection is not None:
        failures = selection.failures
    wanted = (each for each in failures if executor in ("", each.executor))
    found = (source_of_failure(each, selection, shows_internals=shows_internals) for each in wanted)
    return [Location(*each) for each in found if each is not None]


def handler_location(debugger: Debugger, executor: str, *, shows_internals: bool) -> Location | None:
    """The user's code of `executor`. Without one, that of a node that just ran, else of the workflow's first."""
    topology = debugger.topology
    if topology is None:
        return None
    checkpoint = debugger.history.checkpoint_data
    ran = [call.executor for call in checkpoint.record.calls] if checkpoint else []
    picked = topology.node(executor)
    nodes: Iterable[NodeInfo | None] = chain(map(topology.node, (*ran, topology.start)), topology.nodes[:_FIRST_NODES])
    if picked is not None and (picked.file or picked.made_at):
        nodes = [picked]
    for node in filter(None, nodes):
        if found := source_of(node, debugger.history.selection, shows_internals=shows_internals):
            return Location(*found)
    return None


def why_no_location(debugger: Debugger, executor: str) -> str:
    """Empty unless `executor` has code, all of which is a library's."""
    node = debugger.topology.node(executor) if debugger.topology else None
    if node is None or not node.file:
        return ""
    return f"{title_of(node)} has no code of yours. To see its library's, choose View, Framework internals."


def openable_steps(debugger: Debugger) -> list[OpenableStep]:
    """What failed comes first."""
    selection = debugger.history.selection
    if selection is None or selection.checkpoint_data is None:
        return []
    step = selection.checkpoint_data.step
    failed = dict.fromkeys(each.executor for each in selection.failures)
    steps = [OpenableStep(f"Step {step + 1}: {each or 'the run'}, which failed", each, before=True) for each in failed]
    ran = []
    for executor in dict.fromkeys(call.executor for call in selection.checkpoint_data.record.calls):
        node = selection.topology and selection.topology.node(executor)
        if not node or node.kind != "port":
            ran.append(OpenableStep(f"Step {step}: {executor}", executor))
    if len(ran) == 1:  # then the conditions of its edges are shown too
        return [*steps, ran[0]._replace(executor="")]
    if ran:
        ran.append(OpenableStep(f"Step {step}: all of them", ""))
    return [*steps, *ran]


def workflow_files(debugger: Debugger) -> dict[str, str]:
    """By path, each under a name that tells it from the others."""
    workflow = debugger.workflow
    paths = {each.subject for each in debugger.breakpoints.enabled if each.kind == "line"}
    if workflow.loaded is not None:
        paths.update(workflow.loaded.files)
    if debugger.topology is not None:
        files = (node.made_at[0] if node.made_at else node.file for node in debugger.topology.nodes)
        paths.update(filter(is_users_file, files))
    if (lines := debugger.lines.current) is not None:
        paths.update(frame.file for frame in lines.cursor.recording.frames)
    shown = sorted(path for path in paths if path.lower().endswith((".py", ".yaml", ".yml")))
    names = Counter(map(os.path.basename, shown))
    return {path: os.path.basename(path) if names[os.path.basename(path)] == 1 else path for path in shown}
