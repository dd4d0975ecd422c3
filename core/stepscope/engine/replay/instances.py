"""Fresh instances of a workflow, made as cheaply as is safe."""

from collections.abc import Collection
from typing import Protocol

from stepscope.engine.executor_set import ExecutorSet, NoRun
from stepscope.engine.replay.variables import NativeVariables, objects_of
from stepscope.errors import StepscopeError
from stepscope.graph.executors import overrides
from stepscope.graph.program import Program
from stepscope.runtime.audit.instances import AuditedInstance, is_import_due

_PER_INSTANCE_KINDS = ("attribute", "shared")


class ProgramSource(Protocol):
    """The source of more objects of the workflow that is audited."""

    def build(self) -> Program:
        """From the modules that are loaded. It may give the same objects again."""

    def reload(self) -> Program:
        """From modules that are imported anew."""


def _is_used(program: Program) -> bool:
    return any(node._stepscope.initial_state is not None for node in objects_of(program).values())


class WorkflowInstance(AuditedInstance):
    """An AuditedInstance of our own engine."""

    def __init__(self, executor_set: ExecutorSet) -> None:
        objects = objects_of(executor_set.program)
        super().__init__(NativeVariables(executor_set), objects.values())
        self.executor_set = executor_set
        self._hooked = {path for path, node in objects.items() if overrides(node, "on_checkpoint_restored")}

    def rewind(self, called: Collection[str]) -> bool:
        """Give the objects their first attributes back. True if all is then seen to be as it was built."""
        for variable, fingerprint in self.as_built.items():
            is_reached = variable.owner in called or variable.owner in self._hooked or variable.kind != "attribute"
            if not fingerprint.is_complete and is_reached and variable.kind in (*_PER_INSTANCE_KINDS, "closure"):
                return False
        if self.has_new_resources():
            return False  # on_close must see them
        self.put_attributes_back()
        self.executor_set.reset_unsaved()
        return not self.executor_set.threads.busy() and not self.differences()


class InstanceFactory:
    """The maker of fresh instances, one at a time.

    It rewinds the last one, or else builds another, or else imports the code again. Importing is the slowest, and
    repeats whatever the modules do on import.
    """

    def __init__(self, source: ProgramSource, first: Program) -> None:
        self.problems: dict[str, None] = {}
        """What `on_close` hooks raised."""
        self._source = source
        self._unused = [first]
        self._current: WorkflowInstance | None = None
        self._count = 0

    async def after(self, called: Collection[str]) -> WorkflowInstance:
        """An instance that is as good as new, given that only these executors were called on the last one."""
        old = self._current
        self._count += 1
        if old is not None and is_import_due(self._count) and old.opaque_variables():
            return await self.reloaded()
        if old is not None and old.rewind(called):
            return old
        may_build = old is not None and all(each.kind in _PER_INSTANCE_KINDS for each in old.differences())
        return await self._make(may_build=may_build)

    async def reloaded(self) -> WorkflowInstance:
        return await self._make(may_build=False)

    async def _make(self, *, may_build: bool) -> WorkflowInstance:
        await self.close()
        program = None
        if self._unused:
            program = self._unused.pop()
        elif may_build:
            program = self._source.build()
        if program is None or _is_used(program):
            program = self._source.reload()
        if _is_used(program):
            raise StepscopeError(
                f"{program.root.name} is made of the same executor objects each time, so there is no fresh instance "
                "to replay on. Make the executors inside the function that builds the workflow."
            )
        executor_set = ExecutorSet(program, NoRun())
        await executor_set.claim()
        self._current = WorkflowInstance(executor_set)
        return self._current

    async def close(self) -> None:
        old = self._current
        self._current = None
        try:
            if old is not None:
                await old.executor_set.close()
        except StepscopeError as error:
            self.problems[str(error)] = None
