"""Uses the real window and times it: python -m tests.benchmarks.using JOB TARGET STORE"""

import asyncio
import json
import random
import sys
import time
from itertools import pairwise

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from stepscope.history.value_paths import ValuePath
from stepscope_gui.shell.startup.event_loop import asyncio_runner
from stepscope_gui.shell.startup.tuning import tune_process
from tests.benchmarks.subjects import LIVE_STEPS
from tests.benchmarks.trial import peak_megabytes
from tests.gui.user import User, rows

now = time.perf_counter


class Paints(QObject):
    def __init__(self, widget):
        super().__init__(widget)
        self.times = []
        widget.installEventFilter(self)

    def eventFilter(self, widget, event):
        if event.type() == QEvent.Type.Paint:
            self.times.append(now())
        return False


async def until(holds):
    """Looks more often than a test does."""
    deadline = now() + 20
    while not holds():
        assert now() < deadline, "What the benchmark waits for does not happen."
        await asyncio.sleep(0.001)


def _spread(times):
    times.sort()
    return {"median": times[len(times) // 2], "p95": times[int(len(times) * 0.95)]}


async def selecting(user):
    """From a click on a row to the end of the paint that shows it, with each tab of each side in front in turn."""
    debug, dice, times = user.debug, random.Random(1), []
    table, painted = debug.checkpoints.table, Paints(debug.graph_pane.banner.label)
    if any("total" in row for row in rows(debug.state.tree)):
        await user.click_row(debug.state.tree, "total")
    for number, bottom in enumerate(debug.bottom.panes):
        await user.show(bottom)
        await user.show(debug.right.panes[number % len(debug.right.panes)])
        await asyncio.sleep(0.5)
        for row in dice.sample(range(table.rows.rowCount() - 1), 40):
            index = table.rows.index(row, 0)
            table.scrollTo(index)
            await asyncio.sleep(0.03)
            if table.currentIndex().row() != row:
                began, painted.times = now(), []
                QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=table.visualRect(index).center())
                await until(lambda: painted.times)
                times.append(now() - began)
    return _spread(times)


async def panning(user):
    """The slower of two: with all of the graph in view, and close enough to read."""
    graph, rates = user.debug.graph_pane.graph, []
    graph.fit()
    painted, middle = Paints(graph.viewport()), graph.viewport().rect().center()
    for zoom in (1, 1 / graph.transform().m11()):
        graph.zoom_by(zoom)
        await asyncio.sleep(0.3)
        while graph.graph_item_at(middle):
            middle += QPoint(3, 1)
        QTest.mousePress(graph.viewport(), Qt.MouseButton.LeftButton, pos=middle)
        began = now()
        for frame in range(1, 121):
            painted.times = []
            to = QPointF(middle + QPoint(1, 1) * (3 * abs(frame % 40 - 20) - 61))
            held = Qt.MouseButton.NoButton, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
            move = QMouseEvent(QEvent.Type.MouseMove, to, graph.viewport().mapToGlobal(to), *held)
            QApplication.sendEvent(graph.viewport(), move)
            await until(lambda: painted.times)
        rates.append(120 / (now() - began))
        QTest.mouseRelease(graph.viewport(), Qt.MouseButton.LeftButton, pos=middle)
    return {"fps": min(rates)}


async def asking(user):
    """Until the first rows of an answer stand. Then the next question cancels it."""
    debug, found = user.debug, {}
    pane = debug.checkpoints
    for name, text in (("text", "milestone"), ("condition", "a.total > 100")):
        await user.focus(pane.filter)
        began = now()
        pane.filter.setText(text)
        await until(lambda: pane.remark.text().partition(" ")[0] not in ("", "0"))
        found[name] = now() - began
        await user.press("Escape")
        await until(lambda: not (pane.filter.text() or pane.remark.text() or pane.is_working))
    for name in ("total", "rare"):
        index = debug.state.tree.rows.index(await user.sees_row(debug.state.tree, name), 0)
        began, spot = now(), debug.state.tree.visualRect(index).center()
        QTest.mouseClick(debug.state.tree.viewport(), Qt.MouseButton.LeftButton, pos=spot)
        await until(lambda name=name: name in debug.why.heading.text() and debug.why.table.rows.rowCount())
        found[name] = now() - began
    return found


async def stepping(user):
    """From the key to the end of the frame, forwards and then backwards, with all 3,000 rows open in Locals."""
    code, tree, times = user.debug.code, user.debug.locals.tree, []
    await user.press("F5")
    await user.sees_status("Finished at step 1")
    await user.press("F7")
    await user.click("Replay", await user.sees_dialog("Replay"))
    await user.until(code.steps.isVisible)
    code.steps.slider.setValue(9000)
    await user.press("Alt+Down", "Alt+Down")
    for row in ("rows", "Show more", "Show more", "Show more"):
        await user.click_row(tree, row)
    assert len(tree.entries) > 3000
    tree.scrollToTop()
    painted = Paints(code.view.viewport())
    for key in [Qt.Key.Key_Down] * 100 + [Qt.Key.Key_Up] * 100:
        await asyncio.sleep(0.03)
        began, painted.times = now(), []
        QTest.keyClick(code.view, key, Qt.KeyboardModifier.AltModifier)
        await until(lambda: painted.times)
        times.append(now() - began)
    return _spread(times)


async def running(user):
    """A gap is the longest time in which the event loop could not have handled a click or a paint."""
    turns, painted = [], Paints(user.debug.toolbar.status)
    await asyncio.sleep(1.5)
    began = now()
    user.window.commands.go.trigger()
    while not (user.session.selection and user.session.selection.run.status == "finished"):
        turns.append(now())
        await asyncio.sleep(0.004)
    seconds, frames = now() - began, [began, *painted.times]
    assert user.session.selection.checkpoint_data.step == LIVE_STEPS
    gaps = {name: max(b - a for a, b in pairwise(times)) for name, times in (("stall", turns), ("gap", frames))}
    return {"seconds": seconds, **gaps}


async def tabling(user):
    """Each time counts until the rows are painted. Meanwhile a task notes each turn of the event loop."""
    turns, took = [], {}

    async def note_turns():
        while True:
            turns.append(now())
            await asyncio.sleep(0.002)

    async def until_painted():
        await until(lambda: not page.job.is_working)
        painted.times = []
        grid.viewport().update()
        await until(lambda: painted.times)
        return now() - began

    noting = asyncio.create_task(note_turns())
    await until(lambda: turns)
    began = now()
    user.session.value_asked.emit(ValuePath("shared", "", ("rows",)))
    page = user.debug.value.viewer.page
    grid = page.grid
    painted = Paints(grid.viewport())
    await until(lambda: painted.times)
    took["shown"] = now() - began
    took["marked"] = await until_painted()
    assert "10,000 cells changed" in page.status.text()
    for name in ("price", "customer.name"):
        began = now()
        grid.horizontalHeader().sectionClicked.emit(grid.shown.table.names.index(name))
        took[name] = await until_painted()
    for name, text in (("text", "city 7"), ("condition", "cny == 0")):
        began = now()
        page.filter.setText(text)
        took[name] = await until_painted()
    grid.selectAll()
    began = now()
    for frame in range(1, 101):
        painted.times = []
        grid.verticalScrollBar().setValue(frame * 800)
        await until(lambda: painted.times)
    took["fps"] = 100 / (now() - began)
    noting.cancel()
    return took | {"stall": max(b - a for a, b in pairwise(turns))}


async def do(app, job, target, store):
    user = User(app)
    await user.launch(target, store=store)
    await asyncio.sleep(1)
    result = await globals()[job](user)
    await user.__aexit__()
    return result | {"megabytes": peak_megabytes()}


if __name__ == "__main__":
    tune_process()
    app = QApplication([])
    with asyncio_runner(app) as runner:
        print(json.dumps(runner.run(do(app, *sys.argv[1:]))))
