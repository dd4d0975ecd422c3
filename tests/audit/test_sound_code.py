"""Code that restores rightly, however unusual it is, raises no alarm."""

import os

import pytest

from tests.audit.test_faults import SUM, hooks, init, work
from tests.cli.conftest import result_of

COUNTER = work(SUM, 'checkpointed = ("total",)\n' + init("self.total = 0"))

SOUND = {
    "a client that is opened on first use, and closed": work(
        'self.db = self.db or sqlite3.connect(":memory:")\nctx.output(self.db.execute("select ?", [n]).fetchone())',
        init("self.db = None") + "def on_close(self):\n    self.db and self.db.close()",
    ),
    "a client in a global": work(
        'ctx.output(DB.execute("select ?", [n]).fetchone())', before='DB = sqlite3.connect(":memory:")'
    ),
    "locks": work(
        "async with self.turn:\n    with self.lock: ctx.output(n)",
        init("self.lock, self.turn = threading.Lock(), asyncio.Lock()"),
    ),
    "a cache in an attribute": work("ctx.output(self.cache.setdefault(n % 2, n % 2 * 7))", init("self.cache = {}")),
    "a cache in a global": work("ctx.output(CACHE.setdefault(n % 2, n % 2 * 7))", before="CACHE = {}"),
    "a cached function": work("ctx.output(slow(n % 2))", before="@functools.cache\ndef slow(n):\n    return n * 7"),
    "a memo of a read": work(
        'self.rate = self.rate or await ctx.read("rate", time.time_ns)\nctx.output(self.rate * n)',
        init("self.rate = 0"),
    ),
    "sets in state": work('ctx.state.setdefault("seen", set()).add(f"word {n}")\nctx.output(ctx.state["seen"])'),
    "the clock and dice, recorded": work("ctx.output([ctx.now(), ctx.random(), ctx.uuid(), ctx.random()])"),
    "the clock and dice, for prints and pauses": work(
        "print(time.time())\nlogging.warning('%s', uuid.uuid4())\nawait asyncio.sleep(random.random() / 1e4)"
    ),
    "effects side by side that end out of order": work(
        "found = {}\nasync def one(k): found[k] = await ctx.effect('wait', late, k)\n"
        "await asyncio.gather(one('aaa'), one('b'))\nctx.output(found)",
        before="async def late(k):\n    await asyncio.sleep(len(k) / 200)\n    return time.time_ns()",
    ),
    "an effect's error that is caught": work(
        'try: await ctx.effect("parse", int, "x")\nexcept ValueError as error: ctx.output(str(error))'
    ),
    "a read that the handler gives up on": work(
        'try: await asyncio.wait_for(ctx.read("slow", asyncio.sleep, 60), 0.01)\nexcept TimeoutError: ctx.output(n)'
    ),
    "retries of an effect": work(
        'ctx.state.append("log", await ctx.effect("flaky", flaky, n))',
        "def __init__(self, id):\n    super().__init__(id, retry=ss.Retry(attempts=2, delay=0))",
        before="TRIES = itertools.count()\ndef flaky(n):\n    return n / (next(TRIES) % 2)",
    ),
    "retries of a handler that counts its attempts": work(
        "self.attempts += 1\nif self.attempts % 3: raise OSError\nctx.output(n)",
        "def __init__(self, id):\n    super().__init__(id, retry=ss.Retry(delay=0))\n    self.attempts = 0",
    ),
    "hooks that store another shape, and an index that is rebuilt": work(
        "self.items.append(n)\nself.index[n] = len(self.items)\nctx.output(self.index)",
        init("self.items, self.index = [], {}")
        + hooks(
            'ctx.state["text"] = " ".join(map(str, self.items))',
            'self.items = [*map(int, ctx.state["text"].split())]; self.index = {n: n for n in self.items}',
        ),
    ),
    "a hook that notes its step and counts its saves": work(
        "pass", hooks('ctx.state.update(step=ctx.step, saves=ctx.state.get("saves", 0) + 1)', "pass")
    ),
    "a property that is checkpointed": work(
        SUM,
        'checkpointed = ("total",)\n_total = 0\n'
        'total = property(lambda self: self._total, lambda self, to: setattr(self, "_total", to))',
    ),
    "values that are not equal to themselves": work('ctx.state["x"] = float("nan")\nctx.output(ctx.state["x"])'),
    "a client in a shared key that is not checkpointed": work('with ctx.shared["lock"]: ctx.shared["last"] = n')
    + "def build() -> ss.Workflow:\n"
    + '    builder = loop(Work("work")).add_shared("lock", threading.Lock(), checkpointed=False)\n'
    + '    return builder.add_shared("last", 0, checkpointed=False).build()',
    "a workflow that is built on import": COUNTER + 'workflow = loop(Work("work")).build()',
    "contents": work('ctx.output(ctx.get_content(ctx.put_content(f"text {n}")))'),
    "a join, merges and a sub-workflow": COUNTER
    + """
@ss.executor
async def other(n: int, ctx):
    ctx.shared.merge("notes", n)
    ctx.send(n)

@ss.executor
async def join(parts: list[int], ctx):
    ctx.output(ctx.shared["notes"])
    ctx.send(parts[1])

def build() -> ss.Workflow:
    first = Work("first")
    child = ss.SubWorkflow("child", ss.WorkflowBuilder(first).add_edge(first, Work("second"), lambda n: False).build())
    return (
        ss.WorkflowBuilder(tick, default_input=0).add_shared("notes", [], reducer=ss.reducers.append)
        .add_fan_out(tick, [child, other]).add_fan_in([child, other], join).add_edge(join, tick).build()
    )
""",
}


