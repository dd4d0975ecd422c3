"""Finds the line that gave a value to one place in the recorded objects."""

import ast
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from stepscope.debug.lines.cursor import LineCursor
from stepscope.debug.lines.index import first_after
from stepscope.debug.lines.matching import ValueMatcher
from stepscope.debug.lines.slots import Link, Setting, object_in
from stepscope.runtime.lines.recording import ObjectChange, Slot
from stepscope.runtime.lines.variables.stored_values import Merging
from stepscope.values.paths import Step, Steps, format_steps

_MOST_COPIES = 8


class Setter(NamedTuple):
    """The line that is behind a value."""

    moment: int
    how: Literal["set", "built", "stored", "merged"]
    """It set the value itself, built what holds it, only stored a holder that had it, or handed it to a reducer."""
    is_late: bool = False
    """Whether one of the lines shortly before may have done it instead."""


class FoundLine(NamedTuple):
    """The answer to "which line did this?"."""

    moment: int | None
    remark: str = ""
    """Why there is none, or why it is only the nearest. Empty if it is the very line."""


def line_that_set(cursor: LineCursor, variables: int, steps: Steps) -> FoundLine:
    """For a variable or a part of it, as it is at the cursor. `variables` is a frame's `variables` or `module`."""
    links = []
    slot: Slot = [variables]
    for step in steps:
        if (holder := object_in(slot)) is None or cursor.recording.objects[holder].kind == "leaf":
            break
        links.append(Link(holder, step))
        slot = cursor.slots.part(slot, step, cursor.moment)
    setter = SetterSearch(cursor).setter_of(links, cursor.moment)
    name = format_steps(steps)
    if setter is not None:
        return FoundLine(setter.moment, doubt_about(setter, name))
    return FoundLine(None, f"No recorded line set {name}. It had this value before the first line that is recorded.")


def doubt_about(setter: Setter, name: str) -> str:
    if setter.is_late:
        return f"This is the nearest line. A library changed {name} here, or in one of the lines shortly before."
    if setter.how == "merged":
        return f"This is the nearest line. A reducer made {name} from what the line gave it."
    if setter.how == "stored":
        return f"No recorded line made {name}. It was already within what this line stored."
    return ""


