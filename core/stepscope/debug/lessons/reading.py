"""Finds and reads lesson files. That runs no code, and every mistake is named with its line."""

import os
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from stepscope.adapters.targets import parse_target
from stepscope.debug.lessons import model
from stepscope.debug.lessons.completion import FACTS
from stepscope.debug.lessons.model import Instruction, Lesson, LessonScene, LessonStep, is_lesson_file
from stepscope.design.model.design import DesignError, Problem, error_at
from stepscope.design.model.object_schema import object_schema
from stepscope.design.yaml.schema_reader import SchemaReader
from stepscope.design.yaml.syntax import YamlNode, parse
from stepscope.design.yaml.textfile import decode, missing_file, read_bytes
from stepscope.errors import StepscopeError
from stepscope.values.expressions import ParsedExpression
from stepscope.values.schemas import Schema, did_you_mean

VERSION = 1
MAX_STEPS = 100
MAX_TEXT = 600
MAX_CHOICES = 4

_TEXT: Schema = {"type": "string"}
_SHORT: Schema = {"type": "string", "format": "short"}
_MOVES: Schema = {"type": "array", "items": {"type": "string", "format": "move"}, "minItems": 1}
_SCENE = object_schema(
    "workflow",
    workflow=_TEXT,
    files={"type": "array", "items": _TEXT},
    prepare=_MOVES,
    separate_process={"type": "boolean"},
    shows=_TEXT,
)
_STEP = object_schema(
    "say",
    scene=_SCENE,
    say=_SHORT,
    code=_SHORT,
    point={"type": "string", "format": "control"},
    choices={"type": "array", "items": _SHORT, "minItems": 2, "maxItems": MAX_CHOICES},
    right=_SHORT,
    done=object_schema(**FACTS),
    do=_MOVES,
)
_LESSON = object_schema(
    *("lesson", "title", "steps"),
    lesson={"type": "integer", "enum": [VERSION]},
    title=_SHORT,
    steps={"type": "array", "items": _STEP, "minItems": 1, "maxItems": MAX_STEPS},
)


class LessonListing(NamedTuple):
    """A lesson file as a menu lists it."""

    file: Path
    title: str
    is_sound: bool


def shipped_folder() -> Path:
    return Path(str(resources.files("stepscope_resources"))) / "lessons"


def lessons_in(folder: Path) -> list[LessonListing]:
    """By file name, with 2 before 10. One that has mistakes is listed too, so that opening it can name them."""

    def order(name: str) -> tuple[int, str]:
        return len(name) - len(name.lstrip("0123456789")) or len(name) + 99, name.lower()

    def listed(file: Path) -> LessonListing:
        try:
            return LessonListing(file, read_lesson(file).title, True)
        except DesignError:
            return LessonListing(file, file.name, False)

    try:
        names = [name for name in os.listdir(folder) if is_lesson_file(name) and not name.startswith(".")]
    except OSError as error:
        raise StepscopeError(f"The lessons in {folder} cannot be read: {error.strerror}.") from None
    return [listed(folder / name) for name in sorted(names, key=order)]


def check_lesson(file: Path) -> list[Problem]:
    try:
        read_lesson(file)
    except DesignError as error:
        return error.problems
    return []


def read_lesson(file: Path) -> Lesson:
    """Raises DesignError."""
    root = parse(decode(read_bytes(file), file).text, file)
    if root.kind != "map":
        raise error_at(file, root.line, f"A lesson begins with the line 'lesson: {VERSION}'.")
    problems: list[Problem] = []
    found = SchemaReader(lambda line, text: problems.append(Problem(file, line, text)), _check_text).read(
        root, _LESSON, "A lesson"
    )
    if not problems:
        nodes = root.values["steps"].items
        for index, (step, node) in enumerate(zip(found["steps"], nodes, strict=True)):
            mistakes = _step_mistakes(step, node, file.parent, is_first=index == 0, is_last=index == len(nodes) - 1)
            problems += [Problem(file, where.line, text) for where, text in mistakes]
    if problems:
        raise DesignError(sorted(problems, key=lambda problem: problem.line))
    return Lesson(file, " ".join(found["title"].split()), tuple(_step(each, file.parent) for each in found["steps"]))


