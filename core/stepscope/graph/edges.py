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
    function: Callable[..., Any]

    @cached_property
    def label(self) -> str:
        return describe(self.function)

    def link(self, source: str, target: str) -> EdgeLink:
        return EdgeLink(source, target, self.label, fingerprint(self.function))

    def verdict(self, target: str, message: Any) -> EdgeDecision:
        result = self.function(message)
        if inspect.iscoroutine(result):
            result.close()
            raise StepscopeError(f"The condition {self.label} gave a coroutine; a condition cannot be async.")
        holds = bool(result)
        return EdgeDecision(target, holds, f"{self.label} is {'true' if holds else 'false'}")


@dataclass(frozen=True)
class DirectEdge:
    kind = "direct"
    source: str
    target: str
    condition: EdgeCondition | None

    def links(self) -> list[EdgeLink]:
        return [self.condition.link(self.source, self.target) if self.condition else EdgeLink(self.source, self.target)]

    def decide(self, copy: Callable[[], Any]) -> list[EdgeDecision]:
        assert self.condition is not None
        return [self.condition.verdict(self.target, copy())]


@dataclass(frozen=True)
class FanOutEdge:
    kind = "fan-out"
    source: str
    targets: tuple[str, ...]
    select: EdgeCondition | None

    def links(self) -> list[EdgeLink]:
        return [self.select.link(self.source, to) if self.select else EdgeLink(self.source, to) for to in self.targets]

    def decide(self, copy: Callable[[], Any]) -> list[EdgeDecision]:
        assert self.select is not None
        arguments = [copy(), list(self.targets)] if self._wants_targets else [copy()]
        picked: Any = self.select.function(*arguments)
        picked = [picked] if isinstance(picked, (str, Node)) else picked
        if not isinstance(picked, Iterable):
            raise StepscopeError(f"The selector {self.select.label} must return nodes or their ids, not {picked!r}.")
        chosen = {each.id if isinstance(each, Node) else each for each in picked}
        for stray in sorted(chosen - set(self.targets), key=repr):
            raise StepscopeError(
                f"The selector {self.select.label} chose {stray!r}, which is not one of {', '.join(self.targets)}."
            )
        return [
            EdgeDecision(to, to in chosen, f"{self.select.label} {'chose' if to in chosen else 'did not choose'} it")
            for to in self.targets
        ]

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
    kind = "switch"
    source: str
    cases: tuple[tuple[EdgeCondition, str], ...]
    default: str | None

    def links(self) -> list[EdgeLink]:
        otherwise = [EdgeLink(self.source, self.default, "otherwise")] if self.default else []
        return [test.link(self.source, target) for test, target in self.cases] + otherwise

    def decide(self, copy: Callable[[], Any]) -> list[EdgeDecision]:
        verdicts: list[EdgeDecision] = []
        passed_over = ""
        for test, target in self.cases:
            verdicts.append(EdgeDecision(target, False, passed_over) if passed_over else test.verdict(target, copy()))
            if verdicts[-1].taken:
                passed_over = f"the earlier case {test.label} matched"
        if self.default:
            verdicts.append(EdgeDecision(self.default, not passed_over, passed_over or "no case matched"))
        return verdicts


@dataclass(frozen=True)
class FanInEdge:
    """Holds messages until every source has sent one. The engine keeps what it holds."""

    kind = "fan-in"
    sources: tuple[str, ...]
    target: str

    def links(self) -> list[EdgeLink]:
        return [EdgeLink(source, self.target) for source in self.sources]


Edge = DirectEdge | FanOutEdge | SwitchEdge | FanInEdge
