"""Fresh instances of a workflow, made as cheaply as is safe."""

from collections.abc import Collection
from typing import Protocol

from stepscope.engine.executor_set import ExecutorSet, NoRun
from stepscope.engine.replay.variables import Variable, Variables, changed
from stepscope.errors import StepscopeError
from stepscope.graph.executors import Executor, FunctionExecutor, overrides
from stepscope.graph.program import Program
from stepscope.runtime.object_fingerprints import ObjectFingerprint

_PER_INSTANCE_KINDS = ("attribute", "shared")
_EARLY_INSTANCES = 32


class ProgramSource(Protocol):
    """The source of more objects of the workflow that is audited."""

    def build(self) -> Program:
        """From the modules that are loaded. It may give the same objects again."""

    def reload(self) -> Program:
        """From modules that are imported anew."""


def _objects(program: Program) -> dict[str, Executor]:
    return {path: node for path, node in program.executors.items() if not isinstance(node, FunctionExecutor)}


def _is_used(program: Program) -> bool:
    return any(node._stepscope.initial_state is not None for node in _objects(program).values())


class WorkflowInstance:
    """One set of a workflow's objects, with fingerprints of its variables as they were built."""

    def __init__(self, executor_set: ExecutorSet) -> None:
        self.executor_set = executor_set
        self.variables = Variables(executor_set)
        self._as_built = self.variables.fingerprints()
        self._attributes = [(node, dict(vars(node))) for node in _objects(executor_set.program).values()]
        self._hooked = {
            path for path, node in _objects(executor_set.program).items() if overrides(node, "on_checkpoint_restored")
        }

    def opaque_variables(self) -> list[Variable]:
        """What modules and classes hold, and the code uses, in which a change may not show."""
        opaque = (each for each, fingerprint in self._as_built.items() if not fingerprint.is_complete)
        return [each for each in opaque if each.kind in ("global", "class") and each.name in self.variables.names]

    def differences(self) -> list[Variable]:
        return changed(self._as_built, self.variables.fingerprints())

    def rewind(self, called: Collection[str]) -> bool:
        """Give the objects their first attributes back. True if all is then seen to be as it was built."""
        for variable, fingerprint in self._as_built.items():
            is_reached = variable.owner in called or variable.owner in self._hooked or variable.kind != "attribute"
            if not fingerprint.is_complete and is_reached and variable.kind in (*_PER_INSTANCE_KINDS, "closure"):
                return False
        for node, first in self._attributes:
            new = (value for name, value in vars(node).items() if first.get(name) is not value)
            if any(ObjectFingerprint(value).has_resources for value in new):
                return False  # on_close must see it
        for node, first in self._attributes:
            vars(node).clear()
            vars(node).update(first)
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
        # A module that holds a client or a model may be slow to import, so that is done ever more rarely.
        is_due = self._count <= _EARLY_INSTANCES or self._count.bit_count() == 1
        if old is not None and is_due and old.opaque_variables():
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
