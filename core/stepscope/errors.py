"""Every refusal that Stepscope makes."""

from collections.abc import Sequence


class StepscopeError(Exception):
    """A refusal, with a message that names the cause and the place."""


def _listed(heading: str, lines: Sequence[str]) -> str:
    return heading + "".join(f"\n  - {line}" for line in lines)


class BuildError(StepscopeError):
    """A workflow cannot be built. `problems` holds all the reasons."""

    def __init__(self, name: str, problems: Sequence[str]) -> None:
        super().__init__(_listed(f"Workflow {name!r} cannot be built:", problems))
        self.problems = list(problems)


class ChangedCodeError(StepscopeError):
    """Today's code cannot go on from a checkpoint. `problems` say why; `changes` list all that differs."""

    def __init__(self, checkpoint: str, problems: Sequence[str], changes: Sequence[str]) -> None:
        text = _listed(f"The code as it is now cannot go on from checkpoint {checkpoint}:", problems)
        super().__init__(text + (_listed("\nWhat changed:", changes) if changes else ""))
        self.problems = list(problems)
        self.changes = list(changes)


class ValueRefused(StepscopeError):
    """A value cannot be stored, rebuilt or converted."""


class StoreError(StepscopeError):
    """A store cannot be opened, read or written."""


class DamagedError(StoreError):
    """Stored bytes are not what was written."""


class NotFoundError(StepscopeError):
    """The store holds no such run, checkpoint or request."""


class RecordConflict(StoreError):
    """A store already holds a different record under the same run, kind and key."""


class LeaseRefused(StoreError):
    """A run has another owner."""
