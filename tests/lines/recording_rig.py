"""Records a small program in this process."""

import asyncio
import importlib.util
import inspect
import sys
import textwrap

import msgspec

from stepscope.debug.lines.cursor import LineCursor
from stepscope.runtime.lines.recorder.recorder import LineRecorder
from stepscope.runtime.lines.recording import LinePrint, LineRecording
from stepscope.runtime.lines.tracing import tracing


def load(file):
    spec = importlib.util.spec_from_file_location("recorded_program", file)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def record(folder, source, prints=(), **options):
    """A cursor on the recording of the source's `main`. `prints` are pairs of a line and an expression."""
    file = folder / "program.py"
    file.write_text(textwrap.dedent(source).lstrip("\n"))
    main = load(file).main
    run = (lambda: asyncio.run(main())) if inspect.iscoroutinefunction(main) else main
    return record_call(run, folder, prints=[LinePrint(str(file), *each) for each in prints], **options)


def record_call(run, folder, **options):
    """Of the code in a folder."""
    recorder = LineRecorder(**options)

    def trace_frame(frame):
        return recorder.trace_frame(frame) if frame.f_code.co_filename.startswith(str(folder)) else None

    with tracing(trace_frame):
        run()
    recorder.close()
    sent = msgspec.json.encode(recorder.recording())
    return LineCursor(msgspec.json.decode(sent, type=LineRecording))


def moments_at(cursor, line):
    recording = cursor.recording
    return [moment for moment, each in enumerate(recording.lines, recording.first) if each.line == line]
