"""Workflows that each hide one fault. The audit must find its first step, and name its cause."""

import os
from typing import NamedTuple

import pytest

from tests.cli.conftest import result_of

STATE, HOOK, CHANCE, CODE = "undeclared state", "restore hook", "time or randomness", "changed code"


class Fault(NamedTuple):
    cause: str
    step: int
    words: list[str]
    """Each is in the evidence or the fix."""
    source: str
    edit: tuple[str, str] | None = None
    innocent: str = "\0"


def work(body, members="", before=""):
    """An executor whose handler has `body`, and then passes the number on."""
    lines = "".join(f"\n        {line}" for line in [*body.split("\n"), "ctx.send(n)"])
    members = "".join(f"\n    {line}" for line in members.split("\n"))
    handler = f"    @ss.handler\n    async def handle(self, n: int, ctx):{lines}"
    return f"{before}\nclass Work(ss.Executor):{members}\n{handler}\n"


def init(line):
    return f"def __init__(self, id):\n    super().__init__(id)\n    {line}\n"


def hooks(save, restore):
    return f"def on_checkpointing(self, ctx):\n    {save}\ndef on_checkpoint_restored(self, ctx):\n    {restore}\n"


SUM = "self.total += n\nctx.output(self.total)"

FAULTS = {
    "a counter that is not declared": Fault(
        STATE, 4, ["work.total is 1 there, but 0 after", 'checkpointed = ("total",)'], work(SUM, init("self.total = 0"))
    ),
    "one attribute forgotten among others, beside a harmless one": Fault(
        STATE,
        8,
        ["work.seen is [1, 2, 3]", 'checkpointed = ("total", "seen")'],
        work(
            "self.total += n\nself.calls += 1\nif n == 4: ctx.output(self.seen)\nself.seen.append(n)",
            'checkpointed = ("total",)\n' + init("self.total, self.calls, self.seen = 0, 0, []"),
        ),
        innocent="calls",
    ),
    "an attribute that only a handler makes": Fault(
        STATE,
        4,
        ["work.first is 1 there, but absent", "give first a value in __init__"],
        work("if n == 1: self.first = n\nctx.output(self.first)"),
    ),
    "a global": Fault(
        STATE, 4, ["the global LOG is [1] there"], work("LOG.append(n)\nctx.output(len(LOG))", before="LOG = []")
    ),
    "a global counter that cannot be stored": Fault(
        STATE, 4, ["the global IDS"], work("ctx.output(next(IDS))", before="IDS = itertools.count()")
    ),
    "a queue in a global": Fault(
        STATE,
        4,
        ["the global JOBS"],
        work("JOBS.put_nowait(n)\nctx.output(JOBS.qsize())", before="JOBS = asyncio.Queue()"),
    ),
    "the middle of a large global": Fault(
        STATE, 4, ["the global ROW"], work("ROW[500] += 1\nctx.output(ROW[500])", before="ROW = [0] * 1000")
    ),
    "an attribute of a function": Fault(
        STATE, 4, ["n of the function f"], work("f.n += 1\nctx.output(f.n)", before="def f(): pass\nf.n = 0")
    ),
    "two names for one list": Fault(
        STATE,
        2,
        ["two names for one list"],
        work("self.b.append(n)", 'checkpointed = ("a", "b")\n' + init("self.a = self.b = []")),
    ),
    "a list on the class": Fault(
        STATE,
        4,
        ["the class attribute Work.seen"],
        work("self.seen.append(n)\nctx.output(sum(self.seen))", "seen = []"),
    ),
    "a default argument": Fault(
        STATE,
        4,
        ["the variable seen of note"],
        work("ctx.output(note(n))", before="def note(n, seen=[]):\n    seen.append(n)\n    return len(seen)"),
    ),
    "a singleton behind a cache": Fault(
        STATE,
        4,
        ["the cache of basket"],
        work("basket().append(n)\nctx.output(basket())", before="@functools.cache\ndef basket():\n    return []"),
    ),
    "a closure": Fault(
        STATE,
        4,
        ["the variable total of work"],
        """
        def build() -> ss.Workflow:
            total = 0

            @ss.executor
            async def work(n: int, ctx):
                nonlocal total
                total += n
                ctx.output(total)
                ctx.send(n)

            return loop(work).build()
        """,
    ),
    "a workflow that is built on import": Fault(
        STATE,
        4,
        ["work.seen is [1] there"],
        work("self.seen.append(n)\nctx.output(self.seen)", init("self.seen = []"))
        + 'workflow = loop(Work("work")).build()',
    ),
    "a shared key that is not checkpointed": Fault(
        STATE,
        4,
        ["the shared key total is 1", "checkpointed=False"],
        work('ctx.shared["total"] += n\nctx.output(ctx.shared["total"])')
        + "def build() -> ss.Workflow:\n"
        + '    return loop(Work("work")).add_shared("total", 0, checkpointed=False).build()',
    ),
    "a database in memory": Fault(
        STATE,
        4,
        ["work.db", "cannot hold it"],
        work(
            'self.db.execute("insert into t values (?)", [n])\n'
            'ctx.output(self.db.execute("select sum(n) from t").fetchone())',
            init('self.db = sqlite3.connect(":memory:"); self.db.execute("create table t (n)")'),
        ),
    ),
    "a seeded generator in an attribute": Fault(
        STATE, 4, ["work.dice"], work("ctx.output(self.dice.random())", init("self.dice = random.Random(7)"))
    ),
    "a token that the constructor draws": Fault(
        STATE,
        2,
        ["work.token", "each new instance", 'checkpointed = ("token",)'],
        work("ctx.output(self.token)", init("self.token = uuid.uuid4().hex")),
    ),
    "state behind a pause with jitter": Fault(
        STATE, 4, ["work.total"], work(f"await asyncio.sleep(random.random() / 1e4)\n{SUM}", init("self.total = 0"))
    ),
    "state that decides about an effect": Fault(
        STATE,
        4,
        ["work.greeted is True"],
        work(
            'if not self.greeted: await ctx.effect("greet", str, "hello")\nself.greeted = True',
            init("self.greeted = False"),
        ),
    ),
    "a restore hook that forgets a key": Fault(
        HOOK,
        4,
        ["work.total as 1", "gives 0"],
        work(SUM, init("self.total = 0") + hooks('ctx.state["total"] = self.total', "pass")),
    ),
    "a restore hook that swaps two keys": Fault(
        HOOK,
        2,
        ["work.low as 0", "gives 9"],
        work(
            "self.low += 1",
            init("self.low, self.high = 0, 9")
            + hooks(
                "ctx.state.update(low=self.low, high=self.high)",
                'self.high, self.low = ctx.state["low"], ctx.state["high"]',
            ),
        ),
    ),
    "a restore hook that gives back another type": Fault(
        HOOK,
        2,
        ["work.seen is set() there, but [] after"],
        work(
            "self.seen.add(n)",
            init("self.seen = set()") + hooks('ctx.state["seen"] = sorted(self.seen)', 'self.seen = ctx.state["seen"]'),
        ),
    ),
    "a save hook that rounds": Fault(
        HOOK,
        4,
        ["work.total is 0.25 there, but 0 after"],
        work(
            "self.total += n / 4\nctx.output(self.total)",
            init("self.total = 0") + hooks('ctx.state["total"] = round(self.total)', 'self.total = ctx.state["total"]'),
        ),
    ),
    "a restore hook that raises": Fault(
        HOOK,
        0,
        ["KeyError: 'sum'"],
        work(SUM, init("self.total = 0") + hooks('ctx.state["total"] = self.total', 'self.total = ctx.state["sum"]')),
    ),
    "the clock": Fault(CHANCE, 2, ["time.time_ns()", "ctx.now()"], work('ctx.state["at"] = time.time_ns()')),
    "the clock in an effect's arguments": Fault(
        CHANCE, 2, ["datetime.now()"], work('await ctx.effect("stamp", str, datetime.datetime.now())')
    ),
    "random numbers in a thread": Fault(
        CHANCE, 2, ["random.random()"], work("ctx.output(random.random())").replace("async def", "def")
    ),
    "random numbers that are seeded on import": Fault(
        CHANCE, 4, ["random.randint()"], work("ctx.output(random.randint(0, 10**9))", before="random.seed(1)")
    ),
    "numpy's numbers, seeded on import": Fault(
        CHANCE,
        4,
        ["the generator of numpy"],
        work("ctx.output(numpy.random.rand())", before="import numpy\nnumpy.random.seed(1)"),
    ),
    "results in the order in which calls ended": Fault(
        CHANCE,
        2,
        ["Only the order differs"],
        work(
            "found, last = [], asyncio.Event()\n"
            "async def wait(k): await (last.wait() if k == 'a' else asyncio.sleep(0)); last.set()\n"
            "async def one(k): await ctx.effect('wait', wait, k); found.append(k)\n"
            "await asyncio.gather(one('a'), one('b'))\nctx.output(found)"
        ),
    ),
    "a new id": Fault(CHANCE, 6, ["uuid.uuid4()"], work("if n == 3: ctx.output(uuid.uuid4())")),
    "a changed handler": Fault(
        CODE, 6, ["the code of work.handle changed"], work("ctx.output(min(n, 9))"), ("min(n, 9)", "min(n, 2)")
    ),
    "a changed helper, in a handler that also times itself": Fault(
        CODE,
        2,
        ["price, which work uses, changed"],
        work("time.monotonic()\nctx.output(price(n))", before="def price(n):\n    return n * 3"),
        ("n * 3", "n * 4"),
    ),
    "a changed condition": Fault(
        CODE,
        6,
        ["the condition of the edge work → tick changed"],
        work("pass")
        + 'def build() -> ss.Workflow:\n    work = Work("work")\n'
        + "    builder = ss.WorkflowBuilder(tick, default_input=0).add_edge(tick, work)\n"
        + "    return builder.add_edge(work, tick, condition=lambda n: n < 9).build()",
        ("n < 9", "n < 3"),
    ),
    "a changed text": Fault(
        CODE, 2, ["flow.py was saved"], work("ctx.output(WORD)", before='WORD = "one"'), ('"one"', '"two"')
    ),
    "a renamed class": Fault(
        CODE,
        2,
        ["no class flow:Box", "rename_type"],
        work('ctx.state["box"] = Box(n)', before="@dataclasses.dataclass\nclass Box:\n    n: int"),
        ("Box", "Crate"),
    ),
    "an effect that is no longer made": Fault(
        CODE,
        2,
        ["the code of work.handle changed"],
        work('await ctx.effect("mail", str, n)'),
        ('await ctx.effect("mail", str, n)', "pass"),
    ),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_fault_is_found_and_named(project, fault):
    project.record(fault.source)
    if fault.edit:
        project.edit(*fault.edit)
    finding = project.finding()
    told = f"{finding['evidence']} {finding['fix']}"
    assert (finding["cause"], finding["step"], finding["executor"]) == (fault.cause, fault.step, "work"), told
    assert [word for word in fault.words if word not in told] == [], told
    assert fault.innocent not in told
    assert finding["file"] == str(project.file)


@pytest.mark.parametrize(
    ("name", "path", "recorded", "replayed"),
    [
        ("a counter that is not declared", "outputs[0]", 3, 2),
        ("a restore hook that forgets a key", "work.total", 3, 2),
        ("a changed condition", "receivers[0][0]", "tick", None),
        ("an effect that is no longer made", "calls[0]", {"name": "mail", "args": [1], "kwargs": {}}, None),
        ("state that decides about an effect", "calls.greet", None, {"name": "greet", "args": ["hello"], "kwargs": {}}),
        (
            "an attribute that only a handler makes",
            "the handler's ending",
            "no error",
            "AttributeError: 'Work' object has no attribute 'first'",
        ),
    ],
)
def test_a_finding_has_the_path_and_both_values(project, name, path, recorded, replayed):
    project.record(FAULTS[name].source)
    if FAULTS[name].edit:
        project.edit(*FAULTS[name].edit)
    finding = project.finding()
    assert (finding["path"], finding.get("recorded"), finding.get("replayed")) == (path, recorded, replayed)


def test_a_clock_that_reads_the_same_twice_is_found_by_its_line(project, monkeypatch):
    source = work("ctx.output(int(time.time() / 1e9) + int(SHIFT))", before='SHIFT = os.environ.get("SHIFT", 0)')
    project.record(source)
    monkeypatch.setenv("SHIFT", "1")  # stands for the day that has passed
    finding = project.finding()
    assert finding["cause"] == CHANCE
    assert "time.time()" in project.file.read_text().splitlines()[finding["line"] - 1]


def test_a_file_that_is_read_outside_an_effect(project):
    (project.folder / "rate.txt").write_text("1")
    project.record(work('ctx.output(pathlib.Path("rate.txt").read_text())'))
    (project.folder / "rate.txt").write_text("2")
    finding = project.finding()
    assert (finding["cause"], finding["evidence"]) == (
        "outside input",
        "work uses pathlib.read_text() outside an effect.",
    )


def test_a_setting_that_is_read_on_import_is_not_blamed_on_anything_else(project, monkeypatch):
    project.record(work("ctx.output(RATE)", before='RATE = os.environ.get("RATE")'))
    os.utime(project.file, (0, 0))
    monkeypatch.setenv("RATE", "2")
    assert project.finding()["cause"] == "unknown"


def test_the_order_of_a_set_of_texts(project, spawn):
    project.write(work('words = set("the quick brown fox jumps over a dog".split())\nctx.output(" ".join(words))'))
    run, audit = (
        result_of(spawn(command, project.file, "--json", env=os.environ | {"PYTHONHASHSEED": seed}))
        for command, seed in (("run", "1"), ("audit", "2"))
    )
    [finding] = audit.json["findings"]
    assert (run.status, audit.status, finding["cause"]) == (0, 1, CHANCE)
    assert "Sort the set" in finding["fix"]


def test_a_fault_within_a_sub_workflow(project):
    project.record(
        work("self.total += n\nctx.output(n)\nctx.state['twice'] = 2 * self.total", init("self.total = 0"))
        + "def build() -> ss.Workflow:\n"
        + '    return loop(ss.SubWorkflow("child", ss.WorkflowBuilder(Work("work")).build())).build()'
    )
    finding = project.finding()
    assert (finding["executor"], finding["path"], finding["cause"]) == ("child/work", "child.work.twice", STATE)


def test_a_fault_is_still_named_when_the_steps_before_it_were_pruned(project, stepscope):
    project.record(FAULTS["a counter that is not declared"].source)
    assert stepscope("prune", "--keep-last", 3).status == 0
    finding = project.finding()
    assert (finding["step"], finding["cause"]) == (8, STATE)
    assert 'checkpointed = ("total",)' in finding["fix"]


def test_a_fault_is_named_in_a_run_that_was_resumed_on_the_way(project, stepscope):
    body = "self.total += n\nif n == 4: ctx.output(self.total)\nelif n == 3: ctx.output(self.total > 3)"
    project.record(work(body, init("self.total = 0")), "--max-supersteps", 5, status=1)
    assert stepscope("resume", project.file, "--max-supersteps", 99).status == 0
    finding = project.finding()
    assert (finding["step"], finding["recorded"], finding["replayed"]) == (8, 7, 4)
    assert "give the recorded result: work.total is 3 there" in finding["evidence"]


def test_a_handler_that_never_ends_after_a_restore(project, monkeypatch):
    monkeypatch.setattr("stepscope.runtime.audit.recorded_steps.TIMEOUT_SECONDS", 0.5)
    project.record(work("if n == 1: self.ready.set()\nawait self.ready.wait()", init("self.ready = asyncio.Event()")))
    finding = project.finding()
    assert (finding["step"], finding["cause"]) == (4, STATE)
    assert "did not end" in finding["replayed"] and "work.ready" in finding["evidence"]


def test_a_fault_in_a_class_that_a_design_uses(project):
    project.write(FAULTS["a counter that is not declared"].source)
    project.file = project.folder / "design.yaml"
    project.file.write_text(
        "stepscope: 1\nname: designed\nstart: tick\ninput: 0\nexecutors:\n  tick: {use: 'flow.py:tick'}\n"
        "  work: {use: 'flow.py:Work'}\n"
        "edges:\n  - {from: tick, to: work}\n  - {from: work, to: tick}\n"
    )
    assert project.command("run", project.file).status == 0
    finding = project.finding()
    assert (finding["step"], finding["cause"], "work.total" in finding["evidence"]) == (4, STATE, True)
