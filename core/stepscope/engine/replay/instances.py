"""Fresh instances of a workflow, made as cheaply as is safe."""

from collections.abc import Collection
from typing import Protocol

from stepscope.engine.executor_set import Cast
from stepscope.engine.replay.variables import Variable, Variables, changed
from stepscope.errors import StepscopeError
from stepscope.graph.executors import Executor, FunctionExecutor, overrides
from stepscope.graph.program import Program
from stepscope.runtime.object_fingerprints import Sketch

_OF_THE_OBJECTS = ("attribute", "shared")
_EARLY_INSTANCES = 32


class Source(Protocol):
    def build(self) -> Program:
        """From the modules that are loaded. It may give the same objects again."""

    def reload(self) -> Program:
        """From modules that are imported anew."""


class _Nobody:
    id = "audit"
    is_live = False

    def still_running(self) -> str:
        return ""


def _objects(program: Program) -> dict[str, Executor]:
    return {path: node for path, node in program.executors.items() if not isinstance(node, FunctionExecutor)}


def _is_used(program: Program) -> bool:
    return any(node._stepscope.initial_state is not None for node in _objects(program).values())


class Instance:
    def __init__(self, cast: Cast) -> None:
        self.cast = cast
        self.variables = Variables(cast)
        self._as_built = self.variables.sketches()
        self._attributes = [(node, dict(vars(node))) for node in _objects(cast.program).values()]
        self._hooked = {
            path for path, node in _objects(cast.program).items() if overrides(node, "on_checkpoint_restored")
        }

    def blind_spots(self) -> list[Variable]:
        """What modules and classes hold, and the code uses, in which a change may not show."""
        hidden = (each for each, sketch in self._as_built.items() if not sketch.is_whole)
        return [each for each in hidden if each.kind in ("global", "class") and each.name in self.variables.names]

    def differences(self) -> list[Variable]:
        return changed(self._as_built, self.variables.sketches())

    def rewind(self, acted: Collection[str]) -> bool:
        """Give the objects their first attributes back. True if all is then seen to be as it was built."""
        for variable, sketch in self._as_built.items():
            is_reached = variable.owner in acted or variable.owner in self._hooked or variable.kind != "attribute"
            if not sketch.is_whole and is_reached and variable.kind in (*_OF_THE_OBJECTS, "closure"):
                return False
        for node, first in self._attributes:
            new = (value for name, value in vars(node).items() if first.get(name) is not value)
            if any(Sketch(value).has_tools for value in new):
                return False  # on_close must see it
        for node, first in self._attributes:
            vars(node).clear()
            vars(node).update(first)
        self.cast.reset_unsaved()
        return not self.cast.threads.busy() and not self.differences()


class Instances:
    """One at a time. Importing is the dearest way to get one, and repeats whatever the modules do on import."""

    def __init__(self, source: Source, first: Program) -> None:
        self.problems: dict[str, None] = {}
        """What `on_close` hooks raised."""
        self._source = source
        self._unused = [first]
        self._current: Instance | None = None
        self._count = 0

    async def after(self, acted: Collection[str]) -> Instance:
        """As good as new, given that only these executors were called on the last one."""
        old = self._current
        self._count = self._count + 1
        # A module that holds a client or a model may be slow to import, so that is done ever more rarely.
        is_due = self._count <= _EARLY_INSTANCES or self._count.bit_count() == 1
        if old is not None and is_due and old.blind_spots():
            return await self.reloaded()
        if old is not None and old.rewind(acted):
            return old
        may_build = old is not None and all(each.kind in _OF_THE_OBJECTS for each in old.differences())
        return await self._make(may_build=may_build)

    async def reloaded(self) -> Instance:
        return await self._make(may_build=False)

    async def _make(self, *, may_build: bool) -> Instance:
        await self.close()
        program = self._unused.pop() if self._unused else self._source.build() if may_build else None
        if program is None or _is_used(program):
            program = self._source.reload()
        if _is_used(program):
            raise StepscopeError(
                f"{program.root.name} is made of the same executor objects each time, so there is no fresh instance "
                "to replay on. Make the executors inside the function that builds the workflow."
            )
        cast = Cast(program, _Nobody())
        await cast.claim()
        self._current = Instance(cast)
        return self._current

    async def close(self) -> None:
        old = self._current
        self._current = None
        try:
            if old is not None:
                await old.cast.close()
        except StepscopeError as error:
            self.problems[str(error)] = None
