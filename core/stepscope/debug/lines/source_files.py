"""Reads a source file to show it. A store may name any path, so only small files of code or prompts are read."""

import os
import tokenize

from stepscope.debug.calls.prompt_files import PROMPT_SUFFIXES
from stepscope.errors import StepscopeError

MAX_SOURCE_BYTES = 2_000_000


def check_source(file: str) -> None:
    if not (os.path.isabs(file) and file.lower().endswith((".py", *PROMPT_SUFFIXES)) and os.path.isfile(file)):
        raise StepscopeError(f"The source file {file} is not on this machine.")


def read_source(file: str) -> str:
    check_source(file)
    try:
        if os.path.getsize(file) > MAX_SOURCE_BYTES:
            raise StepscopeError(f"{file} is larger than {MAX_SOURCE_BYTES // 10**6} MB. Open it in your editor.")
        with tokenize.open(file) as source:
            return source.read()
    except (OSError, SyntaxError, UnicodeError) as error:
        raise StepscopeError(f"{file} cannot be shown: {error}") from error


def source_line(file: str, line: int) -> str:
    """Empty if it cannot be read."""
    try:
        return "".join(read_source(file).split("\n")[line - 1 : line]).strip()
    except StepscopeError:
        return ""
