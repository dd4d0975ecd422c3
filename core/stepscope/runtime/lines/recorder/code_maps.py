"""Ties the instructions of a function to the statements of its source."""

import dis
import inspect
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType

from stepscope.runtime.lines.recorder.statements import InnerScope, Span, Statement, statements_of

COMPREHENSION_NAMES = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_LOOP_HEADS = ("FOR_ITER", "GET_ANEXT")
_LOOP_CONTROL = ("JUMP", "NOT_TAKEN")


class CodeMap:
    """What the recorder must know of one code object.

    Python reports the lines of a comprehension differently in each version, and never when its variable has just been
    bound. So a pass is found by its first instruction instead.
    """

    def __init__(self, code: CodeType, statements: dict[int, Statement]) -> None:
        self.code = code
        self.statements = statements
        instructions = list(dis.get_instructions(code))
        self.operations = {each.offset: each.opname for each in instructions}
        self.global_names = [each.argval for each in instructions if each.opname.endswith("_GLOBAL")]
        self.assigns_globals = any(each.opname in ("STORE_GLOBAL", "DELETE_GLOBAL") for each in instructions)
        stored = {each.argval for each in instructions if each.opname in ("STORE_DEREF", "DELETE_DEREF")}
        self.assigned_nonlocals = stored.intersection(code.co_freevars)
        self.is_function = bool(code.co_flags & inspect.CO_OPTIMIZED)
        self.has_cells = self.is_function and bool(code.co_cellvars or code.co_freevars)
        self.is_comprehension = code.co_name in COMPREHENSION_NAMES
        self.passes: dict[int, InnerScope] = {}
        """By the offset at which each begins."""
        self.silent: set[int] = set()
        """The offsets at which Python may report a line, though a comprehension only goes round."""
        self._find_passes(instructions)
        self.marked = {*self.passes, *self._unreported_lines(instructions)}
        """The offsets at which a moment may begin though Python reports no line."""
        self.own_scope = self._own_scope()
        """The comprehension or lambda that all of this code is."""

    def _find_passes(self, instructions: list[dis.Instruction]) -> None:
        loop_head: list[int] = []
        offsets: list[int] = []
        binding: InnerScope | None = None
        for each in instructions:
            offsets.append(each.offset)
            if each.opname == "EXTENDED_ARG":  # it counts as a part of the next
                continue
            span = _span_of(each)
            if binding is not None and not (span and binding.targets[-1].holds(span)):
                self.passes[offsets[0]] = binding
                self.silent.add(offsets[0])
                binding = None
            if each.opname in _LOOP_HEADS:
                loop_head = offsets
            for scope in self._comprehensions_around(span):
                assert span is not None
                if any(target.holds(span) for target in scope.targets):
                    self.silent.update(loop_head)
                if scope.targets[-1].holds(span) and each.opname.startswith("STORE"):
                    binding = scope
                if _only_goes_round(each, span, scope):
                    self.silent.update(offsets)
            offsets = []

    def _unreported_lines(self, instructions: list[dis.Instruction]) -> Iterator[int]:
        """Python may count a filter's jump to the line after it, and then does not report that line again."""
        for before, each in pairwise(instructions):
            if before.offset not in self.silent or each.offset in self.silent or (span := _span_of(each)) is None:
                continue
            if any(span.start[0] in scope.body_lines for scope in self._comprehensions_around(span)):
                yield each.offset

    def _comprehensions_around(self, span: Span | None) -> list[InnerScope]:
        if span is None or (statement := self.statements.get(span.start[0])) is None:
            return []
        return [scope for scope in statement.scopes if scope.targets and scope.span.holds(span)]

    def _own_scope(self) -> InnerScope | None:
        code = self.code
        statement = self.statements.get(code.co_firstlineno)
        if self.is_comprehension:
            return min(self.passes.values(), key=lambda scope: scope.span.start, default=None)
        if code.co_name != "<lambda>" or statement is None:
            return None
        names = {*code.co_varnames, *code.co_cellvars}
        lambdas = [scope for scope in statement.scopes if not scope.targets and scope.variables <= names]
        return max(lambdas, key=lambda scope: len(scope.variables), default=None)


def _span_of(instruction: dis.Instruction) -> Span | None:
    line, end_line, column, end_column = instruction.positions or (None,) * 4
    if line is None or end_line is None or column is None or end_column is None:
        return None
    return Span((line, column), (end_line, end_column))


def _only_goes_round(instruction: dis.Instruction, span: Span, scope: InnerScope) -> bool:
    if any(part in instruction.opname for part in _LOOP_CONTROL):
        return True
    is_before_passes = span == scope.span or (scope.source is not None and scope.source.holds(span))
    return not is_before_passes and span.start[0] not in scope.body_lines


class SourceMap:
    """The statements of one file, and the maps of its code objects."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.statements = statements_of(text)
        self._codes: dict[int, CodeMap] = {}

    def map_of(self, code: CodeType) -> CodeMap:
        if id(code) not in self._codes:
            self._codes[id(code)] = CodeMap(code, self.statements)
        return self._codes[id(code)]


@lru_cache(maxsize=64)
def source_map(text: str) -> SourceMap:
    """Recorders share them, since a live run makes one for each call of a handler."""
    return SourceMap(text)
