"""Which code matters at the selected checkpoint, which steps can be opened there, and the workflow's files."""

import os
from collections import Counter
from typing import NamedTuple

from stepscope.debug.debugger import Debugger
from stepscope.history.records import Failure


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


def failed_locations(debugger: Debugger, executor: str) -> list[Location]:
    """Where the code could not be loaded, or where the next step failed. `executor` narrows them, if there is one."""
    failures: list[Failure] = []
    if (error := debugger.workflow.load_error) is not None:
        failures = [error.failure]
    elif (selection := debugger.history.selection) is not None:
        failures = selection.failures
    return [Location(each.file, each.line) for each in failures if each.file and executor in ("", each.executor)]


def handler_location(debugger: Debugger, executor: str) -> Location | None:
    """The handler of `executor`, else one that just ran, else the workflow's first."""
    topology = debugger.topology
    if topology is None:
        return None
    checkpoint = debugger.history.checkpoint_data
    calls = checkpoint.record.calls if checkpoint else []
    ran = {call.executor: call.handler for call in calls}
    for path in (executor, *ran, topology.start):
        node = topology.node(path)
        if node is not None and node.file:
            return Location(node.file, node.lines.get(ran.get(path, ""), min(node.lines.values(), default=1)))
    return None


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
        paths.update(node.file for node in debugger.topology.nodes)
    if (lines := debugger.lines.current) is not None:
        paths.update(frame.file for frame in lines.cursor.recording.frames)
    shown = sorted(path for path in paths if path.lower().endswith((".py", ".yaml", ".yml")))
    names = Counter(map(os.path.basename, shown))
    return {path: os.path.basename(path) if names[os.path.basename(path)] == 1 else path for path in shown}
