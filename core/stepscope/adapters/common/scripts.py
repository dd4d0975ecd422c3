"""How a framework's hooks hand a script the runs that it starts."""

from contextvars import ContextVar
from typing import Protocol

from stepscope.adapters.common.adapter import RunnableWorkflow
from stepscope.adapters.common.execution import FrameworkExecution

muted: ContextVar[bool] = ContextVar("muted", default=False)
"""Set while the user's code runs only because we look, so that a script prints what it always did."""


class CapturingScript(Protocol):
    """A script that starts runs of its own."""

    name: str
    is_replay: bool
    """It runs a second time, only to build its workflow again, and must not write to its own stores."""

    @property
    def executions(self) -> list[FrameworkExecution]: ...

    def capture(self, runnable: RunnableWorkflow) -> FrameworkExecution: ...


running_scripts: list[CapturingScript] = []
"""The script that this process runs, if any."""
