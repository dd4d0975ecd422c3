"""Makes a graph act on an edit of its state, as it does after `update_state`.

A step ends by calling routers, which choose the next nodes and may copy parts of the state into Sends. So after an
edit they are called again. Unlike `update_state`, this keeps a Command's `goto` and all tasks that are not affected.
"""

from typing import Any

from stepscope.adapters.common.objects import ObjectCodec
from stepscope.adapters.common.snapshot import ObservedMessage
from stepscope.adapters.common.workflow import segment
from stepscope.adapters.langgraph.channels import SENDS, WAKE, task_entry
from stepscope.adapters.langgraph.next_tasks import TriggerChannels
from stepscope.adapters.langgraph.progress import PAUSE, begin_again, frames_within, withdraw_requests
from stepscope.adapters.langgraph.routers import Destinations, route
from stepscope.adapters.langgraph.tool_calls import edited_tool_calls, with_tool_calls
from stepscope.errors import ValueRefused
from stepscope.graph.topology import child_of
from stepscope.history.document import CheckpointData
from stepscope.history.records import Message
from stepscope.runtime.adapter import MigratedCheckpoint
from stepscope.runtime.failures import failure_of, located
from stepscope.values.changes import diff
from stepscope.values.parts import parts_of
from stepscope.values.tree import MISSING, PAYLOAD, Tree, same


