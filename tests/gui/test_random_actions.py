"""Random things done in the window during live runs raise nothing, hang nothing and damage nothing."""

import asyncio
import os
import random
import shutil

import pytest

import stepscope as ss
from stepscope.adapters.targets import example_files
from stepscope_gui.widgets import theme
from tests.gui import random_actions
from tests.gui.designer.author import written
from tests.gui.workflows import write
from tests.mailing import write_mailer

FLOW = """
    class Count(ss.Executor):
        checkpointed = ("seen",)

        def __init__(self):
            super().__init__("count")
            self.seen = []

        @ss.handler
        async def count(self, n: int, ctx):
            await asyncio.sleep(0.002)
            self.seen.append(n)
            ctx.stream(f"{n} ")
            if len(self.seen) == 25:
                raise ValueError("unlucky")
            ctx.send(n + 1) if len(self.seen) < 40 else ctx.output(n)

    def build() -> ss.Workflow:
        count, ask = Count(), ss.RequestPort("ask", response=int)
        tell = ss.executor(id="tell")(lambda n, ctx: ctx.output(n))
        child = ss.SubWorkflow("child", ss.WorkflowBuilder(ask).add_edge(ask, tell).build())
        builder = ss.WorkflowBuilder(count, default_input=0).add_edge(child, count)
        return builder.add_switch(count, [(lambda n: n % 7 == 0, child)], default=count).build()
"""
ACTIONS = int(os.environ.get("RANDOM_ACTIONS", 150))
FIRST_SEED = int(os.environ.get("RANDOM_FIRST_SEED", 0))
SEEDS = int(os.environ.get("RANDOM_SEEDS", 1))
MOST_CHECKPOINTS_LOADED = 500


def copy_of(example):
    return lambda folder: shutil.copyfile(example_files()[example], folder / "theirs.py")


SCENARIOS = {
    "requests": (lambda folder: write(folder, FLOW), random_actions.editing_code),
    "effects": (write_mailer, random_actions.effects),
    "agent": (lambda folder: "example:research", random_actions.effects),
    "design": (written, random_actions.designing),
    "lessons": (lambda folder: "example:guess", random_actions.learning),
    "langgraph": (copy_of("langgraph-trip"), random_actions.editing_code),
    "agent-framework": (copy_of("agent-framework-expenses"), random_actions.editing_code),
}


@pytest.fixture(autouse=True)
def ordinary_type(qapp):
    yield
    theme.use_large_type(qapp, False)


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
@pytest.mark.parametrize("scenario", SCENARIOS)
async def test_random_actions(user, tmp_path, monkeypatch, scenario, seed):
    monkeypatch.chdir(tmp_path)
    make, own_moves = SCENARIOS[scenario]
    rng = random.Random(f"{scenario} {seed}")
    target = make(tmp_path)
    await user.launch(target)
    await user.press("F5")
    await user.until(lambda: user.session.selection is not None and user.checkpoints, "a first run")
    stores = {user.session.debugger.history.store}
    choices = random_actions.debugging(user, rng) | random_actions.reviewing(user, rng)
    choices |= own_moves(user, rng, tmp_path / str(target))
    for move in rng.choices(list(choices), list(choices.values()), k=ACTIONS):
        random_actions.use_a_dialog(user, rng) if user.app.activeModalWidget() else move()
        await asyncio.sleep(rng.choice([0, 0, 0.005, 0.03, 0.1]))
        assert not user.faults, user.faults
        if user.session.debugger is not None:
            stores.add(user.session.debugger.history.store)

    def has_settled():
        for dialog in user.dialogs:
            dialog.reject()
        debugger = user.session.debugger
        player = user.window.lessons.player
        return not (user.session.is_opening or (debugger and debugger.workflow.busy) or (player and player.is_busy))

    await user.until(has_settled, "the last command ending")
    lessons = user.window.lessons  # its folders go when it does
    user.window.close_unasked()
    await user.quit()

    assert lessons.player is None
    checkpoints = 0
    for store in filter(os.path.exists, stores):
        async with ss.CheckpointManager.sqlite(store) as manager:
            for run in await manager.runs():
                assert run.status != "running"
                listed = await manager.list(run.id)
                # A random edit can make an endless loop, with more checkpoints than there is time to load.
                for each in rng.sample(listed, min(len(listed), MOST_CHECKPOINTS_LOADED)):
                    assert (await manager.load(each.id)).step == each.step
                    checkpoints += 1
    assert checkpoints
