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


class Verdict(NamedTuple):
    target: str
    taken: bool
    reason: str


class Link(NamedTuple):
    """One arrow in the picture of the graph."""

    source: str
    target: str
    label: str = ""
    code: str = ""


@dataclass(frozen=True)
class Test:
    function: Callable[..., Any]

    @cached_property
    def label(self) -> str:
        return describe(self.function)

    def link(self, source: str, target: str) -> Link:
        return Link(source, target, self.label, fingerprint(self.function))

    def verdict(self, target: str, message: Any) -> Verdict:
        result = self.function(message)
        if inspect.iscoroutine(result):
            result.close()
            raise StepscopeError(f"The condition {self.label} gave a coroutine; a condition cannot be async.")
        holds = bool(result)
        return Verdict(target, holds, f"{self.label} is {'true' if holds else 'false'}")


@dataclass(frozen=True)
class Direct:
    kind = "direct"
    source: str
    target: str
    condition: Test | None

    def links(self) -> list[Link]:
        return [self.condition.link(self.source, self.target) if self.condition else Link(self.source, self.target)]

    def decide(self, copy: Callable[[], Any]) -> list[Verdict]:
        assert self.condition is not None
        return [self.condition.verdict(self.target, copy())]


@dataclass(frozen=True)
class FanOut:
    kind = "fan-out"
    source: str
    targets: tuple[str, ...]
    select: Test | None

    def links(self) -> list[Link]:
        return [self.select.link(self.source, to) if self.select else Link(self.source, to) for to in self.targets]

    def decide(self, copy: Callable[[], Any]) -> list[Verdict]:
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
            Verdict(to, to in chosen, f"{self.select.label} {'chose' if to in chosen else 'did not choose'} it")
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
class Switch:
    kind = "switch"
    source: str
    cases: tuple[tuple[Test, str], ...]
    default: str | None

    def links(self) -> list[Link]:
        otherwise = [Link(self.source, self.default, "otherwise")] if self.default else []
        return [test.link(self.source, target) for test, target in self.cases] + otherwise

    def decide(self, copy: Callable[[], Any]) -> list[Verdict]:
        verdicts: list[Verdict] = []
        passed_over = ""
        for test, target in self.cases:
            verdicts.append(Verdict(target, False, passed_over) if passed_over else test.verdict(target, copy()))
            if verdicts[-1].taken:
                passed_over = f"the earlier case {test.label} matched"
        if self.default:
            verdicts.append(Verdict(self.default, not passed_over, passed_over or "no case matched"))
        return verdicts


@dataclass(frozen=True)
class FanIn:
    """Holds messages until every source has sent one. The engine keeps what it holds."""

    kind = "fan-in"
    sources: tuple[str, ...]
    target: str

    def links(self) -> list[Link]:
        return [Link(source, self.target) for source in self.sources]


Edge = Direct | FanOut | Switch | FanIn
