"""A loaded workflow of another framework, and helpers that describe its nodes."""

import asyncio
import contextlib
import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from msgspec.structs import replace

from stepscope.adapters.common.objects import ObjectCodec
from stepscope.adapters.common.replay_support import ReplaySupport
from stepscope.adapters.common.server import ServerSettings
from stepscope.adapters.framework import Framework
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.graph import code
from stepscope.graph.code_owners import is_users_file
from stepscope.graph.helpers import helpers_of
from stepscope.graph.topology import NodeInfo, Topology
from stepscope.history.document import CheckpointData, CheckpointDocument
from stepscope.history.records import Message
from stepscope.runtime.adapter import MigratedCheckpoint
from stepscope.runtime.calls.making_lines import place_of_making
from stepscope.runtime.failures import failure_of, located
from stepscope.runtime.options import Options
from stepscope.values.conversion import DeclaredType
from stepscope.values.paths import Steps
from stepscope.values.schemas import Schema
from stepscope.values.tree import Tree, storable_text

BLANK_MESSAGE = "The first message is blank."


class FrameworkWorkflow(ABC):
    """A loaded workflow of another framework: its topology, its types, and how its checkpoints are edited."""

    framework: ClassVar[Framework]
    codec: ObjectCodec
    topology: Topology
    accepts: Mapping[str, Any] = {}
    """The type that each node takes, where that is declared."""
    resources: contextlib.AsyncExitStack | None = None
    """What its factory opened."""
    script_loop: asyncio.AbstractEventLoop | None = None
    """The event loop that a script ran it on."""
    server: ServerSettings | None = None
    """None outside a project."""

    @abstractmethod
    def input_of(self, given: Any) -> Any:
        """Convert a person's input, which may be MISSING. Raises ValueRefused."""

    @abstractmethod
    def change_message(self, document: CheckpointDocument, message: Message, new: Tree) -> None:
        """Give a message in flight another value in the document's frames."""

    @abstractmethod
    def drop_due_work(self, document: CheckpointDocument) -> None:
        """Take all that a next turn leaves behind out of the document."""

    @abstractmethod
    def replay_support(self) -> ReplaySupport: ...

    async def close(self) -> None:
        """Close what its factory opened. A second call does nothing."""
        if self.resources is None:
            return
        try:
            await self.resources.aclose()
        except Exception as error:
            cause = located(failure_of("", error))
            raise StepscopeError(f"The factory of {self.topology.name} failed while closing: {cause}") from error

    def next_input_of(self, given: Any, document: CheckpointDocument) -> Any:
        """As `input_of`, for a turn that begins with the state that `document` has."""
        return self.input_of(given)

    def convert(self, annotation: Any, given: Any) -> Any:
        """A person's value as a type, which may hold the framework's chat messages. Raises ValueRefused."""
        return DeclaredType(annotation, by_name=True).convert(given)

    def convert_to_first(self, annotations: list[Any], given: Any) -> Any:
        """As the first of the types that takes it. The refusal is that of the last."""
        for annotation in annotations[:-1]:
            with contextlib.suppress(ValueRefused):
                return self.convert(annotation, given)
        return self.convert(annotations[-1], given)

    def shared_types(self, path: str) -> Mapping[str, Any]:
        """The type of each key that the graph at `path` declares for its shared state."""
        return {}

    def convert_shared(self, path: str, steps: Steps, annotations: list[Any], given: Any) -> Any:
        """As `convert_to_first`, for a part of the shared state of the graph at `path`."""
        return self.convert_to_first(annotations, given)

    def finish_migration(self, checkpoint: CheckpointData, document: CheckpointDocument) -> None:  # noqa: B027
        """See the checkpoint's document once all edits are in it. Raises ValueRefused if they do not fit together."""

    async def act_on_edits(  # noqa: B027
        self, checkpoint: CheckpointData, migrated: MigratedCheckpoint, arguments: dict[str, Any]
    ) -> None:
        """Bring up to date what the framework had already derived from the values that were edited.

        `arguments` are those of `run_arguments`. It may run the user's code. Raises ValueRefused.
        """

    def option_schemas(self) -> dict[str, Schema]:
        """The form of each option that its runs take, by name."""
        return {}

    def run_arguments(self, options: Options) -> dict[str, Any]:
        """The keywords of the framework's own method for running, from a person's options. Raises ValueRefused."""
        if options:
            raise ValueRefused(f"{self.topology.name} takes no {' or '.join(options)}.")
        return {}

    def warnings(self) -> list[str]:
        """What the user should know about every run of it."""
        return []

    def learn_from(self, old: Topology) -> None:  # noqa: B027
        """Take over what earlier runs found out about the graph."""

    def topology_like(self, old: Topology) -> Topology:
        """Its topology, without what runs have found out about the graph since `old` was stored."""
        return self.topology

    def configure_as_a_server(self, settings: ServerSettings | None = None) -> None:
        """Give it what the framework's server would, since that is where it is meant to run."""
        self.server = settings or ServerSettings()

    def missing_node_problem(self, path: str) -> str:
        return f"{path} runs next, but is no longer in the graph; {self.framework.name} would skip it without a word"

    def rebuild_estimates(self, document: CheckpointDocument) -> list[str]:
        """Make exact the values that viewing the framework's own store could only estimate. Returns the problems."""
        return []

    def restore_problems(self, document: CheckpointDocument) -> list[str]:
        """Why the framework cannot go on from a checkpoint, besides the nodes that are gone."""
        return []


def describe_node(
    path: str, type: str, accepts: str, sends: str, handlers: Mapping[str, Any], others: Mapping[str, Any], doc: Any
) -> NodeInfo:
    """`handlers` and `others` are the node's functions, by name."""
    bodies = {name: body for name, each in handlers.items() if (body := code.code_of(each))}
    file = next((body.co_filename for body in bodies.values()), "")
    members = {name: getattr(each, "__func__", each) for name, each in {**others, **handlers}.items()}
    summary = ""
    if isinstance(doc, str):
        summary = storable_text(inspect.cleandoc(doc).partition("\n\n")[0])
    return NodeInfo(
        path,
        "executor",
        type,
        accepts,
        sends,
        doc=summary,
        file=storable_text(os.path.abspath(file)) if file else "",
        lines={name: body.co_firstlineno for name, body in bodies.items() if body.co_filename == file},
        code={name: fingerprint for name, item in members.items() if (fingerprint := code.fingerprint(item))},
        helpers=helpers_of(members.values()),
    )


def with_maker(node: NodeInfo, *objects: Any) -> NodeInfo:
    """A node that has no code of the user's gets the line that made the first of `objects` for which that is known."""
    if node.file and is_users_file(node.file):
        return node
    return replace(node, made_at=place_of_making(*objects))


def segment(name: str) -> str:
    """A node's name as part of a path."""
    return storable_text(name).replace("/", "|")
