"""What an agent means to do, and how far it has come. It is an ordinary value, to keep in state or to send."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import stepscope as ss
from stepscope.agents.value import AgentValue

StepStatus = Literal["pending", "running", "done", "failed", "skipped"]


@dataclass
class PlanStep(AgentValue):
    """One step of a Plan."""

    title: str
    status: StepStatus = "pending"
    note: str = ""
    """What came of it."""
    data: Any = None
    """Whatever doing it needs."""


@dataclass(init=False)
class Plan(AgentValue):
    """An agent's goal, and the steps toward it in their order."""

    goal: str
    summary: str
    steps: list[PlanStep]

    def __init__(self, goal: str, steps: Iterable[str | PlanStep] = (), summary: str = "") -> None:
        if isinstance(steps, str):
            raise ss.StepscopeError("A plan's steps are a list of titles, not one text.")
        self.goal = goal
        self.summary = summary
        self.steps = [PlanStep(step) if isinstance(step, str) else step for step in steps]

    @property
    def current(self) -> PlanStep | None:
        """The first step that is pending or running; None when all are settled."""
        for number, step in enumerate(self.steps):
            if step.status not in get_args(StepStatus):
                raise ss.StepscopeError(
                    f"steps[{number}] of the plan has the status {step.status!r}, "
                    f"which is none of {', '.join(get_args(StepStatus))}."
                )
            if step.status in ("pending", "running"):
                return step
        return None

    def add(self, title: str, data: Any = None) -> PlanStep:
        self.steps.append(PlanStep(title, data=data))
        return self.steps[-1]

    def start(self) -> PlanStep:
        """Mark the current step as running, for work that takes several supersteps."""
        return self._mark("running", "")

    def finish(self, note: str = "") -> PlanStep:
        return self._mark("done", note)

    def fail(self, note: str = "") -> PlanStep:
        """Give the current step up, and go on to the next."""
        return self._mark("failed", note)

    def skip(self, note: str = "") -> PlanStep:
        return self._mark("skipped", note)

    def _mark(self, status: StepStatus, note: str) -> PlanStep:
        step = self.current
        if step is None:
            raise ss.StepscopeError(f"The plan {self.goal!r} has no unfinished step to mark as {status}.")
        step.status = status
        step.note = note
        return step

    def to_dict(self) -> dict[str, Any]:
        return {"goal": self.goal, "summary": self.summary, "steps": [dict(vars(step)) for step in self.steps]}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Plan":
        """From what `to_dict` gave, or what a model wrote: a step may be just its title."""
        import pydantic

        steps = data.get("steps", []) if isinstance(data, Mapping) else None
        if isinstance(steps, list):
            data = {"summary": "", **data, "steps": [{"title": s} if isinstance(s, str) else s for s in steps]}
        try:
            return pydantic.TypeAdapter(cls).validate_python(data)
        except pydantic.ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc'])) or 'the whole'}: {each['msg']}" for each in error.errors())
            raise ss.StepscopeError(f"This is not a plan. {'; '.join(problems)}.") from None