@pytest.mark.parametrize("source", SOUND.values(), ids=SOUND)
def test_sound_code(project, stepscope, source):
    project.record(source)
    report = project.audit()
    assert (report["findings"], report["remarks"]) == ([], [])
    assert report["steps"] == stepscope("history", "--json").json[-1]["step"] >= 9


@pytest.mark.parametrize(
    ("example", "answers"),
    [
        ("guess", []),
        ("guess-designed", [50, 25, 42]),
        ("guess-human", [50, 25, 42]),
        ("order-review", ['{"approved": true, "ship_by": "2030-01-02"}']),
        ("research", ["true"]),
    ],
)
def test_the_sound_examples(stepscope, example, answers):
    run = stepscope("run", f"example:{example}", "--json", *(f"--answer={each}" for each in answers))
    audit = stepscope("audit", f"example:{example}", "--json")
    assert (run.status, audit.status, audit.json["findings"]) == (0, 0, [])
    assert audit.json["steps"] == run.json["step"] > 2


def test_a_set_that_a_hook_saves_as_a_list(project, spawn):
    members = init("self.seen = set()") + hooks(
        'ctx.state["seen"] = list(self.seen)', 'self.seen = set(ctx.state["seen"])'
    )
    project.write(work('self.seen |= {f"{word} {n}" for word in "abcde"}\nctx.output(len(self.seen))', members))
    for command, seed in (("run", "1"), ("audit", "2")):
        result = result_of(spawn(command, project.file, env=os.environ | {"PYTHONHASHSEED": seed}))
        assert result.status == 0, result.out
    assert "9 steps replayed" in result.out


def test_a_fork_with_an_edit(project, stepscope):
    project.record(COUNTER)
    assert stepscope("rehydrate", project.file, 4, "--set", "work.total=100", "--json").json["outputs"][-1] == 107
    report = project.audit()
    assert (report["findings"], report["steps"]) == ([], 9)


def test_a_run_that_went_on_with_changed_code_is_audited_from_there(project, stepscope):
    project.record(COUNTER)
    project.edit("+= n", "+= 2 * n")
    assert stepscope("rehydrate", project.file, 4).status == 0
    report = project.audit()
    assert (report["findings"], report["steps"]) == ([], 5)
    assert "older code" in report["remarks"][0]


def test_a_pruned_run(project, stepscope):
    project.record(COUNTER)
    stepscope("prune", "--keep-last", 4, "--keep", stepscope("history", "--json").json[2]["id"])
    report = project.audit()
    assert (report["findings"], report["steps"]) == ([], 3)
    assert "pruned" in report["remarks"][0]


BOXES = work(
    'ctx.state.append("boxes", Box(n))\nctx.output(Box(await ctx.effect("count", len, ctx.state["boxes"][:0])))',
    before="@dataclasses.dataclass\nclass Box:\n    n: int",
)


@pytest.mark.parametrize(
    "edits",
    [
        [("ctx.send(n)", "ctx.send(n + 0)")],
        [("    n: int\n", "    n: int\n    colour: str = 'red'\n")],
        [('Work("work")).build()', 'Work("task")).rename_executor("work", to="task").build()')],
        [("Box", "Crate"), (")).build()", ')).rename_type("Box", to=Crate).build()')],
        [
            ('"boxes"', '"crates"'),
            (
                "(ss.Executor):",
                "(ss.Executor):\n    state_version = 2\n    def migrate_state(self, state, version):\n"
                '        return {"crates": each for each in state.values()}',
            ),
        ],
    ],
    ids=["a rewritten handler", "a new field", "a renamed executor", "a renamed class", "migrated state"],
)
def test_a_change_that_changes_no_result(project, edits):
    project.record(BOXES)
    for old, new in edits:
        project.edit(old, new)
    report = project.audit()
    assert (report["findings"], report["steps"]) == ([], 9)


def test_a_call_in_doubt_while_it_waits_and_after_a_person_has_settled_it(project, stepscope):
    lost = "def mail(n):\n    if n == 2: raise TimeoutError\n    return n"
    project.record(work('ctx.output(await ctx.effect("mail", mail, n))', before=lost), status=3)
    assert (len(project.audit("--waiting")["runs"]), project.audit()["steps"]) == (1, 3)
    assert stepscope("resume", project.file, "--answer", '{"result": 20}', "--json").json["outputs"] == [1, 20, 3, 4]
    report = project.audit()
    assert (report["findings"], report["steps"]) == ([], 9)
