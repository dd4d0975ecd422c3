"""What `stepscope trace` prints."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import UNSET

from stepscope.cli.frames import frame_entry
from stepscope.cli.output import CommandOutput
from stepscope.debug.control.replays import Replay
from stepscope.debug.lines.replayed import why_no_values
from stepscope.debug.lines.values import RecordedValues
from stepscope.runtime.failures import located
from stepscope.runtime.lines.recording import LineRecording, PrintedValue
from stepscope.runtime.lines.variables.secret_texts import SecretTexts
from stepscope.values.display import counted, plain, preview, shorten
from stepscope.values.tree import MISSING, Tree, same

_LINES_AFTER_PRINTS = 10
_CODE_WIDTH = 60
_VALUE_WIDTH = 60
_PRINT_WIDTH = 200
_MOST_SLOTS = 100
"""Of a container: enough to fill a variable's text. Reading all at each line of a loop would take quadratic time."""


class _Line(NamedTuple):
    entry: dict[str, Any]
    """As in the JSON."""
    changed: dict[str, str]
    """The variables that differ from those at its frame's line before."""


def report_replay(replay: Replay, output: CommandOutput) -> None:
    traced = replay.traced
    recording = traced.recording
    verdict = traced.verdict
    lines = list(_lines_of(recording))
    remarks = [*recording.remarks, *filter(None, (why_no_values(recording, each) for each in recording.prints))]
    if not lines:
        remarks.insert(0, replay.why_no_lines)
    failure = traced.failure
    output.document = {
        "checkpoint": replay.step.before.id,
        "step": replay.step.number,
        "lines": [each.entry for each in lines],
        "dropped": recording.first,
        "prints": [_print_entry(recording, each) for each in recording.printed],
        "faithful": verdict.is_faithful,
        "difference": verdict.difference or None,
        "code_changes": verdict.code_changes,
        "failure": failure and {key: getattr(failure, key) for key in ("executor", "type", "message", "file", "line")},
        "remarks": remarks,
        "error": None,
    }
    if output.as_json:
        return
    _show_prints(recording, output)
    if recording.prints and len(lines) > _LINES_AFTER_PRINTS:
        output.line(f"The last {_LINES_AFTER_PRINTS} lines. Without --print, all are listed.", "dim")
        lines = lines[-_LINES_AFTER_PRINTS:]
    _show_lines(recording, lines, output)
    if failure is not None:
        output.line(f"{failure.executor or 'The step'} failed: {located(failure)}", "red")
    prefix = "Changed: " if verdict.is_change_certain else ""
    for remark in (*remarks, *(prefix + each for each in verdict.code_changes)):
        output.line(remark, "yellow")
    ran = f"Step {replay.step.number} ran {counted(recording.end, 'line')}."
    if verdict.is_faithful:
        output.line(f"{ran} The replay matches the run.", "green")
    elif not verdict.is_compared:
        output.line(f"{ran} {verdict.difference}", "yellow")
    else:
        output.line(f"{ran} The replay does not match the run. {verdict.difference}", "yellow")


def _lines_of(recording: LineRecording) -> Iterator[_Line]:
    """A value that has not changed is the very same tree, so its text is made once."""
    values = RecordedValues(recording, _MOST_SLOTS)
    before: dict[int, tuple[dict[str, Tree], dict[str, str]]] = {}
    for moment, line in enumerate(recording.lines, recording.first):
        number = recording.entries[line.entry].frame
        frame = recording.frames[number]
        old_trees, old_texts = before.get(number, ({}, {}))
        trees = values.variables(frame.variables, moment)
        new = {name: tree for name, tree in trees.items() if old_trees.get(name, MISSING) is not tree}
        entry = frame_entry(frame.file, line.line, frame.function, new)
        changed = {
            name: text for name, text in entry["locals"].items() if not same(old_trees.get(name, MISSING), trees[name])
        }
        texts = old_texts | entry["locals"]
        entry["locals"] = {name: texts[name] for name in trees}
        entry["executor"] = frame.executor
        before[number] = trees, entry["locals"]
        yield _Line(entry, changed)


def _print_entry(recording: LineRecording, printed: PrintedValue) -> dict[str, Any]:
    line_print = recording.prints[printed.print]
    return {
        "file": line_print.file,
        "line": line_print.line,
        "expression": line_print.expression,
        "value": None if printed.value is UNSET else plain(printed.value),
        "error": printed.error or None,
        "index": printed.moment - recording.first,
    }


def _place(file: str, line: int) -> str:
    return f"{os.path.basename(file)}:{line}"


def _show_prints(recording: LineRecording, output: CommandOutput) -> None:
    for printed in recording.printed:
        line_print = recording.prints[printed.print]
        head = f"{_place(line_print.file, line_print.line)}  {line_print.expression}"
        if printed.value is UNSET:
            output.line(f"{head} raised {printed.error}", "red")
        else:
            output.line(f"{head} = {preview(printed.value, _PRINT_WIDTH)}")
    if recording.printed:
        output.line()


def _masked_lines(source: str) -> list[str]:
    """A key that is written in the code must not reach a terminal's log."""
    lines = source.split("\n")
    secrets = SecretTexts()
    for line in lines:
        secrets.note(line)
    return [secrets.masked(line) for line in lines]


def _show_lines(recording: LineRecording, lines: list[_Line], output: CommandOutput) -> None:
    if not lines:
        return
    sources = {file: _masked_lines(text) for file, text in recording.sources.items()}
    rows: list[tuple[str, ...]] = [("Line", "Function", "Code", "Changed before it ran")]
    for entry, changed in lines:
        code = "".join(sources[entry["file"]][entry["line"] - 1 : entry["line"]]).strip()
        news = ", ".join(f"{name} = {shorten(text, _VALUE_WIDTH)}" for name, text in changed.items())
        rows.append((_place(entry["file"], entry["line"]), entry["function"], shorten(code, _CODE_WIDTH), news))
    output.table(rows)
    output.line()
