"""One graph of a run, the outermost or a nested one, for as long as one invocation of it lasts."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec
from langgraph.errors import GraphBubbleUp, GraphInterrupt, GraphRecursionError
from langgraph.types import Command

from stepscope.adapters.common.snapshot import Parcel, Question, Work
from stepscope.adapters.common.workflow import segment
from stepscope.adapters.langgraph import internals
from stepscope.adapters.langgraph.channels import (
    ERROR,
    INTERRUPT,
    NO_TASK,
    START,
    Due,
    Ran,
    Router,
    forget_children,
    frame_of,
    is_state,
    owner_for,
    task_entry,
)
from stepscope.adapters.langgraph.execution import PAUSE, GraphTake
from stepscope.adapters.langgraph.internals import Loop, Waits
from stepscope.graph.topology import child_of
from stepscope.history.records import Note, Route
from stepscope.values.tree import MISSING, Tree

_CONTINUE = {"enum": ["continue"], "default": "continue"}


def is_call(task: Any) -> bool:
    """Whether it is a call of a `@task` function, which belongs to the node that made it."""
    return len(task.path) > 2 and isinstance(task.path[1], tuple)


class Level:
    def __init__(self, take: GraphTake, loop: Loop, parent: "Level | None" = None, path: str = "") -> None:
        self.take = take
        self.loop = loop
        self.parent = parent
        self.path = path
        self.namespace = loop.namespace
        self._scene = take.scene
        self._encode = take.codec.encode
        self.tasks: Mapping[str, Any] = {}
        """Those of the step in progress."""
        self._works: dict[str, Work] = {}
        self._interrupted: list[Work] = []
        """Of nested graphs too, until the outermost one stops."""

    @property
    def _frame(self) -> Tree:
        return self._scene.frames.get(self.namespace)

    def work_for(self, task: Any) -> Work:
        executor = child_of(self.path, segment(task.name))
        parcel = self.take.parcels.get(task.id) or Parcel("", self._encode(task.input), [Route(executor)])
        info = self.take.subject.topology.node(executor)
        work = self._works[task.id] = Work(executor, parcel, next(iter(info.lines), "") if info else "")
        return work

    def before_tasks(self, loop: Loop) -> Waits:
        take = self.take
        is_first = not self.tasks
        self.loop = loop
        if [task.name for task in loop.tasks.values()] != [START]:
            if self.tasks or not take.run.head:
                yield take.record(self._commit)
            else:
                with take.storing():
                    self._resume()
            if is_first and self.parent is None and take.is_scripted:
                take.take_answers(self._scripts_answers())
            yield take.hold()
            with take.storing():
                self._scene.parcels.pop(self.namespace, None)
                self._change_frame(begun=True)
        self.tasks = loop.tasks
        self._works = {}

    def _change_frame(self, **changes: Tree) -> None:
        if self._frame is not None:
            self._scene.frames[self.namespace] = self._frame | changes

    def _resume(self) -> None:
        """The graph goes on from a checkpoint, which is ours unless a script's own store held it."""
        old = self._frame
        if old is None or old["checkpoint"]["id"] != self.loop.checkpoint["id"]:
            self._capture([])
            return
        self._note_values(old["owner"])  # a Command may have brought an update
        self._scene.is_idle = False
        for task in self.loop.tasks.values() if not old["begun"] else ():
            internals.begin_afresh(task)

    def _scripts_answers(self) -> dict[str, Any]:
        resume = self.loop.input.resume if isinstance(self.loop.input, Command) else None
        pauses = {id: "continue" for id in self._scene.questions if id.startswith(PAUSE)}
        asked = list(self._frame["asks"]) if self._frame else []
        if isinstance(resume, dict) and resume and resume.keys() <= set(asked):
            return pauses | resume
        return pauses | ({} if resume is None else dict.fromkeys(asked[:1], resume))

    def _note_values(self, owner: str) -> dict[str, Tree]:
        values = {name: self._encode(value) for name, value in self.loop.values().items()}
        self._scene.shared[owner] = {name: tree for name, tree in values.items() if is_state(name)}
        return values

    def _commit(self) -> None:
        ran = []
        earlier = self._frame.get("notes", {}) if self._frame else {}
        for id, task in self.tasks.items():
            if not is_call(task):
                work = self._works.get(id) or self.work_for(task)
                work.notes = work.notes or msgspec.convert(earlier.get(id, []), list[Note])
                ran.append(Ran(task.name, work, [(channel, self._encode(value)) for channel, value in task.writes]))
                self.take.parcels.pop(id, None)
        forget_children(self._scene, self.namespace)
        self._scene.works += [*self._interrupted, *(each.work for each in ran if each.work)]
        self._interrupted = []
        self._capture(ran)

    def _capture(self, ran: list[Ran]) -> None:
        scene = self._scene
        subject = self.take.subject
        owner = owner_for(self._scene, self.namespace, self.path)
        frame = frame_of(self.loop.checkpoint, self.path, owner, self._note_values(owner))
        for each in ran:
            if each.work is not None:
                each.work.writes = {(owner, key): tree for key, tree in each.update.items()}
        tasks = list(self.loop.tasks.values())
        sends = [task.path[1] if isinstance(task.path[1], int) else None for task in tasks]
        due = [Due(t.name, MISSING if n is None else self._encode(t.input)) for t, n in zip(tasks, sends, strict=True)]
        router = Router(scene, subject.topology, self.path, owner)
        parcels = router.route(ran, due, None if ran else self._encode(self.loop.input))
        subject.learn_edges(router.taken)
        for task, parcel, send in zip(tasks, parcels, sends, strict=True):
            self.take.parcels[task.id] = parcel
            frame["tasks"].append(task_entry(task.id, task.name, parcel, send))
        scene.frames[self.namespace] = frame
        scene.parcels[self.namespace] = router.parcels
        level: Level | None = self
        while level is not None:
            level._note_writes()
            level = level.parent
        if self.parent is None:
            scene.questions = {}
            scene.is_idle = not tasks

    def _note_writes(self) -> None:
        """Those of the tasks that have finished or asked, which then do not run again, or get their answer."""
        pending = [
            each for each in self.loop.pending_writes if each[0] != NO_TASK and not each[1].startswith("__error")
        ]
        asks = {asked.id: task for task, channel, value in pending if channel == INTERRUPT for asked in _each(value)}
        # A @task's interrupt comes up through the node that called it, and only that node is in the graph.
        asks |= {
            asked.id: task
            for task, channel, value in pending
            if channel == INTERRUPT and task in self.take.parcels
            for asked in _each(value)
        }
        self._change_frame(writes=[[task, channel, self._encode(value)] for task, channel, value in pending], asks=asks)

    def at_exit(self, loop: Loop, error: BaseException | None) -> Waits:
        take = self.take
        self.loop = loop
        is_asking = any(channel == INTERRUPT for _, channel, _ in loop.pending_writes)
        if take.is_abandoned or take.run.ending:
            pass
        elif loop.status in ("interrupt_before", "interrupt_after") and isinstance(error, GraphInterrupt):
            yield take.record(partial(self._pause, loop.status))
        elif isinstance(error, GraphInterrupt) or (is_asking and isinstance(error, GeneratorExit)):
            if self.parent is None:
                yield take.record(self._ask)
            else:
                with take.storing():
                    self._hand_up()
                return
        elif error is None and self.tasks:
            yield take.record(self._finish)
            if loop.status == "out_of_steps" and self.parent is None:
                take.stopped_by(GraphRecursionError("The graph reached its recursion_limit without ending."))
        elif error is not None:
            if self.parent is None:
                take.stopped_by(error)
            elif isinstance(error, GraphBubbleUp):  # a Command for the parent
                self.parent._interrupted += self._works.values()
            return
        if take.is_scripted or (self.parent is not None and not take.is_abandoned):
            yield take.hold()

    def _finish(self) -> None:
        self._commit()
        if self.parent is None and self._scene.is_idle and self._scene.works:
            self._scene.works[-1].outputs.append(self._encode(self.loop.output()))

    def _pause(self, why: str) -> None:
        stopped = [task.name for task in (self.loop.tasks if why == "interrupt_before" else self.tasks).values()]
        wanted = self.loop.arguments()[why]
        names = [name for name in dict.fromkeys(stopped) if wanted == "*" or name in wanted]
        self._commit()
        for route in (route for parcel in self._scene.parcels[self.namespace] for route in parcel.routes):
            if route.status == "delivered":
                route.status = "buffered"
                route.reason = f"{why} stops the graph here"
        data = f"The graph stops {why.removeprefix('interrupt_')} {', '.join(names)}, as its {why} says."
        question = Question(child_of(self.path, segment(names[0])), data, _CONTINUE)
        self._change_frame(begun=True, pause=[question.port, data])
        if self.parent is None:
            self._scene.questions[PAUSE + self.loop.checkpoint["id"]] = question
            self._scene.is_idle = True

    def _hand_up(self) -> None:
        """A step that is interrupted is not committed. The nodes that finished in it count when it is."""
        self._note_writes()
        asking = set(self._frame["asks"].values()) if self._frame else set()
        finished = {task for task, channel, _ in self.loop.pending_writes if channel not in (INTERRUPT, ERROR)} - asking
        notes = {id: msgspec.to_builtins(work.notes) for id, work in self._works.items() if id in finished}
        self._change_frame(notes=(self._frame or {}).get("notes", {}) | notes)
        self._interrupted += [work for id, work in self._works.items() if id not in finished]
        if self.parent is not None:
            self.parent._interrupted += self._interrupted

    def _ask(self) -> None:
        self._hand_up()
        scene = self._scene
        scene.works += self._interrupted
        scene.questions = {}
        scene.is_idle = True
        interrupts = [
            each for _, channel, value in self.loop.pending_writes if channel == INTERRUPT for each in _each(value)
        ]
        ports: dict[str, str] = {}
        for frame in sorted(scene.frames.values(), key=lambda frame: len(frame["path"])):
            nodes = {task["id"]: child_of(frame["path"], segment(task["node"])) for task in frame["tasks"]}
            ports |= {id: nodes[task] for id, task in frame["asks"].items() if task in nodes}
            if "pause" in frame:
                scene.questions[PAUSE + frame["checkpoint"]["id"]] = Question(
                    frame["pause"][0], frame["pause"][1], _CONTINUE
                )
        order = {task["id"]: place for place, task in enumerate(self._frame["tasks"])}
        askers = list(scene.works)
        for asked in sorted(
            {each.id: each for each in interrupts}.values(), key=lambda each: order.get(self._frame["asks"][each.id], 0)
        ):
            port = ports.get(asked.id, self.take.subject.topology.start)
            asker = next((work for work in askers if work.executor == port), None)
            askers = [work for work in askers if work is not asker]
            schema = asked.response_schema if isinstance(asked.response_schema, dict) else {}
            scene.questions[asked.id] = Question(port, self._encode(asked.value), schema, asker)


def _each(interrupts: Any) -> list[Any]:
    return list(interrupts) if isinstance(interrupts, (list, tuple)) else [interrupts]