def _instruction(text: str) -> Instruction:
    return Instruction(*text.strip().split(maxsplit=1) or [""])


def _instructions(texts: Iterable[str]) -> tuple[Instruction, ...]:
    return tuple(map(_instruction, texts))


def _check_instruction(instruction: Instruction, known: Mapping[str, str]) -> str | None:
    word, rest = instruction
    if word not in known:
        return f"There is no {word!r}.{did_you_mean(word.lower(), known) or ' There are: ' + ', '.join(known) + '.'}"
    fits = {
        model.NOTHING: not rest,
        model.NUMBER: rest.isdecimal() and len(rest) < 10,
        model.PANE: rest in model.PANES,
        model.TEXT: bool(rest),
        model.ASSIGNMENT: "=" in rest,
    }
    hint = ""
    if known[word] == model.PANE:
        hint = did_you_mean(rest.lower(), model.PANES)
    if fits[known[word]]:
        return None
    return f"After {word!r} comes {known[word]}.{hint}"


def _check_text(text: str, schema: Schema) -> str | None:
    if schema["format"] == "move":
        return _check_instruction(_instruction(text), model.MOVES)
    if schema["format"] == "control":
        return _check_instruction(_instruction(text), model.CONTROLS)
    if schema["format"] == "short":
        if not text.strip() or len(text) > MAX_TEXT:
            return f"Write from 1 to {MAX_TEXT} characters."
        return None
    try:
        ParsedExpression(text)
    except StepscopeError as error:
        return str(error)
    return None


def _step_mistakes(
    step: dict[str, Any], node: YamlNode, folder: Path, *, is_first: bool, is_last: bool
) -> Iterator[tuple[YamlNode, str]]:
    if is_first and "scene" not in step:
        yield node, "The first step needs a scene, such as 'scene: {workflow: example:guess}'."
    for one, other in (("choices", "right"), ("right", "choices"), ("done", "do"), ("do", "done")):
        if one in step and other not in step:
            yield node.keys[one], f"A step with {one!r} needs {other!r} too."
    if step.get("done") == {}:
        yield node.keys["done"], f"done needs at least one of: {', '.join(FACTS)}."
    if "choices" in step and "done" in step:
        yield node, "A step asks for a prediction or sets a task, not both. Make it two steps."
    elif is_last and ("choices" in step or "done" in step):
        yield node, "The last step only says something. Add one that sums up."
    if "choices" in step and "right" in step and step["right"] not in step["choices"]:
        yield node.values["right"], f"right must be one of the choices.{did_you_mean(step['right'], step['choices'])}"
    if "scene" in step:
        yield from _scene_mistakes(step["scene"], node.values["scene"], folder)


def _scene_mistakes(scene: dict[str, Any], node: YamlNode, folder: Path) -> Iterator[tuple[YamlNode, str]]:
    try:
        _workflow(scene["workflow"], folder)
    except StepscopeError as error:
        yield node.values["workflow"], str(error)
    for name in scene.get("files", ()):
        if not os.path.isfile(folder / name):
            yield node.values["files"], missing_file(folder / name, name)
    if any(sign in scene.get("shows", "") for sign in "/\\\0"):
        yield node.values["shows"], "shows is the name of a file beside the workflow, without a folder."


def _workflow(text: str, folder: Path) -> tuple[Path, str]:
    target = parse_target(text if text.startswith("example:") else str(folder / text))
    if target.file is None:
        raise StepscopeError("A lesson's workflow is a file, or an example.")
    return target.file, target.name


def _scene(found: dict[str, Any], folder: Path) -> LessonScene:
    file, name = _workflow(found["workflow"], folder)
    files = file, *(folder / each for each in found.get("files", ()))
    return LessonScene(
        files,
        name,
        _instructions(found.get("prepare", ())),
        found.get("separate_process", False),
        found.get("shows", ""),
    )


def _step(found: dict[str, Any], folder: Path) -> LessonStep:
    return LessonStep(
        say=found["say"].strip(),
        code=found.get("code", "").rstrip(),
        scene=_scene(found["scene"], folder) if "scene" in found else None,
        point=_instruction(found["point"]) if "point" in found else None,
        choices=tuple(found.get("choices", ())),
        right=found.get("right", ""),
        done=found.get("done", {}),
        do=_instructions(found.get("do", ())),
    )
