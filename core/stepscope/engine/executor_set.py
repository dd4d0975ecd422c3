"""The executor objects of one run, and how their attributes get into and out of checkpoints."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

from stepscope.engine.context import CallContext
from stepscope.engine.shared_state import SharedView
from stepscope.engine.state import OwnState, forget_rows
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.graph.executors import Executor, FunctionExecutor, declares_attributes, overrides
from stepscope.graph.program import Program
from stepscope.graph.topology import parent_of
from stepscope.history.document import ValuesByOwner
from stepscope.runtime.failures import StepFailed, failure_of, located
from stepscope.runtime.lines.variables.failure_frames import with_frames
from stepscope.runtime.threads import HandlerThreads
from stepscope.values.changes import Change, apply
from stepscope.values.rows import RowIndex
from stepscope.values.tree import Tree, clone


class ExecutorOwner(Protocol):
    """The run that uses a set of executor objects, which no other run may use meanwhile."""

    id: str

    @property
    def is_live(self) -> bool: ...

    def still_running(self) -> str: ...


class NoRun:
    """The owner of executor objects that serve no single run, as in an audit or on a worker."""

    id = "(none)"
    is_live = False

    def still_running(self) -> str:
        return ""


async def _call_hook(method: Callable[..., Any], *args: Any) -> None:
    """Hooks may be written with or without `async`."""
    result = method(*args)
    if inspect.isawaitable(result):
        await result


@contextlib.contextmanager
def _naming_executor(path: str, doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise StepscopeError(f"{path} failed while {doing}: {located(failure_of(path, error))}") from error


class ExecutorSet:
    """The executor objects of one run, with their declared state as trees."""

    def __init__(self, program: Program, owner: ExecutorOwner) -> None:
        self.program = program
        self.owner = owner
        self.threads = HandlerThreads()
        self.rows: dict[str, dict[str, RowIndex]] = {path: {} for path in program.executors}
        """For the long lists in `states`."""
        self.shared_rows: dict[str, dict[str, RowIndex]] = {group: {} for group in program.graphs}
        self.states: ValuesByOwner = {path: {} for path in program.executors}
        """Each executor's declared state as of its last call, which may be ahead of the last checkpoint."""
        self.initial_states: ValuesByOwner = {path: {} for path in program.executors}
        self.initial_shared: ValuesByOwner = {}
        self.unsaved: dict[str, dict[str, Any]] = {}
        self.is_taken_over = False
        self.keeps_locals = False
        """Whether a failure is stored with its frames and their variables."""
        self._objects = {
            path: node for path, node in program.executors.items() if not isinstance(node, FunctionExecutor)
        }
        self.with_attributes = {path for path, node in self._objects.items() if declares_attributes(node)}
        self._used: set[str] = set()
        self._taken_from: list[tuple[Any, ExecutorSet]] = []

    def for_storing(self, failed: StepFailed) -> StepFailed:
        """Call it at once, before other handlers can change what the variables hold."""
        if self.keeps_locals:
            failed.failure = with_frames(failed.failure, failed.cause)
        return failed

    def _holders(self) -> list[Any]:
        """The objects on which the ExecutorSet that uses them is noted, as `user`."""
        return [self.program.root, *(node._stepscope for node in self._objects.values())]

    async def claim(self) -> None:
        """Take the objects for this run, and learn the state that they begin with."""
        others: set[ExecutorSet] = {holder.used_by for holder in self._holders() if holder.used_by is not None}
        for other in others:
            if running := other.owner.still_running():
                raise StepscopeError(
                    f"This workflow object is still in use by run {other.owner.id}. {running} "
                    "Build the workflow again with new executors."
                )
            if other.owner.is_live:
                raise StepscopeError(
                    f"This workflow object is serving run {other.owner.id}, and serves one live run at a time. "
                    "Close that run, or build the workflow again with new executors."
                )
        for other in others:
            other.is_taken_over = True
        self._taken_from = [(holder, holder.used_by) for holder in self._holders() if holder.used_by is not None]
        for holder in self._holders():
            holder.used_by = self
        encode = self.program.codec.encode
        for group, graph in self.program.graphs.items():
            saved = {key: each for key, each in graph.shared.items() if each.checkpointed}
            self.initial_shared[group] = {
                key: encode(each.initial, f"The shared key {key!r}") for key, each in saved.items()
            }
        self.reset_unsaved()
        for path, node in self._objects.items():
            runtime_data = node._stepscope
            if runtime_data.initial_state is None:
                runtime_data.first_attributes = set(vars(node))
                context = self.context(path, 0, self.initial_shared)
                with _naming_executor(path, "giving its initial state"):
                    await self.capture(context)
                    initial: dict[str, Tree] = {}
                    apply(initial, context.own_state.take_writes())
                runtime_data.initial_state = initial
            else:
                self._used.add(path)
            self.initial_states[path] = runtime_data.initial_state

    def release(self) -> None:
        """Objects that were never loaded go back to the run that they were taken from."""
        if self.owner.still_running():
            return
        for holder in self._holders():
            if holder.used_by is self:
                holder.used_by = None
        for holder, other in self._taken_from:
            holder.used_by = other
        for _, other in self._taken_from:
            other.is_taken_over = any(holder.used_by is not other for holder in other._holders())
        self._taken_from = []

    def reset_unsaved(self) -> None:
        for group, graph in self.program.graphs.items():
            self.unsaved[group] = {
                key: self._copy(each.initial) for key, each in graph.shared.items() if not each.checkpointed
            }

    def _copy(self, value: Any) -> Any:
        try:
            return self.program.codec.decode(self.program.codec.encode(value))
        except ValueRefused:
            return value  # a client or a lock, which is what such keys are for

    def shared_view(self, path: str, shared: Mapping[str, Mapping[str, Tree]]) -> SharedView:
        group = parent_of(path)
        keys = self.program.graphs[group].shared
        rows = self.shared_rows[group]
        return SharedView(shared[group], self.program.codec, path, keys, self.unsaved[group], rows)

    def context(self, path: str, step: int, shared: ValuesByOwner) -> CallContext:
        """For a hook."""
        return CallContext(path, step, self.program.codec, self.own_state, lambda: self.shared_view(path, shared))

    def own_state(self, path: str) -> OwnState:
        attributes = self.program.executors[path].checkpointed
        return OwnState(self.states[path], self.program.codec, path, attributes, self.rows[path])

    def write(self, path: str, changes: list[Change]) -> None:
        """To an executor's own state."""
        apply(self.states[path], changes)
        forget_rows(self.rows[path], changes)

    async def capture(self, context: CallContext) -> None:
        """Bring an executor's attributes into its state."""
        node = self.program.executors[context.path]
        if overrides(node, "on_checkpointing"):
            await _call_hook(node.on_checkpointing, context)
        for name in node.checkpointed:
            if not hasattr(node, name):
                raise StepscopeError(f"checkpointed names {name!r}, but {context.path} has no such attribute.")
            context.own_state.capture(name, getattr(node, name))

    async def restore_attributes(self, path: str, step: int, shared: ValuesByOwner) -> None:
        node = self.program.executors[path]
        for name in node.checkpointed:
            setattr(node, name, self.program.codec.decode(self.states[path][name]))
        if overrides(node, "on_checkpoint_restored"):
            context = self.context(path, step, shared)
            await _call_hook(node.on_checkpoint_restored, context)
            context.close()

    async def load(self, states: ValuesByOwner, shared: ValuesByOwner, step: int, *, starting: bool = False) -> None:
        """Put every object into the given state. At a start, new objects are in it already."""
        self.states = clone(states)
        self._taken_from = []
        self.reset_unsaved()
        for path, node in self._objects.items():
            used = path in self._used
            self._used.add(path)
            if used and (node._stepscope.closed or not declares_attributes(node)):
                with _naming_executor(path, "being reset"):
                    await self._reset(node)
            if used or not starting:
                with _naming_executor(path, "restoring its state"):
                    await self.restore_attributes(path, step, shared)

    async def _reset(self, node: Executor) -> None:
        runtime_data = node._stepscope
        id = node.id
        retry = runtime_data.retry
        timeout = runtime_data.timeout
        await _call_hook(node.reset)
        object.__setattr__(node, "id", id)
        runtime_data.closed = False
        runtime_data.retry = retry
        runtime_data.timeout = timeout

    async def close(self) -> None:
        """Every executor gets its turn, even if one raises."""
        problems = []
        for path, node in self._objects.items():
            if node._stepscope.used_by is self and overrides(node, "on_close") and not node._stepscope.closed:
                node._stepscope.closed = True
                try:
                    with _naming_executor(path, "closing"):
                        await _call_hook(node.on_close)
                except StepscopeError as error:
                    problems.append(error)
        self.release()
        if problems:
            raise StepscopeError("\n".join(map(str, problems))) from problems[0].__cause__
