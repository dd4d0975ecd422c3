"""Tells whether a history is an agent's, so that the window shows only the panes that have something to say."""

import contextlib

from stepscope.debug.agents.plans import is_plan
from stepscope.debug.conversation.chat_input import takes_chat
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import Segment
from stepscope.debug.queries.chats import is_conversation
from stepscope.debug.queries.find_by_shape import find_matches
from stepscope.debug.queries.long_term_store import has_store_to_show
from stepscope.errors import StoreError
from stepscope.graph.node_roles import role_of
from stepscope.graph.topology import Topology
from stepscope.history.effects import calls_in, original_path, series_id, series_of

_SHAPES = {"chat": is_conversation, "plan": is_plan}
_CALLS = {"recall": "memory", "remember": "memory"}


def is_chat_workflow(topology: Topology | None) -> bool:
    """Whether one can talk to it, as far as can be told before it has run."""
    if topology is None or not any(role_of(node) in ("agent", "model") for node in topology.nodes):
        return False
    return takes_chat(topology.input_schema)


class AgentFeatures:
    """The agent features that a history has: `chat`, `plan` and `memory`.

    Only the checkpoints that were selected are examined, so `found` grows as the user moves through history.
    """

    def __init__(self) -> None:
        self.found: set[str] = set()
        self._root = ""
        self._checkpoint = ""
        self._counted: dict[Segment, int] = {}

    def update(self, selection: Selection | None) -> None:
        root = selection.tree.root if selection else ""
        if root != self._root:
            self._root = root
            self._checkpoint = ""
            self.found = set()
            self._counted = {}
        if (
            selection is None
            or selection.checkpoint_data is None
            or selection.topology is None
            or selection.checkpoint == self._checkpoint
        ):
            return
        self._checkpoint = selection.checkpoint
        document = selection.checkpoint_data.document
        missing = {name: fits for name, fits in _SHAPES.items() if name not in self.found}
        if missing:
            for match in find_matches(
                selection.checkpoint_data, lambda tree: any(fits(tree) for fits in missing.values())
            ):
                self.found.update(name for name, fits in missing.items() if fits(match.tree))
        if has_store_to_show(selection.checkpoint_data):
            self.found.add("memory")
        with contextlib.suppress(StoreError):  # a notice says so while the store cannot be read
            if selection.catalog.has_calls(root) and selection.catalog.calls(root).model_calls:
                self.found.add("chat")
        made = document["made"]
        counted = self._counted.get(selection.segment, 0)
        self._counted[selection.segment] = max(counted, len(made))
        if series := set(map(series_of, calls_in(made[counted:]))):
            paths = [original_path(document, node.path) for node in selection.topology.nodes]
            for name, feature in _CALLS.items():
                if feature not in self.found and any(series_id(path, name) in series for path in paths):
                    self.found.add(feature)
