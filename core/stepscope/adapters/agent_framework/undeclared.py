"""Notices the attributes that an executor changes, but that Agent Framework will not restore."""

from typing import Any

from stepscope.adapters.agent_framework.topology import members_of
from stepscope.graph.code import code_of
from stepscope.graph.helpers import names_in
from stepscope.runtime.object_fingerprints import ObjectFingerprint, fields_of
from stepscope.runtime.reached_names import names_reached

_SAVE = "on_checkpoint_save"
_RESTORE = "on_checkpoint_restore"
_DYNAMIC_ACCESS = frozenset(("vars", "__dict__", "setattr"))


class UnsavedAttributes:
    """The attributes of one executor that its checkpoint hooks do not both save and restore."""

    def __init__(self, executor: Any, known: list[str]) -> None:
        self._executor = executor
        self._changed = list(known)
        self._first = {name: ObjectFingerprint(value).summary for name, value in self._unsaved().items()}

    def _unsaved(self) -> dict[str, Any]:
        """Those that the user's own methods name, unless both hooks do too."""
        members = members_of(self._executor)
        if not members:
            return {}
        saved = names_reached(self._executor, _SAVE)
        restored = names_reached(self._executor, _RESTORE)
        if _RESTORE in members and not restored.isdisjoint(_DYNAMIC_ACCESS):
            return {}
        own = {name for member in members.values() for name in _names_in(member)}
        return {
            name: value
            for name, value in fields_of(self._executor).items()
            if name in own and not (name in saved and name in restored)
        }

    def not_restored(self) -> dict[str, Any]:
        """Those that have changed since the run began, as they are now."""
        unsaved = self._unsaved()
        for name, value in unsaved.items():
            if name in self._changed:
                continue
            fingerprint = ObjectFingerprint(value)
            if fingerprint.is_data and fingerprint.summary != self._first.get(name):
                self._changed.append(name)
        return {name: unsaved[name] for name in self._changed if name in unsaved}


def _names_in(member: Any) -> tuple[str, ...]:
    body = code_of(member)
    return names_in(body) if body else ()


def advice(path: str, name: str) -> str:
    return (
        f"{path}.{name} changes, but Agent Framework will not restore it. "
        f"Return it from {_SAVE}, and set it in {_RESTORE}."
    )
