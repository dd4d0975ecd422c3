"""Finds a line again after its file was edited, and the line at which Python can stop for a statement."""

import ast
import dis
import warnings
import zlib
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from types import CodeType

from stepscope.errors import StepscopeError

LineChecksums = tuple[int, ...]
"""A checksum for each line of a file. It tells how lines have moved, without keeping their text."""

_PROLOGUE = ("RESUME", "RETURN_GENERATOR", "MAKE_CELL", "COPY_FREE_VARS")


def line_checksums(source: str | bytes) -> LineChecksums:
    data = source.encode(errors="replace") if isinstance(source, str) else source
    return tuple(zlib.crc32(line.strip()) for line in data.splitlines())


def moved_line(line: int, old: LineChecksums, new: LineChecksums) -> int:
    """Where a line of `old` is in `new`. One that was deleted gives way to the next."""
    if old == new or not old or not new:
        return line
    for how, start, stop, new_start, new_stop in _edits(old, new):
        if not start < line <= stop:
            continue
        if how != "equal" and old.count(old[line - 1]) == new.count(old[line - 1]) == 1:  # as when a function is moved
            return new.index(old[line - 1]) + 1
        return min(new_start + line - start, max(new_stop, new_start + 1), len(new))
    return line


@lru_cache(maxsize=16)
def _edits(old: LineChecksums, new: LineChecksums) -> Sequence[tuple[str, int, int, int, int]]:
    return SequenceMatcher(None, old, new, autojunk=False).get_opcodes()


def line_that_runs(source: str | bytes, line: int) -> int:
    """The line at which to stop for a breakpoint on `line`. Raises StepscopeError if there is none."""
    tree, running = _compiled(source)
    if not 1 <= line <= len(source.splitlines()):
        raise StepscopeError(f"The file has no line {line}.")
    for statement, lines in sorted(_statements(tree), key=lambda each: each[1].start):
        own = [each for each in running if each in lines]
        if lines.stop <= line or not own:
            continue
        if line in own and line != lines.start:
            return line
        # `return (` runs after the lines below it. Only a loop's first line runs on every pass.
        return lines.start if isinstance(statement, (ast.For, ast.AsyncFor)) else own[0]
    raise StepscopeError(f"No code runs at line {line} or after it.")


def has_code(source: str | bytes, line: int) -> bool:
    """Whether a line can ever run. True if the source is too broken to tell."""
    try:
        _, running = _compiled(source)
    except StepscopeError:
        return True
    return line in running


def is_in_function(source: str | bytes, line: int) -> bool:
    tree, _ = _compiled(source)
    functions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
    return any(isinstance(each, functions) and line in _lines_of(each) for each in ast.walk(tree))


@lru_cache(maxsize=16)
def _compiled(source: str | bytes) -> tuple[ast.Module, list[int]]:
    """The tree, and the lines that have instructions, in their order."""
    try:
        with warnings.catch_warnings(action="ignore"):  # loading the file gives them
            tree = ast.parse(source)
            code = compile(tree, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        cause = f"{error.msg} in line {error.lineno}" if isinstance(error, SyntaxError) and error.lineno else error
        raise StepscopeError(f"The file is not valid Python: {cause}.") from None
    return tree, list(dict.fromkeys(_running_lines(code)))


def _running_lines(code: CodeType) -> Iterator[int]:
    for each in dis.get_instructions(code):
        if each.positions and each.positions.lineno and each.opname not in _PROLOGUE:
            yield each.positions.lineno
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _running_lines(constant)


def _lines_of(node: ast.stmt | ast.expr | ast.ExceptHandler | ast.pattern) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _statements(tree: ast.Module) -> Iterator[tuple[ast.AST, range]]:
    """Each with its lines, but for those of its body. A definition is left out, so that it stands for its body."""
    for node in ast.walk(tree):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            continue
        if isinstance(node, ast.match_case):
            yield node, _lines_of(node.pattern)
        elif isinstance(node, ast.Match):
            yield node, range(node.lineno, _lines_of(node.subject).stop)
        elif isinstance(node, (ast.stmt, ast.ExceptHandler)):
            body = getattr(node, "body", None)
            yield node, range(node.lineno, max(body[0].lineno, node.lineno + 1)) if body else _lines_of(node)
