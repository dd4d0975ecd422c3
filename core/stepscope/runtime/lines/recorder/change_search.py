"""Decides which objects to read again after a line, since reading all of them every time would be too slow."""

import ast
import threading
from collections import deque
from collections.abc import Iterable
from types import FrameType, ModuleType
from typing import Any

from stepscope.runtime.lines.recorder.code_maps import CodeMap
from stepscope.runtime.lines.recorder.frames import MODULE_VARIABLES, FrameTrace, ModuleVariables, Variables
from stepscope.runtime.lines.recorder.logs import Journal
from stepscope.runtime.lines.recorder.mirror import ObjectMirror, Watched
from stepscope.runtime.lines.recorder.statements import InnerScope
from stepscope.runtime.lines.recorder.suspects import UNKNOWN, Namespace, Reach, Suspect
from stepscope.runtime.lines.variables.scopes import variables_of

# These count the readings of a small object.
_FIRST_CREDIT = 70_000
_KEPT_FOR_LIBRARY_CALLS = 58_000
_KEPT_FOR_THE_END = 25_000
_MOST_COST_WHEN_CERTAIN = 2_000
_CREDIT_PER_LINE = 1
_FIRST_DEEP_CREDIT = 60_000
_NEARBY_OBJECTS = 40

_MOST_CALLS_PER_LINE = 20
_FEWEST_OBJECTS_FOR_CYCLES = 20_000


