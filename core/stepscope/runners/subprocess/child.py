"""The process that ProcessBackend starts: it serves a backend over its standard input and output."""

import asyncio
import faulthandler
import os
import subprocess
import sys
import threading

import msgspec

from stepscope.runners.choice import make_runner
from stepscope.runners.protocol import Runner
from stepscope.runners.subprocess.wire import Ask, Heard, Refusal, Reply, line_of, typed
from stepscope.runtime.live_output import Listener


def _start_warden(lifeline: int) -> "subprocess.Popen[bytes]":
    """It kills this process group when the parent's end of a pipe closes, which happens however the parent ends.

    A thread could not, while a handler holds the interpreter inside C code.
    """
    with os.fdopen(lifeline, "rb") as pipe:
        return subprocess.Popen(["/bin/sh", "-c", "read _; kill -9 0"], stdin=pipe, stdout=subprocess.DEVNULL)


def _runner_for(role: str, store: str, listener: Listener) -> Runner:
    if role == "script":
        from stepscope.adapters.script.adapter import ScriptRunner

        return ScriptRunner(store, listener)
    return make_runner(store, listener, isolated=False, watchful=role == "watchful")


async def serve(store: str, role: str, screen: int) -> None:
    # The pipes move to descriptors of their own, out of reach of the user's print and input.
    asks = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(screen if role == "script" and os.name == "posix" else 2, 1)
    if os.name == "posix":
        os.close(screen)
    replies.write(b"\n")  # ends whatever was printed while Python started
    loop = asyncio.get_running_loop()
    tasks: set[asyncio.Task[None]] = set()

    def send(message: msgspec.Struct) -> None:
        replies.write(line_of(message))
        replies.flush()

    runner = _runner_for(role, store, lambda said: send(Heard(said)))

    async def answer(ask: Ask) -> None:
        try:
            arguments = {name: typed(ask.method, name, data) for name, data in ask.arguments.items()}
            send(Reply(ask.id, await getattr(runner, ask.method)(**arguments)))
        except Exception as error:
            send(Refusal.of(ask.id, error))

    def begin(ask: Ask) -> None:
        task = loop.create_task(answer(ask))
        tasks.add(task)
        task.add_done_callback(tasks.discard)

    def listen() -> None:
        for line in asks:
            loop.call_soon_threadsafe(begin, msgspec.json.decode(line, type=Ask))
        if os.name != "posix":  # elsewhere the warden ends this process, and those that it started
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    await loop.create_future()


if __name__ == "__main__":
    warden = _start_warden(int(sys.argv[2])) if os.name == "posix" else None
    faulthandler.enable()
    serving = serve(sys.argv[1], sys.argv[3], int(sys.argv[4]))
    if sys.argv[3] == "script":  # it gets the main thread, where signals and its own event loop expect to be
        from stepscope.adapters.script.script import main_thread_jobs

        threading.Thread(target=asyncio.run, args=[serving], daemon=True).start()
        while True:
            main_thread_jobs.get()()
    asyncio.run(serving)
