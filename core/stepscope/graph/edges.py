"""The kinds of edge. Each decides, for one message, which of its targets get it and why."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from stepscope.errors import StepscopeError
from stepscope.graph.code import describe, fingerprint
from stepscope.graph.executors import Node

Condition = Callable[[Any], Any]
Selector = Callable[..., Iterable[Node | str]]

UNCONDITIONAL = "the edge has no condition"


class EdgeDecision(NamedTuple):
    """The decision whether one target gets a message, with its reason."""

    target: str
    taken: bool
    reason: str


class EdgeLink(NamedTuple):
    """One arrow in the picture of the graph."""

    source: str
    target: str
    label: str = ""
    code: str = ""


@dataclass(frozen=True)
class EdgeCondition:
    """A user's condition or selector function, with its label."""

    function: Callable[..., Any]

    @cached_property
    def label(self) -> str:
        return describe(self.function)

    def link(self, source: str, target: str) -> EdgeLink:
        return EdgeLink(source, target, self.label, fingerprint(self.function))

    def decide(self, target: str, message: Any) -> EdgeDecision:
        result = self.function(message)
        if inspect.iscoroutine(result):
            result.close()
            raise StepscopeError(f"The condition {self.label} gave a coroutine; a condition cannot be async.")
        if result:
            return EdgeDecision(target, True, f"{self.label} is true")
        return EdgeDecision(target, False, f"{self.label} is false")


@dataclass(frozen=True)
class DirectEdge:
    """An edge to one target, which may have a condition."""

    kind = "direct"
    source: str
    target: str
    condition: EdgeCondition | None

    def links(self) -> list[EdgeLink]:
        if self.condition:
            return [self.condition.link(self.source, self.target)]
        return [EdgeLink(self.source, self.target)]

    def decide(self, copy: Callable[[], Any]) -> list[EdgeDecision]:
        assert self.condition is not None
        return [self.condition.decide(self.target, copy())]


@dataclass(frozen=True)
class FanOutEdge:
    """An edge that gives a copy of a message to each target, or to those that a selector chooses."""

    kind = "fan-out"
    source: str
    targets: tuple[str, ...]
    select: EdgeCondition | None

    def links(self) -> list[EdgeLink]:
        if self.select:
            return [self.select.link(self.source, target) for target in self.targets]
        return [EdgeLink(self.source, target) for target in self.targets]

    def decide(self, copy: Callable[[], Any]) -> list[EdgeDecision]:
        assert self.select is not None
        arguments = [copy()]
        if self._wants_targets:
            arguments.append(list(self.targets))
        picked: Any = self.select.function(*arguments)
        if isinstance(picked, (str, Node)):
            picked = [picked]
        if not isinstance(picked, Iterable):
            raise StepscopeError(f"The selector {self.select.label} must return nodes or their ids, not {picked!r}.")
        chosen = {each.id if isinstance(each, Node) else each for each in picked}
        for unknown in sorted(chosen - set(self.targets), key=repr):
            raise StepscopeError(
                f"The selector {self.select.label} chose {unknown!r}, which is not one of {', '.join(self.targets)}."
            )
        decisions = []
        for target in self.targets:
            verb = "chose" if target in chosen else "did not choose"
            decisions.append(EdgeDecision(target, target in chosen, f"{self.select.label} {verb} it"))
        return decisions

    @cached_property
    def _wants_targets(self) -> bool:
        assert self.select is not None
        try:
            inspect.signature(self.select.function).bind(None)
        except (TypeError, ValueError) as error:
            return isinstance(error, TypeError)
        return False


@dataclass(frozen=True)
class SwitchEdge:
    """An edge that gives a message to the first case whose condition holds, or else to the default."""

    kind = "switch"
    source: str
    cases: tuple[tuple[EdgeCondition, str], ...]
    default: str | None

    def links(self) -> list[EdgeLink]:
        links = [condition.link(self.source, target) for condition, target in self.cases]
        if self.default:
            links.append(EdgeLink(self.source, self.default, "otherwise"))
        return links

    def decide(self, copy: Callable[[], Any]) -> list[EdgeDecision]:
        decisions: list[EdgeDecision] = []
        skip_reason = ""
        for condition, target in self.cases:
            if skip_reason:
                decisions.append(EdgeDecision(target, False, skip_reason))
                continue
            decisions.append(condition.decide(target, copy()))
            if decisions[-1].taken:
                skip_reason = f"the earlier case {condition.label} matched"
        if self.default:
            decisions.append(EdgeDecision(self.default, not skip_reason, skip_reason or "no case matched"))
        return decisions


@dataclass(frozen=True)
class FanInEdge:
    """An edge that holds messages until every source has sent one. The engine keeps what it holds."""

    kind = "fan-in"
    sources: tuple[str, ...]
    target: str

    def links(self) -> list[EdgeLink]:
        return [EdgeLink(source, self.target) for source in self.sources]


Edge = DirectEdge | FanOutEdge | SwitchEdge | FanInEdge
