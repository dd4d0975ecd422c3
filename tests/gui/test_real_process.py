"""The `stepscope` command itself, driven from outside with real X events."""

import os
import sqlite3
import subprocess
import sys
import time

import pytest

import stepscope as ss
from tests.gui.workflows import write


def eventually(holds, what):
    deadline = time.monotonic() + 60
    while not (result := holds()):
        assert time.monotonic() < deadline, f"Never happened: {what}"
        time.sleep(0.05)
    return result


class App:
    def __init__(self, store, *arguments, **environment):
        self.store = store
        command = [sys.executable, "-m", "stepscope_gui", *map(str, arguments), "--store", str(store)]
        self.process = subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.PIPE, text=True)

    def xdotool(self, *words):
        return subprocess.run(["xdotool", *map(str, words)], capture_output=True, text=True).stdout.strip()

    def wait_for_window(self, title):
        def is_active():
            assert self.process.poll() is None, self.process.stderr.read()
            return title in self.xdotool("getactivewindow", "getwindowname")

        eventually(is_active, f"a window called {title}")

    def checkpoints(self):
        if not self.store.exists():
            return 0
        db = sqlite3.connect(self.store)
        try:
            return db.execute("SELECT count(*) FROM records WHERE kind = 'checkpoint'").fetchone()[0]
        except sqlite3.OperationalError:  # it is being made
            return 0
        finally:
            db.close()

    def run(self):
        self.wait_for_window("– Stepscope")
        self.xdotool("key", "F5")

    def quit(self):
        self.xdotool("key", "ctrl+q")
        _, errors = self.process.communicate(timeout=60)
        assert (self.process.returncode, "Traceback" in errors) == (0, False), errors


@pytest.fixture
def launch(screen, tmp_path):
    if screen is None:
        pytest.skip("needs Xvfb, openbox and xdotool")
    apps = []

    def start(*arguments, **environment):
        apps.append(App(tmp_path / "runs.db", *arguments, **environment))
        return apps[-1]

    yield start
    for app in apps:
        app.process.kill()
        app.process.wait()


async def outputs(store):
    async with ss.CheckpointManager.sqlite(store) as manager:
        return [(await manager.load(run.head)).outputs for run in await manager.runs()]


@pytest.mark.parametrize("scale", ["1", "2"])
async def test_a_game_is_played_across_two_starts(launch, scale):
    app = launch("example:guess-human", QT_SCALE_FACTOR=scale)
    app.run()
    app.wait_for_window("Request from ask")
    app.xdotool("key", "5", "0", "Return")
    eventually(lambda: app.checkpoints() == 4, "the second question")
    app.wait_for_window("Request from ask")
    app.quit()

    app = launch("example:guess-human", QT_SCALE_FACTOR=scale)
    app.wait_for_window("Request from ask")
    app.xdotool("key", "4", "2", "Return")
    eventually(lambda: app.checkpoints() == 5, "the end of the game")
    app.wait_for_window("– Stepscope")
    app.quit()

    assert await outputs(app.store) == [["42 found in 2 tries!"]]


async def test_quitting_with_one_handler_awaiting_and_one_blocked_exits_cleanly_and_resumes(launch, tmp_path):
    source = """
        begin = ss.executor(id="begin")(lambda n, ctx: ctx.send(n))

        @ss.executor
        async def awaits(n, ctx):
            await asyncio.sleep(0 if (HERE / "go").exists() else 3600)
            ctx.output("awaited")

        @ss.executor
        def blocks(n, ctx):
            (HERE / "began").touch()
            time.sleep(0 if (HERE / "go").exists() else 3600)
            ctx.output("blocked")

        workflow = ss.WorkflowBuilder(begin, default_input=0).add_fan_out(begin, [awaits, blocks]).build()
    """
    file = write(tmp_path, source)
    app = launch(file)
    app.run()
    eventually((tmp_path / "began").exists, "the handlers beginning")
    app.quit()

    (tmp_path / "go").touch()
    app = launch(file)
    app.run()
    eventually(lambda: app.checkpoints() == 3, "the resumed step")
    app.quit()

    assert await outputs(app.store) == [["awaited", "blocked"]]
