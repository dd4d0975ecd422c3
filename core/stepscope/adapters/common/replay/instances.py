"""Fresh objects of a framework's workflow, made as cheaply as is safe."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from stepscope.adapters.common.run import FrameworkRun
from stepscope.adapters.common.workflow import FrameworkWorkflow
from stepscope.errors import StepscopeError
from stepscope.graph.object_fingerprints import ObjectFingerprint, fields_of, is_users_module
from stepscope.history.document import CheckpointData
from stepscope.runtime.audit.instances import AuditedInstance, is_import_due
from stepscope.runtime.audit.variables import Variable, Variables, VariableSetter
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.options import stored_options
from stepscope.values.tree import Tree, dumps

_CONTAINERS = (list, dict, set, tuple)


class LoadedWorkflow(NamedTuple):
    """One set of a workflow's objects."""

    workflow: FrameworkWorkflow
    new_live_run: Callable[[RunLifecycle, CheckpointData], FrameworkRun]
    """Makes a run of them, which is then taken back to the checkpoint."""
    files: Iterable[str] = ()
    """The user's."""


class WorkflowSource(Protocol):
    """The source of more objects of the workflow that is audited."""

    async def load_for_audit(self, checkpoint: CheckpointData, root: str) -> LoadedWorkflow:
        """Objects for a checkpoint of the history tree `root`. If it cannot make new ones, it gives the last again."""


class _FrameworkVariables(Variables):
    """The Variables of another framework, whose codec can also take apart helper objects and chat messages."""

    def attributes_of(self, executor: Any) -> Mapping[str, Any]:
        return {name: value for name, value in fields_of(executor).items() if name in self.names}

    def values(self) -> dict[Variable, Any]:
        """A module's variable that holds an executor adds nothing to that one's attributes."""
        executors = set(map(id, self.objects.values()))
        values = {each: value for each, value in super().values().items() if id(value) not in executors}
        del values[Variable("random", "random", "")]  # a framework draws its own ids from it
        return values

    def _is_storable(self, value: Any) -> bool:
        is_users = isinstance(value, _CONTAINERS) or is_users_module(type(value).__module__)
        return is_users and b'"kept":' not in dumps(self.codec.encode(value, is_restored=False))

    def can_copy(self, value: Any, fingerprint: ObjectFingerprint) -> bool:
        return not fingerprint.has_resources or self._is_storable(value)

    def can_show(self, value: Any, fingerprint: ObjectFingerprint) -> bool:
        return fingerprint.is_data or self._is_storable(value)


class FrameworkInstance(AuditedInstance):
    """An AuditedInstance of another framework."""

    def __init__(self, loaded: LoadedWorkflow) -> None:
        self.loaded = loaded
        self.workflow = loaded.workflow
        self.support = loaded.workflow.replay_support()
        variables = _FrameworkVariables(self.workflow.codec, self.support.objects, self.support.code)
        variables.files.update(loaded.files)
        super().__init__(variables, self.support.objects.values())
        self._setters: dict[Variable, VariableSetter | None] = {
            each: variables.copy(each, value)
            for each, value in variables.values().items()
            if each.kind != "random" and variables.can_copy(value, self.as_built[each])
        }

    def rewind(self) -> bool:
        """Give the objects their first attributes back. True if all is then seen to be as it was built."""
        self.put_attributes_back()
        return all(each.kind == "random" for each in self.differences())

    def reset(self) -> None:
        """For objects that cannot be made anew: give each variable that has changed a copy of its first value."""
        self.put_attributes_back()
        for setter in filter(None, map(self._setters.get, self.differences())):
            setter(self.variables)


class InstanceFactory:
    """The maker of fresh instances, one at a time. It rewinds the last one, or else loads the workflow again."""

    def __init__(self, source: WorkflowSource) -> None:
        self.source = source
        self.problems: dict[str, None] = {}
        """What went wrong in closing them."""
        self._current: FrameworkInstance | None = None
        self._built_for: tuple[str, dict[str, Tree]] | None = None
        self._count = 0

    async def next(self, checkpoint: CheckpointData, root: str) -> FrameworkInstance:
        """An instance that is as good as new. A framework's own objects cannot be seen into, so some are new anyway."""
        self._count += 1
        old = self._current
        is_suitable = self._built_for == (root, stored_options(checkpoint.document))
        if old is not None and is_suitable and not is_import_due(self._count) and old.rewind():
            return old
        return await self.reloaded(checkpoint, root)

    async def reloaded(self, checkpoint: CheckpointData, root: str) -> FrameworkInstance:
        old = self._current
        await self.close()
        loaded = await self.source.load_for_audit(checkpoint, root)
        self._built_for = root, stored_options(checkpoint.document)
        if old is not None and old.workflow is loaded.workflow:
            old.reset()
            self._current = old
        else:
            self._current = FrameworkInstance(loaded)
        return self._current

    async def close(self) -> None:
        try:
            if self._current is not None:
                await self._current.workflow.close()
        except StepscopeError as error:
            self.problems[str(error)] = None
