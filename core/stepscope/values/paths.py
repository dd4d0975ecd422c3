"""Paths as people write them: `judge.tries`, `notes[3]["first name"]`."""

import json
import re
from collections.abc import Iterable

from stepscope.errors import StepscopeError

Step = str | int
Steps = tuple[Step, ...]

_NAME = r"[^\s./\[\]=\"']+"
_STEP = re.compile(
    rf"""[./](?P<name>{_NAME})|\[(?P<index>-?\d{{1,18}})\]|\[(?P<key>"(?:[^"\\]|\\.)*")\]|\['(?P<raw>[^']*)'\]"""
)


def format_steps(steps: Iterable[Step]) -> str:
    return "".join(map(_format_step, steps)).removeprefix(".")


def _format_step(step: Step) -> str:
    if isinstance(step, str) and step.isidentifier():
        return f".{step}"
    return f"[{json.dumps(step, ensure_ascii=False)}]"


def split_path(text: str) -> tuple[Steps, str]:
    """The steps that `text` begins with, and the rest of it."""
    text = text.lstrip()
    if not text.startswith("["):
        text = "." + text
    steps: list[Step] = []
    position = 0
    while match := _STEP.match(text, position):
        if match["index"]:
            steps.append(int(match["index"]))
        elif match["key"]:
            try:
                steps.append(json.loads(match["key"]))
            except ValueError:
                break
        else:
            steps.append(match["name"] or match["raw"])
        position = match.end()
    return tuple(steps), text[position:].strip()


def parse_path(text: str) -> Steps:
    steps, rest = split_path(text)
    if rest or not steps:
        raise StepscopeError(f"{text!r} is not a path. Write it like judge.tries, shared.notes[0] or message.")
    return steps


def split_assignment(text: str, what: str) -> tuple[str, str]:
    """The two sides of `judge.tries=0`. `what` begins the sentence that refuses any other text."""
    steps, rest = split_path(text)
    if not steps or not rest.startswith("="):
        raise StepscopeError(f"{what} PATH=JSON, as in judge.tries=0, not {text!r}.")
    return text[: text.rindex(rest)].strip(), rest[1:].strip()
