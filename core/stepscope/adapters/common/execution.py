"""One pass of a framework through a run: from its start, or from a checkpoint, until it ends or is given up."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from typing import Any

from stepscope.adapters.common.context import Stage
from stepscope.adapters.common.recording import Recording
from stepscope.adapters.common.snapshot import Parcel, Scene, Work
from stepscope.adapters.common.tracebacks import from_users_code_on
from stepscope.adapters.common.tracking import containing_exit, driven, working
from stepscope.adapters.common.workflow import Subject
from stepscope.errors import StoreError, ValueRefused
from stepscope.history.document import CheckpointDocument
from stepscope.history.records import Failure, Note, Route, Status
from stepscope.runtime.failures import failure_of
from stepscope.runtime.live_output import OutputChunk
from stepscope.runtime.notes import Notebook, current_notebook, overhearer
from stepscope.values.tree import Tree


class Take(ABC):
    def __init__(self, subject: Subject, stage: Stage) -> None:
        self.subject = subject
        self.stage = stage
        self.codec = subject.codec
        self.run = Recording(stage.record_store, stage.limit)
        self.scene = Scene(subject.topology, about={"framework": subject.framework.extra})
        self.is_scripted = self.was_scripted = False
        """Whether a script drives it, and answers its requests."""
        self.is_original = True
        """Whether it is the first branch of a run that was started."""
        self.is_driven = self.is_abandoned = False
        self.refusal: Failure | None = None
        """Why it never got to step 0."""
        self._tasks: dict[object, asyncio.Task[Any]] = {}
        """What `abandon` cancels: the drive, and each node's work."""
        self._failures: list[tuple[BaseException, Failure]] = []
        for warning in subject.framework.warnings():
            self.warn(warning)

    @abstractmethod
    async def begin(self, message: Any) -> None:
        """Run the framework from the input until it stops."""

    @abstractmethod
    async def seed(self, document: CheckpointDocument) -> None:
        """Put the workflow's objects, and the scene's parcels and questions, where a checkpoint has them."""

    @abstractmethod
    async def go_on(self, answers: dict[str, Any]) -> None:
        """Run the framework from where the scene stands until it stops. Answers are by the framework's ids."""

    @abstractmethod
    def answer_for(self, id: str, given: Any) -> Any:
        """Convert a person's answer. Raises ValueRefused."""

    def warn(self, text: str) -> None:
        if text not in self.scene.warnings:
            self.scene.warnings = [*self.scene.warnings, text]

    def _turn(self, record: Callable[[], None] | None) -> Future[None]:
        gate = self.stage.gate
        with gate.lock:
            if self.is_scripted and (inside := working.get()):  # it stands still as soon as its nested graph does
                self._tasks.pop(inside[1], None)
            if self.run.head and self.run.step >= self.run.limit and not self.is_abandoned and not self.run.ending:
                self.end(Status.LIMIT_REACHED, f"The run reached its limit of {self.run.limit:,} supersteps.")
                self.abandon()
            if not self.is_abandoned:
                return gate.wait(self, record)
        future = gate.never() if self.is_scripted else Future()
        if not self.is_scripted:
            future.cancel()
        return future

    def hold(self) -> Future[None]:
        """Done when the next step may begin."""
        return self._turn(None)

    def record(self, update: Callable[[], None]) -> Future[None]:
        """Done when `update` has brought the scene up to date, and that is stored as a checkpoint."""

        def commit() -> None:
            with self.storing():
                update()
                self._commit()

        return self._turn(commit)

    @contextlib.contextmanager
    def storing(self) -> Iterator[None]:
        """Frameworks swallow errors, or would show them to the user's code, so a failure here ends the run."""
        with self.stage.gate.lock:
            try:
                yield
            except Exception as error:
                failure = failure_of("", error)
                if not isinstance(error, StoreError):
                    failure.message = f"Stepscope could not record this step: {failure.message}"
                self.refusal = None if self.run.head else failure
                self.run.fail_to_store(failure)
                self.abandon()

    def _commit(self) -> None:
        run = self.run
        scene = self.scene
        scene.topology = self.subject.topology
        for name in self.codec.not_stored:
            self.warn(f"A {name} cannot be stored. Restoring in place keeps it, but a new run cannot go on with it.")
        self._failures.clear()
        is_first = not run.head
        if is_first:
            run.begin(scene.topology.name, self.stage.target)
        run.add(scene, "start" if is_first else "step")
        if not self.is_scripted:
            self.ask()
        self.stage.current = self
        if scene.is_idle and not scene.questions:
            run.end(Status.FINISHED)
        else:
            run.note(Status.WAITING if scene.is_idle else Status.RUNNING)

    def ask(self) -> None:
        """Queue the open requests for people to answer."""
        run = self.run
        questions = self.scene.questions
        for id, slot in self.slots().items():
            if run.writer is not None and id in questions:
                run.desk.ask(run.writer, slot, questions[id])

    def end(self, status: Status, reason: str = "", failures: list[Failure] | None = None) -> None:
        with self.storing():
            self.run.end(status, reason, failures or ())
        self.stage.wake()

    def stopped_by(self, error: BaseException) -> None:
        """The framework gave up with this error."""
        if self.is_abandoned or self.run.ending:
            return
        if not isinstance(error, (Exception, SystemExit)):
            if not self.scene.is_idle:
                self.end(Status.CANCELLED)
            return
        known = [failure for raised, failure in self._failures if raised is error or raised is error.__cause__]
        failure = known[0] if known else failure_of("", error)
        if not self.run.head:
            self.refusal = self.refusal or failure
        self.end(Status.FAILED, str(failure), [failure])

    def say(self, kind: str, text: str, data: Tree = None) -> None:
        """Streamed text or an event, from the node whose code runs."""
        if text and (notebook := current_notebook.get()) is not None:
            notebook.add(kind, text, data)
            self._overhear(notebook.executor, Note(kind, text, data))

    def _overhear(self, executor: str, note: Note) -> None:
        if not self.is_abandoned:
            self.stage.tell(OutputChunk(self.run.step + 1, executor, note))

    @contextlib.contextmanager
    def doing(self, work: Work) -> Iterator[None]:
        """Around a node's code."""
        notebook = Notebook(work.executor)
        clock = self.stage.gate.clock
        tokens = working.set((self, work)), current_notebook.set(notebook), overhearer.set(self._overhear)
        work.began = clock()
        try:
            yield
        except Exception as error:
            failure = failure_of(work.executor, error, work.parcel.value, notebook.notes())
            self._failures.append((error, from_users_code_on(failure)))
            raise
        finally:
            work.took = clock() - work.began
            work.notes = notebook.notes()
            working.reset(tokens[0])
            current_notebook.reset(tokens[1])
            overhearer.reset(tokens[2])

    async def do(self, work: Work, code: Coroutine[Any, Any, Any]) -> Any:
        """Await a node's code. If the take is given up, it is cancelled, but a script does not get to know."""
        task = asyncio.current_task()
        assert task is not None
        self._tasks[work] = task
        try:
            with self.doing(work), containing_exit():
                return await code
        finally:
            self._tasks.pop(work, None)
            if self.is_abandoned and self.is_scripted:
                self.stage.wake()
                await asyncio.wrap_future(self.stage.gate.never())

    def slots(self) -> dict[str, str]:
        """Of the open requests, by the framework's ids."""
        return {each["id"]: slot for slot, each in self.run.document["resume"]["requests"].items()}

    def convert(self, slot: str, given: Any) -> Tree:
        port = self.run.document["requests"][slot]["port"]
        try:
            return self.codec.encode(self.answer_for(self.run.document["resume"]["requests"][slot]["id"], given))
        except ValueRefused as error:
            raise ValueRefused(f"The answer to {port} does not fit. {error}") from None

    def deliver(self, id: str, value: Any) -> Parcel | None:
        """Note that the framework was handed an answer. The next checkpoint shows it."""
        with self.storing():
            run = self.run
            slot = self.slots().get(id) if self.run.head else None
            if slot is not None and run.writer is not None and id in self.scene.questions:
                if slot not in run.desk.answers:
                    run.desk.note_answer(run.writer, slot, self.scene.questions[id], self.codec.encode(value))
                port = run.document["requests"][slot]["port"]
                parcel = Parcel(port, run.desk.answers[slot], [Route(port, reason="it asked for this")])
                self.scene.answers[slot] = run.desk.id_of(slot), parcel
                self.scene.questions.pop(id, None)
                self.scene.is_idle = False
                return parcel
        return None

    def drive(self, code: Callable[[], Coroutine[Any, Any, None]], loop: asyncio.AbstractEventLoop) -> None:
        async def running() -> None:
            driven.set(self)
            head = self.run.head
            try:
                if not self.is_abandoned:
                    await code()
                if self.run.head == head and not self.run.ending:
                    raise ValueRefused(f"{self.subject.framework.name} stopped without taking a step.")
            except (Exception, SystemExit) as error:
                self.stopped_by(error)

        def ended(task: "asyncio.Task[None]") -> None:
            if task.cancelled():
                self.stopped_by(asyncio.CancelledError())
            del self._tasks[self]
            self.is_driven = False
            self.stage.wake()

        def create() -> None:
            task = self._tasks[self] = loop.create_task(running())
            task.add_done_callback(ended)

        self.is_driven = True
        self.was_scripted = False
        loop.call_soon_threadsafe(create)

    @property
    def lingers(self) -> bool:
        return self.is_driven or bool(self._tasks)

    def abandon(self) -> None:
        """Nothing more of it is recorded. A script stays where it is, so that what it has opened stays open."""
        with self.stage.gate.lock:
            if not self.is_abandoned:
                self.is_abandoned = True
                self.stage.gate.dismiss(self, freeze=self.is_scripted)
                for task in set(self._tasks.values()):
                    with contextlib.suppress(RuntimeError):  # its loop has closed
                        task.get_loop().call_soon_threadsafe(task.cancel)
        self.stage.wake()
