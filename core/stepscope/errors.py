"""Every refusal that Stepscope makes."""

from collections.abc import Sequence


class StepscopeError(Exception):
    """A refusal, with a message that names the cause and the place."""


def _listed(heading: str, lines: Sequence[str]) -> str:
    return heading + "".join(f"\n  - {line}" for line in lines)


class BuildError(StepscopeError):
    """The error that a workflow cannot be built. `problems` holds all the reasons."""

    def __init__(self, name: str, problems: Sequence[str]) -> None:
        super().__init__(_listed(f"Workflow {name!r} cannot be built:", problems))
        self.problems = list(problems)


class ChangedCodeError(StepscopeError):
    """The error that today's code cannot go on from a checkpoint. `problems` say why; `changes` list what differs."""

    def __init__(self, checkpoint: str, problems: Sequence[str], changes: Sequence[str]) -> None:
        text = _listed(f"The code as it is now cannot go on from checkpoint {checkpoint}:", problems)
        super().__init__(text + (_listed("\nWhat changed:", changes) if changes else ""))
        self.problems = list(problems)
        self.changes = list(changes)


class ValueRefused(StepscopeError):
    """The error that a value cannot be stored, rebuilt or converted."""


class StoreError(StepscopeError):
    """The error that a store cannot be opened, read or written."""


class DamagedError(StoreError):
    """The error that stored bytes are not what was written."""


class NotFoundError(StepscopeError):
    """The error that the store holds no such run, checkpoint or request."""


class RecordConflict(StoreError):
    """The error that a store already holds a different record under the same run, kind and key."""


class LeaseRefused(StoreError):
    """The error that a run has another owner."""
