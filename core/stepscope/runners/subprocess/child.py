"""The program of a child process: it serves an InProcessRunner over its standard input and output."""

import asyncio
import contextlib
import faulthandler
import os
import subprocess
import sys
import threading

import msgspec

from stepscope.adapters.script.main_thread import main_thread
from stepscope.diagnostics import log, log_error
from stepscope.runners.in_process import InProcessRunner
from stepscope.runners.subprocess.wire import (
    EDITOR_STOP,
    CallMessage,
    ChildSettings,
    ErrorMessage,
    ExitingMessage,
    OutputMessage,
    ResultMessage,
    StartFailure,
    line_of,
    typed,
)
from stepscope.runtime.debugpy_link import hide_from_editor, is_debugpy_on, start_debugpy
from stepscope.runtime.lines.live.breakpoint_calls import taking_breakpoint_calls

# Code that waits at a breakpoint may hold the event loop, so the thread that reads these acts on them.
_ABOUT_STOPS = ("set_call_breakpoints", "release_calls", "set_line_breakpoints")
# These wait for a stopped thread, which may evaluate for ever, so each gets a thread of its own.
_FOR_A_STOPPED_THREAD = ("release_line", "evaluate_in_frame", "complete_in_frame")
_ENDING_THE_STEP = ("cancel", "restore", "close")


def _start_watchdog(parent_pipe: int) -> "subprocess.Popen[bytes]":
    """It kills this process group when the parent's end of a pipe closes, which happens however the parent ends.

    A thread could not, while a handler holds the interpreter inside C code.
    """
    with os.fdopen(parent_pipe, "rb") as pipe:
        return subprocess.Popen(["/bin/sh", "-c", "read _; kill -9 0"], stdin=pipe, stdout=subprocess.DEVNULL)


async def serve(settings: ChildSettings) -> None:
    # The pipes move to descriptors of their own, out of reach of the user's print and input.
    calls = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(settings.stdout if os.name == "posix" else 2, 1)
    if os.name == "posix":
        os.close(settings.stdout)
    replies.write(b"\n")  # ends whatever was printed while Python started
    loop = asyncio.get_running_loop()
    tasks: set[asyncio.Task[None]] = set()
    sending = threading.RLock()

    def send(message: msgspec.Struct) -> None:
        line = line_of(message)
        with sending:
            replies.write(line)
            replies.flush()

    runner = InProcessRunner(
        settings.store,
        lambda chunk: send(OutputMessage(chunk)),
        watch_attributes=settings.watch_attributes,
        may_block_loop=True,
    )

    async def answer(call: CallMessage) -> None:
        log.info("call %d: %s", call.id, call.method)
        try:
            arguments = {name: typed(call.method, name, data) for name, data in call.arguments.items()}
            result = await getattr(runner, call.method)(**arguments)
            if call.method == "close" and main_thread.exit is not None:
                send(ExitingMessage())
                loop.call_soon(main_thread.call_soon, main_thread.exit)
            send(ResultMessage(call.id, result))
        except Exception as error:
            log_error(f"call {call.id}", error)
            send(ErrorMessage.of(call.id, error))
        else:
            log.info("call %d has returned", call.id)

    def begin(call: CallMessage) -> None:
        """Each call is a task, so that `pause` and `cancel` get through during `advance`."""
        task = loop.create_task(answer(call))
        tasks.add(task)
        task.add_done_callback(tasks.discard)

    def listen() -> None:
        for line in calls:
            call = msgspec.json.decode(line, type=CallMessage)
            if call.method in _ENDING_THE_STEP:
                runner.unblock_loop()
            if call.method == EDITOR_STOP:
                runner.note_editor_stop(**call.arguments)
            elif call.method in _ABOUT_STOPS or call.method == "trace":  # a replayed handler may hold it too
                asyncio.run(answer(call))
            elif call.method in _FOR_A_STOPPED_THREAD:
                threading.Thread(target=asyncio.run, args=[answer(call)], daemon=True).start()
            else:
                loop.call_soon_threadsafe(begin, call)
        if os.name != "posix":  # elsewhere the watchdog ends this process, and those that it started
            os._exit(1)

    reader = threading.Thread(target=listen, daemon=True)
    hide_from_editor(reader)
    reader.start()
    with contextlib.nullcontext() if is_debugpy_on() else taking_breakpoint_calls():
        await loop.create_future()


def _start_debugpy(port: int) -> None:
    try:
        start_debugpy(port)
    except Exception as error:
        log_error("Starting debugpy", error)
        failure = StartFailure(f"debugpy cannot start in {sys.executable}: {type(error).__name__}: {error}.")
        os.write(1, b"\n" + line_of(failure))
        sys.exit(1)


def main(arguments: list[str]) -> None:
    settings = ChildSettings.from_arguments(arguments)
    _watchdog = _start_watchdog(settings.parent_pipe) if os.name == "posix" else None  # held, or Python warns of it
    faulthandler.enable()
    if settings.debugpy_port:
        _start_debugpy(settings.debugpy_port)
    log.info("serving %s for the parent process", "a script" if settings.for_script else "workflows")
    if settings.for_script:  # it gets the main thread, where signals and its own event loop expect to be
        threading.Thread(target=asyncio.run, args=[serve(settings)], daemon=True).start()
        main_thread.serve()
    asyncio.run(serve(settings))


if __name__ == "__main__":
    main(sys.argv[1:])