class EditedGraph:
    """One invocation of a graph, whose state `migrated` has changed.

    `graph` is None if it is not known yet, because a node makes or chooses it when it runs.
    """

    def __init__(
        self, graph: Any, namespace: str, checkpoint: CheckpointData, migrated: MigratedCheckpoint, codec: ObjectCodec
    ) -> None:
        self._graph = graph
        self._builder: Any = getattr(graph, "builder", None)
        self._namespace = namespace
        self._checkpoint = checkpoint
        self._migrated = migrated
        self._document = migrated.document
        self._codec = codec
        self._frame = self._document["resume"]["frames"][namespace]
        self._before = checkpoint.document["shared"][self._frame["owner"]]
        self._state = self._document["shared"][self._frame["owner"]]
        self._channels = TriggerChannels(graph, namespace, self._frame, self._state, codec)
        self._routed: dict[str, Destinations] = {}
        """By the path of each node whose routers were called again, where they lead now."""
        self._withdrawn: set[tuple[str, str]] = set()
        """The paths of each source and target between which no message goes any more."""

    async def act(self, config: Any) -> None:
        """Raises ValueRefused."""
        had_ended = not self._frame["tasks"]
        if self._builder is not None:
            await self._reroute(config)
            self._warn_of_copies()
        elif calls := edited_tool_calls(self._before, self._state):
            self._replace_tool_calls(calls)
        elif self._graph is None:
            self._warn(
                f"The edit does not change what {self._frame['path']} runs next, nor the arguments of its Sends, "
                "since its graph is only known while that node runs."
            )
        self._restart_subgraphs_with_copies()
        if self._builder is not None and not self._namespace:
            self._set_output(had_ended)

    def _at(self, node: str) -> str:
        return child_of(self._frame["path"], segment(node))

    def _warn(self, text: str) -> None:
        self._document["warnings"] = [*self._document["warnings"], text]

    # What the last step sent

    def _messages(self) -> list[Message]:
        """Those that history has of this graph's last step. It cannot tell two invocations of a graph apart."""
        frames = self._checkpoint.document["resume"]["frames"].values()
        if sum(frame["path"] == self._frame["path"] for frame in frames) > 1:
            return []
        record = self._checkpoint.record
        return record.messages[record.early :]

    def _last_nodes(self) -> list[str]:
        sources = {message.source for message in self._messages()} | set(self._frame.get("ran", ()))
        for task in self._frame["tasks"]:
            sources.add(task["source"])
        return sorted(node for node in self._graph.nodes if self._at(node) in sources)

    def _woken_by(self, node: str) -> set[str]:
        """The nodes that it has triggered, deferred ones included."""
        source = self._at(node)
        targets = {self._at(task["node"]) for task in self._frame["tasks"] if _is_woken_by(task, source)}
        for message in self._messages():
            if message.source == source:
                targets |= {route.target for route in message.routes if route.status != "dropped"}
        targets -= {target for origin, target in self._withdrawn if origin == source}
        channels = self._frame["channels"]
        return {each for each in self._graph.nodes if self._at(each) in targets and WAKE + each in channels}

    def _declared_after(self, node: str) -> set[str]:
        return {target for source, target in self._builder.edges if source == node}

    def _sends(self) -> list[tuple[str, Tree]]:
        """Each with the path of its sender."""
        sources = {task["send"]: task["source"] for task in self._frame["tasks"]}
        return [(sources.get(index, ""), send) for index, send in enumerate(self._frame["channels"].get(SENDS, ()))]

    # Routing again

    async def _reroute(self, config: Any) -> None:
        nodes = self._last_nodes()
        self._frame["ran"] = list(map(self._at, nodes))  # for the next edit, which history tells less
        sends = self._sends()
        is_changed = False
        for node in (each for each in nodes if self._builder.branches.get(each)):
            own_sends = [send for source, send in sends if source == self._at(node)]
            pending = Destinations(self._woken_by(node) - self._declared_after(node), own_sends)
            if (change := await self._change_of(node, pending, config)) is None:
                continue
            old, new = change
            is_changed = True
            self._wake_instead(node, old.nodes - new.nodes, new.nodes - old.nodes, nodes)
            sends = _replaced(sends, self._at(node), old.sends, new.sends)
        if is_changed:
            self._refuse_edited_sends()
            self._channels.set_sends([send for _, send in sends])
            self._replace_tasks(sends)

    async def _change_of(
        self, node: str, pending: Destinations, config: Any
    ) -> tuple[Destinations, Destinations] | None:
        """Where the node's routers led before the edit and where they lead now, if that differs."""
        new = await self._try_routers(node, self._state, config)
        if isinstance(new, Destinations) and new.is_same_as(pending):
            self._routed[self._at(node)] = new
            return None
        # A goto, a parallel node or an earlier edit may be why they differ, rather than this edit.
        old = await self._try_routers(node, self._before, config)
        if isinstance(new, str) and isinstance(old, str):
            self._warn(f"The edit does not change what runs after {node}, whose router cannot be called again: {new}")
            return None
        if isinstance(new, str):
            raise ValueRefused(f"The router after {node} fails on the edited state: {new}")
        self._routed[self._at(node)] = new
        if isinstance(old, str):
            return pending, new
        if old.is_same_as(new):
            return None
        declared = self._declared_after(node)
        is_pending = old.nodes <= pending.nodes | declared and all(send in pending.sends for send in old.sends)
        return (old if is_pending else pending), new

    async def _try_routers(self, node: str, state: dict[str, Tree], config: Any) -> Destinations | str:
        """Their result, or what they raised."""
        try:
            return await route(self._graph, node, state, self._codec, config)
        except Exception as error:
            return located(failure_of("", error))

    def _wake_instead(self, node: str, dropped: set[str], added: set[str], last_nodes: list[str]) -> None:
        for target in dropped - self._declared_after(node):
            if self._builder.nodes[target].defer:  # LangGraph never takes back the trigger of such a node
                continue
            self._withdrawn.add((self._at(node), self._at(target)))
            if not any(self._wakes(other, target) for other in last_nodes if other != node):
                self._channels.do_not_wake(target)
        for target in sorted(added):
            self._channels.wake(target)

    def _wakes(self, node: str, target: str) -> bool:
        routed = self._routed.get(self._at(node))
        return target in self._woken_by(node) or (routed is not None and target in routed.nodes)

    def _refuse_edited_sends(self) -> None:
        stored = self._checkpoint.document["resume"]["frames"][self._namespace]["channels"].get(SENDS)
        if not same(stored, self._frame["channels"].get(SENDS)):
            raise ValueRefused(
                "The edit of state makes a router send other messages, which would undo the edit of a message. "
                "Edit the state first, and then the message in the checkpoint that this gives."
            )

    def _replace_tasks(self, sends: list[tuple[str, Tree]]) -> None:
        frame = self._frame
        old = {task["id"]: task for task in frame["tasks"]}
        frame["tasks"] = [self._entry_for(task, old.get(task.id), sends) for task in self._channels.due_tasks()]
        unaffected = {
            task["id"]
            for task in frame["tasks"]
            if task["id"] in old and (task["send"] is None or same(task["value"], old[task["id"]]["value"]))
        }
        names = list(dict.fromkeys(self._at(task["node"]) for task in frame["tasks"]))
        if "pause" in frame and (not names or frame["pause"][0] not in (*names, *frame["ran"])):
            del frame["pause"]
            withdraw_requests(self._document, [PAUSE + frame["checkpoint"]["id"]])
        begin_again(self._document, frame, old.keys() - unaffected)
        has_new_task = any(task["id"] not in unaffected for task in frame["tasks"])
        self._update_idle(has_new_task)
        if not names:
            self._migrated.edits.append("so the graph ends here")
        elif has_new_task or len(unaffected) < len(old):
            self._migrated.edits.append(f"so the next step is now {', '.join(names)}")

    def _update_idle(self, has_new_task: bool) -> None:
        resume = self._document["resume"]
        if "pause" in self._frame:
            return
        if not self._namespace and not self._frame["tasks"]:
            resume["idle"] = True
        elif has_new_task or not resume["requests"]:
            resume["idle"] = False

    def _entry_for(self, task: Any, old: Tree, sends: list[tuple[str, Tree]]) -> Tree:
        if isinstance(index := task.path[1], int):
            source, send = sends[index]
            return task_entry(task.id, task.name, ObservedMessage(source, send[PAYLOAD]["arg"], []), index)
        target = self._at(task.name)
        if old is not None:
            senders = [[old["source"], old["value"]], *old.get("others", ())]
            if kept := [each for each in senders if (each[0], target) not in self._withdrawn]:
                return old | {"source": kept[0][0], "value": kept[0][1], "others": kept[1:]}
        source = next((path for path, routed in self._routed.items() if task.name in routed.nodes), "")
        update: Tree = next((message.value for message in self._messages() if message.source == source), {})
        return task_entry(task.id, task.name, ObservedMessage(source, update, []), None)

    # Other copies of what was edited

    def _old_values(self) -> list[Tree]:
        """The smallest parts of the state that the edit replaced."""
        values = []
        for change in diff(self._before, self._state, ()):
            tree: Any = self._before
            for key in change.path:
                tree = tree.get(key, MISSING) if type(tree) is dict else tree[key]
            values.append(tree)
        return [tree for tree in values if tree is not MISSING]

    def _replace_tool_calls(self, calls: dict[str, Tree]) -> None:
        for task in self._frame["tasks"]:
            value = with_tool_calls(task["value"], calls)
            if task["send"] is not None and not same(value, task["value"]):
                task["value"] = value
                self._frame["channels"][SENDS][task["send"]][PAYLOAD]["arg"] = value
                begin_again(self._document, self._frame, [task["id"]])
                self._update_idle(has_new_task=True)

    def _warn_of_copies(self) -> None:
        old_values = self._old_values()
        stale = [
            self._at(task["node"])
            for task in self._frame["tasks"]
            if task["send"] is not None and task["source"] not in self._routed and _holds(task["value"], old_values)
        ]
        for node in dict.fromkeys(stale):
            self._warn(
                f"{node} gets the argument of a Send that was made before the edit, and that has the old value. "
                "Edit that message too."
            )

    def _restart_subgraphs_with_copies(self) -> None:
        """A subgraph has its own copy of the state. It would not see the edit, and might write the old value back."""
        keys = [key for key, tree in self._state.items() if not same(tree, self._before.get(key, MISSING))]
        old_values = [self._before[key] for key in keys if key in self._before]
        for task in self._frame["tasks"]:
            owners = [frame["owner"] for frame in frames_within(self._document, task["id"]).values()]
            states = [self._document["shared"][owner] for owner in owners]
            is_edited = not same(states, [self._checkpoint.document["shared"][owner] for owner in owners])
            has_copy = any(key in keys or tree in old_values for state in states for key, tree in state.items())
            if task["send"] is None and has_copy and not is_edited:
                begin_again(self._document, self._frame, [task["id"]])
                self._update_idle(has_new_task=True)
                self._migrated.edits.append(f"so {self._at(task['node'])} begins again")

    def _set_output(self, had_ended: bool) -> None:
        outputs = self._document["outputs"]
        if had_ended:
            del outputs[-1:]
        if self._frame["tasks"]:
            return
        keys = self._graph.output_channels
        if isinstance(keys, str):
            outputs.append(self._state.get(keys))
        else:
            outputs.append({key: self._state[key] for key in keys if key in self._state})


def _is_woken_by(task: Tree, source: str) -> bool:
    return task["send"] is None and source in (task["source"], *(each[0] for each in task.get("others", ())))


def _replaced(sends: list[tuple[str, Tree]], source: str, old: list[Tree], new: list[Tree]) -> list[tuple[str, Tree]]:
    """The new ones take the place of the first old one, since results are reduced in the order of the Sends."""
    places = [index for index, (sender, send) in enumerate(sends) if sender == source and send in old]
    kept = [each for index, each in enumerate(sends) if index not in places]
    at = places[0] if places else len(kept)
    return [*kept[:at], *((source, send) for send in new), *kept[at:]]


def _holds(tree: Tree, values: list[Tree]) -> bool:
    return any(same(tree, value) for value in values) or any(_holds(part.tree, values) for part in parts_of(tree))
