"""Notices the attributes that an executor changes, but that Agent Framework will not restore."""

from typing import Any

from stepscope.adapters.agent_framework.topology import members_of
from stepscope.engine.undeclared import names_reached
from stepscope.graph.code import code_of
from stepscope.graph.helpers import names_in
from stepscope.runtime.object_fingerprints import ObjectFingerprint, fields_of

_SAVE = "on_checkpoint_save"
_RESTORE = "on_checkpoint_restore"
_WHOLESALE = frozenset(("vars", "__dict__", "setattr"))


class UnsavedAttributes:
    def __init__(self, executor: Any, known: list[str]) -> None:
        self._executor = executor
        self._changed = list(known)
        self._first = {name: ObjectFingerprint(value).summary for name, value in self._exposed().items()}

    def _exposed(self) -> dict[str, Any]:
        """Those that the user's own methods name, unless both hooks do too."""
        members = members_of(self._executor)
        if not members:
            return {}
        saved = names_reached(self._executor, _SAVE)
        restored = names_reached(self._executor, _RESTORE)
        if _RESTORE in members and not restored.isdisjoint(_WHOLESALE):
            return {}
        own = {name for member in members.values() for name in _names_in(member)}
        return {
            name: value
            for name, value in fields_of(self._executor).items()
            if name in own and not (name in saved and name in restored)
        }

    def not_restored(self) -> dict[str, Any]:
        """Those that have changed since the run began, as they are now."""
        exposed = self._exposed()
        for name, value in exposed.items():
            if (
                name not in self._changed
                and (now := ObjectFingerprint(value)).is_data
                and now.summary != self._first.get(name)
            ):
                self._changed.append(name)
        return {name: exposed[name] for name in self._changed if name in exposed}


def _names_in(member: Any) -> tuple[str, ...]:
    return names_in(body) if (body := code_of(member)) else ()


def advice(path: str, name: str) -> str:
    return (
        f"{path}.{name} changes, but Agent Framework will not restore it. "
        f"Return it from {_SAVE}, and set it in {_RESTORE}."
    )
