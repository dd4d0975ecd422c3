"""Where a workflow's messages will go.

The framework only decides that in the next step, but a checkpoint must show it. So conditions are called here,
and the framework is later given the same results: each still runs once.
"""

import contextlib
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from agent_framework import (
    AgentExecutor,
    AgentExecutorResponse,
    FanInEdgeGroup,
    SubWorkflowResponseMessage,
    WorkflowExecutor,
)

from stepscope.adapters.agent_framework import declarative, internals
from stepscope.adapters.common.snapshot import ObservedJoin, ObservedMessage
from stepscope.adapters.common.workflow import segment
from stepscope.graph import code
from stepscope.graph.edges import UNCONDITIONAL
from stepscope.graph.topology import child_of
from stepscope.history.records import Route


class ConditionResults:
    """The results and exceptions of conditions, for messages that the framework has yet to deliver."""

    def __init__(self) -> None:
        self._results: dict[tuple[int, int], list[tuple[Any, Any]]] = {}
        self.recording: Callable[[ObservedMessage], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
        """Records the calls that a condition makes for a message."""

    async def evaluate(self, owner: Any, data: Any, message: ObservedMessage, decide: Callable[[], Any]) -> Any:
        """Call the condition of `owner`, an edge or a group of edges. Keeps and returns its result or exception."""
        try:
            with self.recording(message):
                decision = decide()
                if inspect.isawaitable(decision):
                    decision = await decision
        except Exception as error:
            decision = error
        self._results.setdefault((id(owner), id(data)), []).append((data, decision))
        return decision

    def has(self, owner: Any, data: Any) -> bool:
        return bool(self._results.get((id(owner), id(data))))

    def recall(self, owner: Any, data: Any, decide: Callable[[], Any]) -> Any:
        """Use up the result that `evaluate` kept. If there is none, call the condition."""
        results = self._results.get((id(owner), id(data)))
        if not results:
            return decide()
        decision = results.pop(0)[1]
        if isinstance(decision, Exception):
            raise decision
        return decision

    def clear(self) -> None:
        self._results.clear()


class EdgeRouter:
    """The router of one step's messages, in the workflow at `path`."""

    def __init__(
        self,
        handle: internals.WorkflowHandle,
        path: str,
        condition_results: ConditionResults,
        observe: Callable[[Any], ObservedMessage],
    ) -> None:
        self._handle = handle
        self._path = path
        self._condition_results = condition_results
        self._observe = observe
        self._executors = handle.workflow.executors
        self._edges = handle.edges()
        self._held = {key: {source: list(some) for source, some in held.items()} for key, _, held in self._edges}
        self.joined: list[ObservedMessage] = []

    def _at(self, id: str) -> str:
        return child_of(self._path, segment(id))

    def is_routine_ending(self, message: Any) -> bool:
        """An agent or a declared action always sends something on. If it ends the graph, nothing is lost by that."""
        if any(message.source_id in group.source_executor_ids for _, group, _ in self._edges):
            return False
        sender = self._executors.get(message.source_id)
        is_agents = isinstance(sender, AgentExecutor) and isinstance(message.data, AgentExecutorResponse)
        return is_agents or bool(declarative.action_of(sender))

    async def routes_of(self, message: Any) -> list[Route]:
        routes: list[Route] = []
        for key, group, _ in self._edges:
            targets = [id for id in group.target_executor_ids if message.target_id in (None, id)]
            if message.source_id not in group.source_executor_ids or not targets:
                continue
            if isinstance(group, FanInEdgeGroup):
                routes.append(self._hold(key, group, message))
            else:
                routes += await self._routes_along(group, targets, message)
        if message.target_id:
            why = f"no edge leads to {message.target_id}"
        else:
            why = "it has no outgoing edge"
        return routes or [Route("", "dropped", f"{self._at(message.source_id)} sent it, but {why}")]

    def _rejection(self, id: str, message: Any) -> Route | None:
        if self._executors[id].can_handle(message):
            return None
        return Route(self._at(id), "dropped", f"{self._at(id)} has no handler for this {type(message.data).__name__}")

    async def _evaluate(self, owner: Any, message: Any, decide: Callable[[], Any]) -> Any:
        return await self._condition_results.evaluate(owner, message.data, self._observe(message), decide)

    async def _routes_along(self, group: Any, targets: list[str], message: Any) -> list[Route]:
        select = getattr(group, "selection_func", None)
        all_targets = group.target_executor_ids
        chosen: Any = all_targets
        if select is not None and not all(self._rejection(id, message) for id in all_targets):
            chosen = await self._evaluate(group, message, partial(select, message.data, all_targets))
        routes = []
        for edge in (edge for edge in group.edges if edge.target_id in targets):
            id = edge.target_id
            condition = internals.condition_of(edge)
            decision: bool | Exception = True
            reason = UNCONDITIONAL
            if rejection := self._rejection(id, message):
                routes.append(rejection)
                continue
            if select is not None:
                decision = chosen if isinstance(chosen, Exception) else id in chosen
                selector = "the switch" if hasattr(group, "cases") else code.describe(select)
                reason = f"{selector} {'chose' if decision else 'did not choose'} it"
            elif condition is not None:
                decision = await self._evaluate(edge, message, partial(condition, message.data))
                if branch := declarative.label_of(self._executors[edge.source_id], condition):
                    reason = f"the branch for {branch} was {'taken' if decision else 'not taken'}"
                else:
                    reason = f"{code.describe(condition)} is {'true' if decision else 'false'}"
            if isinstance(decision, Exception):  # the next step fails with it
                reason = f"its condition raised {type(decision).__name__}"
            if decision:
                routes.append(self.to(id, reason, message.data))
            else:
                routes.append(Route(self._at(id), "dropped", reason))
        return routes

    def to(self, id: str, reason: str, data: Any = None) -> Route:
        """The route that delivers to an executor. For a child workflow, it names the executor within that gets it."""
        entry = self._at(id)
        executor = self._executors[id]
        while isinstance(executor, WorkflowExecutor):
            if isinstance(data, SubWorkflowResponseMessage):
                inner = data.source_event.source_executor_id
            else:
                inner = executor.workflow.start_executor_id
            entry = child_of(entry, segment(inner))
            executor = executor.workflow.executors.get(inner)
            data = None
        return Route(self._at(id), "delivered", reason, "" if entry == self._at(id) else entry)

    def _hold(self, key: str, group: Any, message: Any) -> Route:
        target = group.target_executor_ids[0]
        if rejection := self._rejection(target, internals.WorkflowMessage([message.data], message.source_id)):
            return rejection
        held = self._held[key]
        held.setdefault(message.source_id, []).append(message)
        if all(source in held for source in group.source_executor_ids):
            parts = [self._observe(each) for source in group.source_executor_ids for each in held.pop(source)]
            values = [part.value for part in parts]
            sources = [part.source for part in parts]
            self.joined.append(
                ObservedMessage("", values, [self.to(target, "the fan-in is complete")], None, parts, sources)
            )
        return Route(self._at(target), "buffered", "held for the fan-in")

    def joins(self) -> dict[str, ObservedJoin]:
        found = {}
        for key, group, _ in self._edges:
            if self._held[key]:
                sources = list(map(self._at, group.source_executor_ids))
                target = self._at(group.target_executor_ids[0])
                held = {self._at(source): list(map(self._observe, some)) for source, some in self._held[key].items()}
                found[f"{', '.join(sources)} → {target}"] = ObservedJoin(target, sources, held)
        return found
