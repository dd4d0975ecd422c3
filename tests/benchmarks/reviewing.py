"""Review mode on stores of 10,000 requests. Each is timed by: python -m tests.benchmarks.reviewing STORE"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from statistics import median

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import stepscope as ss
from stepscope.debug.review.waiting_counts import count_waiting
from stepscope.runners.protocol import UserInput
from stepscope_gui.shell.startup.event_loop import asyncio_runner
from stepscope_gui.shell.startup.tuning import tune_process
from tests.benchmarks import subjects
from tests.benchmarks.trial import ROOT
from tests.benchmarks.using import Paints, now, until
from tests.benchmarks.window import in_ms
from tests.gui.screen import start_screen
from tests.gui.user import User

ANSWER = {"approved": True, "comment": "Fine."}
STORES = {
    "20 waiting": (4, 5, 0),
    "2,000 runs of 5": (2000, 5, 0),
    "One run of 10,000": (1, 10_000, 0),
    "10,000 answered": (2004, 5, 2000),
}
"""The number of runs, of requests in each, and of the runs that are answered."""
MEASURES = {
    "counting": "Counting for the start page",
    "opening": "Opening the store",
    "stepping": "Debug: moving by a checkpoint",
    "entering": "Opening Review",
    "moving": "Moving to the next request",
    "typing": "Filtering: a key",
    "filtering": "Filtering: all results",
    "filter stall": "Filtering: longest time without taking input",
    "answering": "Answering one, until the next is shown",
    "idling": "Idle: processor time in a second",
}


async def _until_it_stops(run):
    async for _ in run.watch():
        pass


async def _record(store, runs, requests, answered):
    async with ss.CheckpointManager.sqlite(store) as manager:
        for number in range(runs):
            tickets = list(range(number * requests, (number + 1) * requests))
            run = await ss.start(subjects.refunds(), tickets, checkpoints=manager)
            await _until_it_stops(run)
            if number < answered:
                for request in run.requests:
                    await run.respond(request.id, subjects.Verdict(**ANSWER))
                await _until_it_stops(run)
            await run.close()


def review(rounds):
    display, _processes = start_screen()
    columns = []
    with tempfile.TemporaryDirectory() as folder:
        for number, sizes in enumerate(STORES.values()):
            store = f"{folder}/{number}.db"
            asyncio.run(_record(store, *sizes))
            columns.append([_in_child(display, store, tempfile.mkdtemp(dir=folder)) for _ in range(rounds)])
    yield "What", *STORES
    for name, title in MEASURES.items():
        yield title, *(in_ms(median(each[name] for each in column)) for column in columns)


def _in_child(display, store, home):
    command = [sys.executable, "-m", __name__, shutil.copy(store, home)]
    environment = {**os.environ, "DISPLAY": display, "STEPSCOPE_HOME": home}
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))


async def _timed(painted, action):
    """From the action to the end of the next paint."""
    await asyncio.sleep(0.2)  # so that Review does not take it for a key that is held
    painted.times = []
    began = now()
    if asyncio.iscoroutine(result := action()):
        await result
        painted.times = []
        painted.parent().update()
    await until(lambda: painted.times)
    return now() - began


async def _filtering(user, queue):
    """The words are in no request, so that the whole text of each is read."""
    await user.focus(queue.filter)
    painted = Paints(queue.filter)
    keys = [await _timed(painted, lambda key=key: QTest.keyClicks(queue.filter, key)) for key in "second charge"]
    queue.filter.clear()
    await asyncio.sleep(0.3)
    turns = [now()]
    queue.filter.setText("nowhere")
    await until(lambda: turns.append(now()) or not queue.is_working)
    queue.filter.clear()
    stall = max(b - a for a, b in pairwise(turns))
    return {"typing": median(keys), "filtering": turns[-1] - turns[0], "filter stall": stall}


async def _measure(app, store):
    began = now()
    assert count_waiting([store])
    took = {"counting": now() - began}
    user = User(app)
    await user.launch()
    session = user.session
    banner = Paints(user.debug.graph_pane.banner.label)
    took["opening"] = await _timed(banner, lambda: session.open(f"{subjects.__file__}:refunds", store))
    await asyncio.sleep(1)
    for dialog in user.dialogs:
        dialog.reject()
    history = session.debugger.history
    took["stepping"] = median([await _timed(banner, lambda by=by: history.move(by)) for by in (-1, 1) * 5])

    queue = user.window.review.queue
    painted = Paints(queue.table.viewport())
    took["entering"] = await _timed(painted, lambda: session.review_asked.emit(""))
    queue.show_list(answered=len(history.catalog.request_index.answered()) > 0)
    await user.focus(queue.table)
    down = [await _timed(painted, lambda: QTest.keyClick(queue.table, Qt.Key.Key_Down)) for _ in range(11)]
    took["moving"] = median(down)
    took |= await _filtering(user, queue)

    async def answer():
        await session.debugger.answers.send(queue.current, UserInput(json.dumps(ANSWER)))
        queue.move_on()

    queue.show_list(answered=False)
    took["answering"] = median([await _timed(painted, answer) for _ in range(7)])
    await asyncio.sleep(2)
    began = time.process_time()
    await asyncio.sleep(2)
    took["idling"] = (time.process_time() - began) / 2
    await user.__aexit__()
    return took


if __name__ == "__main__":
    tune_process()
    application = QApplication([])
    with asyncio_runner(application) as runner:
        print(json.dumps(runner.run(_measure(application, sys.argv[1]))))
