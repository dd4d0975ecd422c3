"""Fits a checkpoint to the code as it is now, with edits, before any of the workflow's objects is touched."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

from stepscope.adapters.common.snapshot import Join, Parcel, Question, Scene
from stepscope.adapters.common.workflow import Subject
from stepscope.errors import ChangedCodeError, StepscopeError, ValueRefused
from stepscope.graph.program import Program
from stepscope.graph.topology import Topology, differences
from stepscope.history.document import CheckpointData, CheckpointDocument, values_in
from stepscope.history.records import Message, MessageRef
from stepscope.history.value_paths import ValuePath, find_value_path
from stepscope.runtime.edits import edit
from stepscope.values.display import counted
from stepscope.values.paths import parse_path
from stepscope.values.tree import clone, same

NOT_RESTORED = "not_restored"
"""The key of an executor's state that shows the attributes which its framework does not save."""


class Adopted(NamedTuple):
    document: CheckpointDocument
    changes: list[str]
    edits: list[str]


def adopt(subject: Subject, checkpoint: CheckpointData, old: Topology, edits: Mapping[str, Any]) -> Adopted:
    if checkpoint.document.get("resume", {}).get("framework") != subject.framework.extra:
        raise StepscopeError(f"Checkpoint {checkpoint.id} was not made by a {subject.framework.name} workflow.")
    subject.learn_from(old)
    # A store that was only viewed knows too little of the graph to say what changed.
    changes = differences(old, subject.topology) if old.python else []
    document = clone(checkpoint.document)
    if problems := [*_missing(subject, checkpoint), *subject.obstacles(document), *_unreadable(subject, document)]:
        raise ChangedCodeError(checkpoint.id, list(dict.fromkeys(problems)), changes)
    return Adopted(document, changes, [_edit(subject, checkpoint, document, *each) for each in edits.items()])


def _missing(subject: Subject, checkpoint: CheckpointData) -> list[str]:
    known = {node.path for node in subject.topology.nodes}
    return [
        *(
            subject.why_not_without(each.route.target)
            for each in checkpoint.in_flight
            if each.route.target and each.route.target not in known
        ),
        *(
            f"{asked['port']} has an open request, but is no longer in the graph"
            for asked in checkpoint.document["requests"].values()
            if asked["port"] not in known
        ),
    ]


def _unreadable(subject: Subject, document: CheckpointDocument) -> list[str]:
    values = [
        (f"{owner}.{key}" if section == "state" else f"shared.{key}", tree)
        for section in ("state", "shared")
        for owner, some in document[section].items()
        for key, tree in some.items()
        if key != NOT_RESTORED
    ]
    problems = []
    for place, tree in (*values, ("a message or a request", document["resume"]["frames"])):
        try:
            subject.codec.decode(tree)
        except ValueRefused as error:
            problems.append(f"in {place}, {error}")
    return problems


def _place_of(path: str, document: CheckpointDocument) -> ValuePath:
    steps = parse_path(path)
    try:
        return find_value_path(steps, document)
    except StepscopeError:
        if steps and steps[0] in document["shared"].get("", ()):
            raise StepscopeError(f"There is no executor {steps[0]}. Did you mean shared.{path.strip()}?") from None
        raise


def _edit(subject: Subject, checkpoint: CheckpointData, document: CheckpointDocument, path: str, value: Any) -> str:
    place = _place_of(path, document)
    frames = document["resume"]["frames"]
    if place.section == "shared" and all(frame.get("owner", name) != place.owner for name, frame in frames.items()):
        raise StepscopeError(f"{path} cannot be edited here: {place.owner} has ended, and begins afresh each time.")
    if place.steps[:1] == (NOT_RESTORED,):
        raise StepscopeError(f"{path} cannot be edited, since {subject.framework.name} does not restore it.")
    if place.section in ("state", "shared") and len(place.steps) == 1:
        values = values_in(document, place.section)[place.owner]
        key = place.steps[0]
        if key in values and (chat := subject.as_conversation(subject.codec.decode(values[key]), value)) is not None:
            values_in(document, place.section)[place.owner] = values | {key: subject.codec.encode(chat, path)}
            return f"{path.strip()} was rewritten, with {counted(len(chat), 'message')}"
    before = [Message(each.message.source, each.message.value, [each.route]) for each in checkpoint.in_flight]
    messages = [Message(each.source, each.value, each.routes) for each in before]
    types = SimpleNamespace(codec=subject.codec, accepts=subject.accepts, executors={})
    label = edit(cast(Program, types), document, messages, path, value)
    for delivery, old, new in zip(checkpoint.in_flight, before, messages, strict=True):
        if not same(old.value, new.value):
            old.joined = delivery.message.joined
            subject.change_message(document, old, new.value)
    return label


def set_scene(scene: Scene, document: CheckpointDocument) -> None:
    """All but the messages in flight, which only the framework can tell."""
    resume = document["resume"]
    scene.state = document["state"]
    scene.shared = document["shared"]
    scene.frames = resume["frames"]
    scene.about = {key: item for key, item in resume.items() if key not in ("idle", "requests", "frames")}
    scene.is_idle = resume["idle"]
    scene.warnings = list(dict.fromkeys([*document["warnings"], *scene.warnings]))
    for slot, asked in document["requests"].items():
        about = resume["requests"][slot]
        scene.questions[about["id"]] = Question(asked["port"], asked["data"], about["schema"])
    for name, join in document["joins"].items():
        held = {
            source: [Parcel(source, each["value"], [], ref=MessageRef(*each["from"])) for each in parts]
            for source, parts in join["held"].items()
        }
        scene.joins[name] = Join(join["target"], join["sources"], held)


def link_parcels(scene: Scene, checkpoint: CheckpointData) -> None:
    """Tell each message that the framework holds again where history has it."""
    free = list(enumerate(checkpoint.record.messages))[checkpoint.record.early :]
    for parcel in (parcel for some in scene.parcels.values() for parcel in some):
        fitting = [each for each in free if each[1].source == parcel.source]
        found = next((each for each in fitting if same(each[1].value, parcel.value)), fitting[0] if fitting else None)
        if found is not None:
            parcel.ref = MessageRef(checkpoint.id, found[0])
            if len(fitting) > 1:
                free.remove(found)