class SetterSearch:
    """Goes back from a place at some moment to the line that is behind its value, through aliases and copies."""

    def __init__(self, cursor: LineCursor) -> None:
        self._cursor = cursor
        self._recording = cursor.recording
        self._index = cursor.index
        self._slots = cursor.slots
        self._matcher = ValueMatcher(cursor)

    def setter_of(self, links: Sequence[Link], moment: int, copies: int = 0) -> Setter | None:
        """`links` lead to the value, outermost first."""
        for depth in reversed(range(len(links))):
            holder, step = links[depth]
            is_last = depth == len(links) - 1
            setting = self._slots.last_setting(holder, step, moment)
            found = self._setter_of_link(links[depth], setting, moment)
            if found is not None:
                return found if is_last else found._replace(how="stored")
            if (line := self._builder_of(holder)) is not None:
                found = self._behind_new_holder(links, depth, line, copies)
                return found._replace(how="stored") if found.how == "built" and not is_last else found
        return None

    def last_writer(self, links: Sequence[Link], slot: Slot, moment: int) -> Setter | None:
        """The setter, unless a later line changed the value in place."""
        setter = self.setter_of(links, moment)
        within = self._last_change_within(slot, moment)
        if within is None or setter is None or setter.how == "stored":
            return within or setter
        ended = self._end_of(setter.moment)
        return within if ended is not None and within.moment >= ended else setter

    def _end_of(self, line: int) -> int | None:
        """The first moment at which all that a line did shows. None if it is still running."""
        after = first_after(self._index.moments_by_frame[self._index.frame_at(line)], line)
        ending = self._recording.line_at(line).ending
        return ending.moment if after is None and ending is not None else after

    def _last_change_within(self, slot: Slot, moment: int) -> Setter | None:
        """The last line that changed an object, or one within it, in place."""
        pending = [number for number in [object_in(slot)] if number is not None]
        seen = set(pending)
        latest = []
        while pending:
            number = pending.pop()
            recorded = self._recording.objects[number]
            latest.append(recorded.changes[self._slots.version(number, moment)])
            if recorded.kind != "leaf":
                parts = {object_in(each) for each in self._cursor.values.state(number, moment).slots}
                new = [each for each in parts if each is not None and each not in seen]
                seen.update(new)
                pending += new
        return self._setter_of_change(max(latest, key=lambda change: change.cause)) if latest else None

    def _builder_of(self, number: int) -> int | None:
        """The line during which an object was first seen. None if it came from outside, as a handler's message does."""
        objects = self._recording.objects
        moment = objects[number].changes[0].moment
        holders: dict[int, list[tuple[int, ObjectChange]]] = {}
        for holder, recorded in enumerate(objects):
            version = self._slots.version(holder, moment) if len(recorded.changes) > 1 else 0
            while recorded.kind != "leaf" and version >= 0 and (change := recorded.changes[version]).moment == moment:
                for slot in change.slots:
                    if (part := object_in(slot)) is not None:
                        holders.setdefault(part, []).append((holder, change))
                version -= 1
        pending = [number]
        for each in pending:
            if (returning := self._returning_lines.get((moment, each))) is not None:
                return returning
            for holder, change in holders.get(each, []):
                if self._index.is_kept(change.cause):
                    return change.cause
                pending += [] if holder in pending else [holder]
        if self._index.is_kept(moment) and self._recording.frame_at(moment).variables in pending:
            call = self._recording.entries[self._recording.line_at(moment).entry].caller_moment
            return call if self._index.is_kept(call) else None
        return None

    @cached_property
    def _returning_lines(self) -> dict[tuple[int, int | None], int]:
        """By when which object was returned or yielded, the innermost line that did so."""
        endings = enumerate((line.ending for line in self._recording.lines), self._recording.first)
        return {(each.moment, object_in(each.value)): moment for moment, each in endings if each is not None}

    def _setter_of_change(self, change: ObjectChange) -> Setter | None:
        return Setter(change.cause, "set", change.is_late) if self._index.is_kept(change.cause) else None

    def _setter_of_link(self, link: Link, setting: Setting | None, moment: int) -> Setter | None:
        if setting is not None and (earlier := self._before_reading(link, setting)) is not None:
            return earlier
        since = setting.change.moment if setting else self._recording.first
        if (again := max(self._assignments(link, since, moment), default=None)) is not None:
            return Setter(again, "set")
        return None if setting is None else self._setter_of_change(setting.change)

    def _before_reading(self, link: Link, setting: Setting) -> Setter | None:
        """An engine may decode a value, or run its reducer, only when a line reads it. That line did not set it."""
        change = setting.change
        old = self._slots.part([link.holder], link.step, change.moment - 1)
        number = object_in(old)
        if number is None or old == setting.slot or change.cause < 0 or self._assigns(change.cause, link):
            return None
        is_merged = self._recording.objects[number].type == Merging.__name__
        if not is_merged and not self._matcher.resembles(
            old, self._slots.tree(setting.slot, change.moment), change.cause
        ):
            return None
        found = self.last_writer([link], old, change.moment - 1)
        return found._replace(how="merged") if found and is_merged else found

    def _assignments(self, link: Link, start: int, stop: int) -> Iterator[int]:
        """The last run of each line that assigned to this place. One that assigns the same value leaves no change."""
        for file, lines in self._index.moments_by_line.items():
            for scope in self._index.outline(file).walk():
                for line, statement in scope.statements.items():
                    paths = [each for each in statement.mentions.assigned if _may_end_in(each, link.step)]
                    runs = (each for each in reversed(lines.get(line, [])) if start <= each < stop) if paths else ()
                    own = (each for each in runs if self._index.statement_at(each) is statement)
                    found = next((each for each in own if self._assigned(each, paths, link, stop)), None)
                    yield from [] if found is None else [found]

    def _assigned(self, moment: int, paths: list[ast.expr], link: Link, stop: int) -> bool:
        frame = self._recording.frame_at(moment)
        ending = self._recording.line_at(moment).ending
        after = self._end_of(moment)
        if after is None or after > stop or (ending is not None and ending.how == "raised"):
            return False
        if all(self._slots.place_of(frame, path, after) != link for path in paths):
            return False
        return all(each.run.closing != moment for each in self._cursor.loops.passes_at(self._index.stack(moment)[0]))

    def _assigns(self, line: int, link: Link) -> bool:
        statement = self._index.statement_at(line) if self._index.is_kept(line) else None
        return statement is not None and self._assigned(line, statement.mentions.assigned, link, self._recording.end)

    def _behind_new_holder(self, links: Sequence[Link], depth: int, line: int, copies: int) -> Setter:
        """The holder at this depth had the value when `line` brought it. It may be a copy of an older one."""
        original = next(self._originals(links, depth, line), None) if copies < _MOST_COPIES else None
        if original is None:
            return Setter(line, "built")
        return self.setter_of(original, line, copies + 1) or Setter(line, "stored")

    def _originals(self, links: Sequence[Link], depth: int, line: int) -> Iterator[list[Link]]:
        """The ways to the same value before the line: in the same place, or in an equal object that the line read."""
        objects = self._recording.objects
        after = objects[links[depth].holder].changes[0].moment
        steps = [each.step for each in links]
        holders = [self._cursor.values.tree([each.holder], after) for each in links]
        trees = [*holders[1:], self._cursor.values.tree(self._slots.part([links[-1].holder], steps[-1], after), after)]
        older = next((at for at in reversed(range(depth)) if objects[links[at].holder].changes[0].moment <= line), None)
        if older is not None and not self._assigns(line, links[older]):  # as when an engine decodes it for the line
            match = self._matcher.follow([links[older].holder], steps[older:], trees[older:], line, exact=True)
            yield from [[*links[:older], *match.links]] if match.is_found and match.links else []
        statement = self._index.statement_at(line)
        for path in statement.mentions.read if statement else ():
            slot = self._slots.follow(self._recording.frame_at(line), path, line)
            for at in range(depth + 1) if object_in(slot) is not None else ():
                if self._matcher.resembles(slot, holders[at], line):
                    match = self._matcher.follow(slot, steps[at:], trees[at:], line, exact=True)
                    yield from [match.links] if match.is_found else []


def _may_end_in(path: ast.expr, step: Step) -> bool:
    if isinstance(path, ast.Subscript):
        return not isinstance(path.slice, ast.Constant) or path.slice.value == step
    return (path.id if isinstance(path, ast.Name) else getattr(path, "attr", None)) == step