class ChangeSearch:
    """The search for what each line changed.

    The objects that the line names are always read. All others are read as long as a credit lasts, which is for
    every line of a short step. Most of it is kept for lines that call a library, which may change anything.
    """

    def __init__(self, journal: Journal, mirror: ObjectMirror) -> None:
        self.running: dict[int, FrameTrace] = {}
        """By thread, the frame whose line is in progress."""
        self._journal = journal
        self._mirror = mirror
        self._modules: dict[int, Watched] = {}
        self._credit = _FIRST_CREDIT
        self._deep_credit = _FIRST_DEEP_CREDIT
        """For looking into an object of which a part has surely changed."""
        self._cost = 0
        self._has_skipped = False
        self._has_skipped_library = False
        self._most_objects = _FEWEST_OBJECTS_FOR_CYCLES

    @property
    def may_have_missed_changes(self) -> bool:
        """Whether a library was called since all objects were last read."""
        return self._has_skipped_library

    def module_of(self, frame: FrameType, code: CodeMap) -> Watched:
        key = id(frame.f_globals)
        if key not in self._modules:
            self._modules[key] = self._mirror.watch(ModuleVariables(frame.f_globals), MODULE_VARIABLES)
        module = self._modules[key]
        if code not in module.value.codes:
            module.value.add_names_of(code)
            self._journal.cause = -1
            self._mirror.check(module)
        return module

    def find_changes(
        self, trace: FrameTrace, frame: FrameType, next_pass: InnerScope | None = None, *, is_last: bool = False
    ) -> None:
        """Log what has changed since the frame's last event. `is_last` if no frame of the user's goes on after it."""
        self._journal.cause = trace.entry.caller_moment
        is_certain = self.check_statement(trace, next_pass)
        if self.read_variables(trace, frame):
            statement = trace.position.statement
            if statement is not None and statement.binds_midway:
                self.check_statement(trace, next_pass)
            if trace.code.assigned_nonlocals:
                self._read_enclosing_variables(trace, frame)
        if not is_certain or trace.code.assigns_globals or not trace.code.is_function:
            self._mirror.check(trace.module)
        self._credit += _CREDIT_PER_LINE
        self._deep_credit += _CREDIT_PER_LINE
        if self._can_afford_all(is_certain=is_certain, is_last=is_last):
            self._check_other_threads()
            self._credit -= self.check_all(is_certain=is_certain)
        else:
            self._has_skipped = True
            self._has_skipped_library |= not is_certain
        if len(self._mirror) > self._most_objects:
            self._mirror.release_cycles()
            self._most_objects = max(2 * len(self._mirror), _FEWEST_OBJECTS_FOR_CYCLES)

    def find_changes_before_call(self, caller: FrameTrace, frame: FrameType) -> None:
        """Log what a line has changed before it calls one of the user's functions."""
        statement = caller.position.statement
        caller.calls += 1
        if statement is None or caller.calls > _MOST_CALLS_PER_LINE:
            return
        self._journal.cause = caller.position.cause
        effects = caller.position.effects(caller.position.scope) or ()
        if statement.binds_midway or statement.scopes:
            self.read_variables(caller, frame)
        if not statement.binds_midway:  # what it assigns to, it assigns last
            effects = [each for each in effects if type(each) is ast.Call]
        for value, reach, key in self._suspects(caller, effects):
            if (watched := self._mirror.find(value)) is None or reach is Reach.WITHIN:
                continue
            if reach is Reach.ORDER:
                watched.can_change = False
            else:
                self._check_suspect(watched, reach, key)

    def check_statement(self, trace: FrameTrace, next_pass: InnerScope | None = None) -> bool:
        """Read the objects that a frame's line names. True if nothing else is likely to have changed."""
        if trace.last is None or not trace.variables.holders:
            return True
        self._journal.cause = trace.position.cause
        effects = trace.position.effects(next_pass)
        if effects is not None and not effects:
            return True
        is_certain = True
        for value, reach, key in [UNKNOWN] if effects is None else self._suspects(trace, effects):
            watched = self._modules.get(id(vars(value))) if type(value) is ModuleType else self._mirror.find(value)
            if watched is not None:
                is_certain &= self._check_suspect(watched, reach, key)
            elif reach >= Reach.WITHIN:
                is_certain = False
        if not is_certain:
            for slot in trace.result:
                if type(slot) is Watched:
                    self._check_suspect(slot, Reach.NEARBY)
        return is_certain

    def check_all(self, *, is_certain: bool) -> int:
        """Returns what that cost. `is_certain` if the last line is not likely to have made what is found."""
        self._journal.is_late = self._has_skipped_library or (self._has_skipped and is_certain)
        self._cost = 0
        for watched in self._mirror.everything():
            if type(watched.value) is not Variables:  # which only their own frame reads anew
                self._mirror.check(watched)
            self._cost += watched.cost
        self._journal.is_late = self._has_skipped = self._has_skipped_library = False
        return self._cost

    def _can_afford_all(self, *, is_certain: bool, is_last: bool) -> bool:
        cost = max(self._cost, len(self._mirror))
        reserve = _KEPT_FOR_LIBRARY_CALLS if is_certain else _KEPT_FOR_THE_END
        if is_last and (self._has_skipped_library or not is_certain):
            return self._credit >= 0  # whatever it costs, since the frame's objects are about to be let go
        if is_certain and cost > _MOST_COST_WHEN_CERTAIN:
            return False
        return self._credit - reserve >= cost

    def _check_other_threads(self) -> None:
        """So that their changes are not taken for this line's."""
        cause = self._journal.cause
        for thread, other in self.running.items():
            if thread != threading.get_ident():
                self.check_statement(other)
        self._journal.cause = cause

    def _suspects(self, trace: FrameTrace, effects: Iterable[ast.AST]) -> list[Suspect]:
        return Namespace(trace.variables.value.values, trace.module.value.namespace).suspects(effects)

    def _check_suspect(self, watched: Watched, reach: Reach, key: Any = None) -> bool:
        """True if that has found all that there is to find."""
        if reach is Reach.END:
            self._mirror.check_end(watched)
        elif reach is Reach.ITEM:
            self._mirror.check_item(watched, key)
        elif reach <= Reach.ORDER:
            watched.can_change |= reach is Reach.ORDER
            self._mirror.check(watched)
        elif reach is Reach.WITHIN:
            cost, has_found = self._check_within(watched, max(self._deep_credit, _NEARBY_OBJECTS), until_found=True)
            self._deep_credit = max(self._deep_credit - cost, 0)
            return has_found
        else:
            self._check_within(watched, _NEARBY_OBJECTS, until_found=False)
        return reach < Reach.WITHIN

    def _check_within(self, root: Watched, budget: int, *, until_found: bool) -> tuple[int, bool]:
        """Read it and the objects nearest to it. Returns what that cost, and whether any had changed."""
        queue = deque([root])
        seen = {root}
        cost = 0
        has_found = False
        while queue and cost < budget and not (has_found and until_found and cost >= _NEARBY_OBJECTS):
            watched = queue.popleft()
            has_found |= self._mirror.check(watched)
            cost += watched.cost
            for slot in watched.slots[: max(2 * (budget - cost), 0)]:
                if type(slot) is Watched and slot not in seen:
                    seen.add(slot)
                    queue.append(slot)
        return cost, has_found

    def read_variables(self, trace: FrameTrace, frame: FrameType) -> bool:
        trace.variables.value.values = variables_of(frame)
        return self._mirror.check(trace.variables)

    def _read_enclosing_variables(self, trace: FrameTrace, frame: FrameType) -> None:
        """An inner function may have assigned to a variable of those below it on the stack."""
        names = trace.code.assigned_nonlocals
        outer = frame.f_back
        while outer is not None:
            other = outer.f_trace
            if type(other) is FrameTrace and other.on_event == trace.on_event:
                if not names.isdisjoint(outer.f_code.co_cellvars + outer.f_code.co_freevars):
                    self.read_variables(other, outer)
                if names.issubset(outer.f_code.co_cellvars):
                    return
            outer = outer.f_back
