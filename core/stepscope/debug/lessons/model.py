"""A lesson as plain data, and the words that its file may use."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

PANES = (
    *("checkpoints", "runs", "review", "inbox", "state", "messages", "code", "source"),
    *("timeline", "plots", "log", "diff", "compare", "breakpoints", "calls", "effects", "memory"),
)
RENAMED_PANES = {"effects": "calls", "source": "code", "inbox": "review"}
"""The earlier names that lessons may still use."""
BUTTONS = ("run", "step", "step-back", "kill", "restore", "rehydrate", "fork", "back-to-live", "audit", "bypass")

NOTHING = "nothing"
NUMBER = "a step's number"
PANE = "a pane"
TEXT = "some text"
ASSIGNMENT = "PATH=VALUE"
CONTROLS = {**dict.fromkeys((*BUTTONS, *PANES), NOTHING), "checkpoint": NUMBER, "node": TEXT, "value": TEXT}
"""What can be pointed at, with what follows each word."""
MOVES = {
    **dict.fromkeys(("run", "step", "kill", "restore", "rehydrate", "audit", "bypass"), NOTHING),
    "select": NUMBER,
    "answer": TEXT,
    "fork": ASSIGNMENT,
    "open": PANE,
}
"""What a lesson can do for the learner."""


def is_lesson_file(path: str | Path) -> bool:
    return str(path).lower().endswith((".lesson.yaml", ".lesson.yml"))


class Instruction(NamedTuple):
    """A control or a move, such as `select 6`."""

    word: str
    rest: str = ""


@dataclass(frozen=True)
class LessonScene:
    """A workflow with an empty store, in a scratch folder that has copies of `files`."""

    files: tuple[Path, ...]
    """The workflow's own is first."""
    name: str = ""
    prepare: tuple[Instruction, ...] = ()
    separate_process: bool = False
    shows: str = ""
    """A file in the scratch folder that stays in view."""


@dataclass(frozen=True)
class LessonStep:
    """One step of a lesson: a text to read, a prediction to make or a task to do."""

    say: str
    code: str = ""
    scene: LessonScene | None = None
    """It begins with this step."""
    point: Instruction | None = None
    choices: tuple[str, ...] = ()
    right: str = ""
    done: dict[str, Any] = field(default_factory=dict)
    do: tuple[Instruction, ...] = ()

    @property
    def is_task(self) -> bool:
        return bool(self.done)


@dataclass(frozen=True)
class Lesson:
    """A lesson, as read from its file."""

    file: Path
    title: str
    steps: tuple[LessonStep, ...]

    def scene_start(self, index: int) -> int:
        return max(number for number in range(index + 1) if self.steps[number].scene)

    def scene_at(self, index: int) -> LessonScene:
        scene = self.steps[self.scene_start(index)].scene
        assert scene is not None
        return scene

    def next_task(self, index: int) -> LessonStep | None:
        """From this step on, within its scene."""
        tasks = (number for number in range(index, len(self.steps)) if self.steps[number].is_task)
        first = next(tasks, None)
        if first is None or self.scene_start(first) > index:
            return None
        return self.steps[first]

    def prediction_settled_at(self, index: int) -> int | None:
        """A prediction is settled once the tasks that follow it are done."""
        earlier = next((number for number in reversed(range(index)) if not self.steps[number].is_task), None)
        if earlier is None or not self.steps[earlier].choices or self.steps[index].is_task:
            return None
        return earlier
