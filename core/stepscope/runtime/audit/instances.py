"""One set of a workflow's objects, and whether a replay has left it as it was built."""

from collections.abc import Iterable

from stepscope.graph.object_fingerprints import ObjectFingerprint
from stepscope.runtime.audit.variables import Variable, Variables, changed

_EARLY_INSTANCES = 32


def is_import_due(number: int) -> bool:
    """Whether to import the code for this instance, in case of a change that does not show.

    A module that holds a client or a model may be slow to import, so that is done ever more rarely.
    """
    return number <= _EARLY_INSTANCES or number.bit_count() == 1


class AuditedInstance:
    """One set of a workflow's objects, with fingerprints of its variables as they were built."""

    def __init__(self, variables: Variables, objects: Iterable[object]) -> None:
        self.variables = variables
        self.as_built = variables.fingerprints()
        self._attributes = [(each, dict(vars(each))) for each in objects if hasattr(each, "__dict__")]

    def opaque_variables(self) -> list[Variable]:
        """What modules and classes hold, and the code uses, in which a change may not show."""
        opaque = (each for each, fingerprint in self.as_built.items() if not fingerprint.is_complete)
        return [each for each in opaque if each.kind in ("global", "class") and each.name in self.variables.names]

    def differences(self) -> list[Variable]:
        return changed(self.as_built, self.variables.fingerprints())

    def has_new_resources(self) -> bool:
        """Whether an object has got something like a client since it was built."""
        return any(
            first.get(name) is not value and ObjectFingerprint(value).has_resources
            for each, first in self._attributes
            for name, value in vars(each).items()
        )

    def put_attributes_back(self) -> None:
        """Give each object the attributes that it was built with. What was changed within them stays changed."""
        for each, first in self._attributes:
            vars(each).clear()
            vars(each).update(first)
