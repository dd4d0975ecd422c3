"""What the user is asked before a workflow's steps are replayed, and the memory of their yes."""

import os
from dataclasses import replace
from pathlib import Path

from stepscope.adapters.targets import Target
from stepscope.debug.control.reruns import rerun_question
from stepscope.debug.saved_files import saved_file
from stepscope.errors import StepscopeError
from stepscope.history.document import CheckpointDocument, script_run_number
from stepscope.history.stores.files import write_atomically
from stepscope_resources.home import PRIVATE_FOLDER


def replay_question(target: Target, document: CheckpointDocument) -> str:
    question = (
        f"To show a step's lines, Stepscope runs that step of {target.title} again, in a separate process. "
        "Recorded model calls, tool calls and effects are not made again, and nothing is stored in the run. "
        "Whatever else the code does, such as writing a file or sending a request, happens again."
    )
    if script_run_number(document):
        question += f" {rerun_question(target, document)}"
    return question


def _name_of(target: Target) -> str:
    """A script is the same workflow whatever its arguments."""
    return str(replace(target, arguments=()))


def _file_of(target: Target) -> Path:
    return saved_file("replays", _name_of(target), suffix="")


def has_consent(target: Target) -> bool:
    return os.path.exists(_file_of(target))


def remember_consent(target: Target) -> None:
    file = _file_of(target)
    try:
        write_atomically(file, os.fsencode(_name_of(target)), PRIVATE_FOLDER)
    except OSError as error:
        raise StepscopeError(f"Your answer cannot be remembered in {file}: {error.strerror}.") from error
