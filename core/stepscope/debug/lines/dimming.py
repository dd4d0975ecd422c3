"""Which lines of a file did not run. A line of which that is not known counts as having run."""

from collections.abc import Container, Iterator

from stepscope.debug.lines.index import LineIndex, StackFrame
from stepscope.debug.lines.outline import SourceScope


class Dimming:
    """Finds the lines that did not run: in this call for a function on the stack, and in the step for any other."""

    def __init__(self, index: LineIndex) -> None:
        self._index = index
        self._recording = index.recording
        self._by_scope: dict[str, dict[SourceScope, set[int]]] = {}

    def in_step(self, file: str) -> dict[SourceScope, set[int]]:
        """For a recording that has the whole step. Lines outside functions ran when the file was loaded."""
        if file not in self._by_scope:
            ran = self._index.moments_by_line[file]
            functions = [scope for scope in self._index.outline(file).walk() if scope.is_function]
            self._by_scope[file] = {scope: _idle_in_step(scope, ran) for scope in functions}
        return self._by_scope[file]

    def in_call(self, frame: StackFrame, scope: SourceScope) -> set[int]:
        """For a call that has ended. If its beginning is missing, lines before the first known one may have run."""
        lines = self._index.lines_of(frame.number)
        idle = set(_idle_lines(scope, {*lines, frame.line}))
        if self._index.has_beginning(frame.number):
            return idle
        return _after(idle, scope, next(iter(lines), frame.line))

    def in_running_call(self, frame: StackFrame, scope: SourceScope, stopped_at: int) -> set[int]:
        """Only lines that it has passed by."""
        return {line for line in self.in_call(frame, scope) if line < stopped_at}

    def after_failure(self, frame: StackFrame, scope: SourceScope) -> set[int]:
        """For a call of which only the line that failed is known."""
        return _after(set(_idle_lines(scope, {frame.line})), scope, frame.line)


def _after(idle: set[int], scope: SourceScope, line: int) -> set[int]:
    """Those that cannot have run before this line, nor while an exception was leaving it."""
    last = max((lines[-1] for lines in scope.repeatable if line in lines), default=line)
    return {each for each in idle if each > last}


def _idle_in_step(scope: SourceScope, ran: Container[int]) -> set[int]:
    if any(line in ran for line in scope.statements):
        return set(_idle_lines(scope, ran))
    return {line for line in scope.lines if line not in ran}


def _idle_lines(scope: SourceScope, ran: Container[int]) -> Iterator[int]:
    """Comments, `else:` and docstrings go with the statement that follows them."""
    ends_of_definitions = {each.lines.start: each.lines.stop for each in scope.children if not each.is_expression}
    start = None
    for statement in scope.each_statement():
        start = statement.lines.start if start is None else start
        if not statement.has_code:
            continue
        stop = ends_of_definitions.get(statement.lines.start, statement.lines.stop)
        if not any(line in ran for line in statement.lines):
            yield from range(start, stop)
        start = stop
