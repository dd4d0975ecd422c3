"""Fits a checkpoint to the code as it is now, with edits, before any of the workflow's objects is touched."""

from collections.abc import Mapping
from typing import Any

from stepscope.adapters.common.edits import FrameworkTypes
from stepscope.adapters.common.snapshot import FrameworkSnapshot, ObservedJoin, ObservedMessage, PendingRequest
from stepscope.adapters.common.workflow import FrameworkWorkflow
from stepscope.errors import ChangedCodeError, StepscopeError, ValueRefused
from stepscope.graph.topology import Topology, differences
from stepscope.history.document import CheckpointData, CheckpointDocument
from stepscope.history.records import Message, MessageRef
from stepscope.history.value_paths import ValuePath, find_value_path
from stepscope.runtime.adapter import MigratedCheckpoint
from stepscope.runtime.edits import edit
from stepscope.values.paths import parse_path
from stepscope.values.tree import clone, same

NOT_RESTORED = "not_restored"
"""The key of an executor's state that shows the attributes which its framework does not save."""


def is_of_same_framework(workflow: FrameworkWorkflow, document: CheckpointDocument) -> bool:
    return "resume" in document and document["resume"]["framework"] == workflow.framework.extra


def migrate(
    workflow: FrameworkWorkflow, checkpoint: CheckpointData, old: Topology, edits: Mapping[str, Any]
) -> MigratedCheckpoint:
    if not is_of_same_framework(workflow, checkpoint.document):
        raise StepscopeError(f"Checkpoint {checkpoint.id} was not made by {workflow.framework.name}.")
    workflow.learn_from(old)
    # A store that was only viewed knows too little of the graph to say what changed.
    changes = differences(old, workflow.topology_like(old)) if old.python else []
    document = clone(checkpoint.document)
    problems = [
        *_missing_nodes(workflow, checkpoint),
        *workflow.rebuild_estimates(document),
        *workflow.restore_problems(document),
        *_unreadable_values(workflow, document),
    ]
    if problems:
        raise ChangedCodeError(checkpoint.id, list(dict.fromkeys(problems)), changes)
    edited = [_edit(workflow, checkpoint, document, path, value) for path, value in edits.items()]
    workflow.finish_migration(checkpoint, document)
    return MigratedCheckpoint(document, changes, edited)


def _missing_nodes(workflow: FrameworkWorkflow, checkpoint: CheckpointData) -> list[str]:
    known = {node.path for node in workflow.topology.nodes}
    return [
        *(
            workflow.missing_node_problem(each.route.target)
            for each in checkpoint.in_flight
            if each.route.target and each.route.target not in known
        ),
        *(
            f"{asked['port']} has an open request, but is no longer in the graph"
            for asked in checkpoint.document["requests"].values()
            if asked["port"] not in known
        ),
    ]


def _running_graphs(document: CheckpointDocument) -> dict[str, str]:
    """The path of each graph that has not ended, by the owner of its shared state."""
    frames = document["resume"]["frames"]
    return {frame.get("owner", name): frame.get("path", name) for name, frame in frames.items()}


def _unreadable_values(workflow: FrameworkWorkflow, document: CheckpointDocument) -> list[str]:
    # A subgraph that has ended begins afresh, so its last state is only shown.
    running = _running_graphs(document)
    values = [
        (str(ValuePath(section, owner, (key,))), tree)
        for section in ("state", "shared")
        for owner, some in document[section].items()
        for key, tree in some.items()
        if key != NOT_RESTORED and (section == "state" or owner in running)
    ]
    problems = []
    for where, tree in (*values, ("a message or a request", document["resume"]["frames"])):
        try:
            workflow.codec.decode(tree)
        except ValueRefused as error:
            problems.append(f"in {where}, {error}")
    return problems


def _value_path_of(path: str, document: CheckpointDocument) -> ValuePath:
    steps = parse_path(path)
    try:
        return find_value_path(steps, document)
    except StepscopeError:
        if steps and steps[0] in document["shared"].get("", ()):
            raise StepscopeError(f"There is no executor {steps[0]}. Did you mean shared.{path.strip()}?") from None
        raise


def _edit(
    workflow: FrameworkWorkflow, checkpoint: CheckpointData, document: CheckpointDocument, path: str, value: Any
) -> str:
    where = _value_path_of(path, document)
    paths = _running_graphs(document)
    if where.section == "shared" and where.owner not in paths:
        raise StepscopeError(f"{path} cannot be edited here: {where.owner} has ended, and begins afresh each time.")
    if where.steps[:1] == (NOT_RESTORED,):
        raise StepscopeError(f"{path} cannot be edited, since {workflow.framework.name} does not restore it.")
    before = [Message(each.message.source, each.message.value, [each.route]) for each in checkpoint.in_flight]
    messages = [Message(each.source, each.value, each.routes) for each in before]
    label = edit(FrameworkTypes(workflow, paths), document, messages, path, value)
    for delivery, old, new in zip(checkpoint.in_flight, before, messages, strict=True):
        if not same(old.value, new.value):
            old.joined = delivery.message.joined
            workflow.change_message(document, old, new.value)
    return label


def set_snapshot(snapshot: FrameworkSnapshot, document: CheckpointDocument) -> None:
    """Fill a snapshot from a document, except for the messages in flight, which only the framework can tell."""
    resume = document["resume"]
    snapshot.state = document["state"]
    snapshot.shared = document["shared"]
    snapshot.frames = resume["frames"]
    snapshot.about = {key: item for key, item in resume.items() if key not in ("idle", "requests", "frames")}
    snapshot.is_idle = resume["idle"]
    snapshot.warnings = list(dict.fromkeys([*document["warnings"], *snapshot.warnings]))
    for slot, asked in document["requests"].items():
        about = resume["requests"][slot]
        snapshot.pending_requests[about["id"]] = PendingRequest(asked["port"], asked["data"], about["schema"])
    for name, join in document["joins"].items():
        held = {
            source: [ObservedMessage(source, each["value"], [], ref=MessageRef(*each["from"])) for each in parts]
            for source, parts in join["held"].items()
        }
        snapshot.joins[name] = ObservedJoin(join["target"], join["sources"], held)


def link_observed_messages(snapshot: FrameworkSnapshot, checkpoint: CheckpointData) -> None:
    """Tell each message that the framework holds again where history has it."""
    unlinked = list(checkpoint.in_flight)
    sent = list(enumerate(checkpoint.record.messages))[checkpoint.record.early :]
    for message in (each for some in snapshot.observed_messages.values() for each in some):
        targets = [route.target for route in message.routes]
        on_its_way = [
            each for each in unlinked if each.message.source == message.source and each.route.target in targets
        ]
        if on_its_way:
            found = next((each for each in on_its_way if same(each.message.value, message.value)), on_its_way[0])
            message.ref = found.ref
            unlinked = [each for each in unlinked if not (each.ref == found.ref and each in on_its_way)]
        elif numbers := [number for number, each in sent if each.source == message.source]:
            equal = [number for number in numbers if same(checkpoint.record.messages[number].value, message.value)]
            message.ref = MessageRef(checkpoint.id, (equal or numbers)[0])
