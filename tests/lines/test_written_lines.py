"""From "who changed this?" to the line that did it, on each engine.

In each workflow, a comment names the paths that should lead to its line. With `~`, that is only the nearest line.
"""

import re

import pytest

from stepscope.debug.control.written_lines import show_lines_of
from stepscope.debug.queries.provenance import causes_of, sent_in, writes_to, written_by
from stepscope.history.records import MessageRef
from stepscope.history.value_paths import ValuePath, find_value_path
from stepscope.values.paths import parse_path
from tests.lines.replay_rig import ReplayRig
from tests.versions.environments import environment as environment

pytestmark = pytest.mark.filterwarnings("ignore:.*FUNCTIONAL_WORKFLOWS")


@pytest.fixture
def rig(tmp_path):
    return ReplayRig(tmp_path)


async def show(rig, text):
    line = rig.checkpoints
    reader = rig.debugger.history.catalog.reader
    steps = parse_path(text)
    if steps[0] == "sent_by":
        refs = (MessageRef(each, n) for each in line for n in range(len(reader.record(each).messages)))
        causes = (next(causes_of(reader, ref)) for ref in refs)
        written = sent_in(reader, next(each for each in causes if each.message.source == steps[1]), steps[2:])
    else:
        path = find_value_path(steps, reader.checkpoint_data(line[len(line) - 1]).document)
        written = written_by(reader, line, next(filter(None, writes_to(reader, line, len(line) - 1, path))), path)
    return await show_lines_of(written, rig.replays, rig.debugger.lines)


async def check_marked_lines(rig, source):
    expected = {}
    found = {}
    for code, paths in re.findall(r"^ *(.*)  # (.*)$", source, re.MULTILINE):
        for path in paths.split(", "):
            expected[path] = code, path.startswith("~")
            answer = await show(rig, path.lstrip("~"))
            found[path] = answer.moment is not None and rig.selected_code.partition("  # ")[0], bool(answer.remark)
    assert found == expected


ROWS = """
from dataclasses import dataclass
import stepscope as ss

@dataclass
class Row:
    qty: int
    currency: str
    cny: float = 0.0

@ss.executor
async def load(n: int, ctx: ss.Context[list[Row]]):
    ctx.send([Row(1, "jpy" if i == 7 else "USD") for i in range(n)])

@ss.executor
async def convert(rows: list[Row], ctx: ss.Context[list[Row]]):
    for row in rows:
        rate = {"USD": 7.1}.get(row.currency, 0)
        row.cny = round(row.qty * 1.5 * rate, 2)
    ctx.shared["rows"] = rows
    ctx.send(rows)

@ss.executor
async def end(rows: list[Row], ctx: ss.Context): pass

def build():
    return ss.WorkflowBuilder(load).add_shared("rows", []).add_edge(load, convert).add_edge(convert, end).build()
"""


async def test_a_write_through_an_alias_leads_to_its_pass_even_if_it_left_the_value_as_it_was(rig):
    await rig.run(ROWS, 10)
    for path, number, rate in (
        ("shared.rows[7].cny", 8, 0),
        ("shared.rows[2].cny", 3, 7.1),
        ("sent_by.convert[7].cny", 8, 0),
    ):
        assert (await show(rig, path)).remark == ""
        assert rig.selected_code.startswith("row.cny = ")
        assert (rig.cursor.loop().number, rig.locals["rate"]) == (number, rate)

    found = await show(rig, "shared.rows[7].currency")
    assert rig.selected_code == 'ctx.shared["rows"] = rows'
    assert found.remark == "No recorded line made shared.rows[7].currency. It was already within what this line stored."


OWN = """
import operator
import stepscope as ss

def build_report(n):
    report = {"title": "t"}  # work.report.title
    report["size"] = n * 2  # work.report.size, outputs[0].size
    return report

class Work(ss.Executor):
    checkpointed = ("count",)
    def __init__(self):
        super().__init__("work")
        self.count = 0
    @ss.handler
    async def go(self, n: int, ctx: ss.Context[int, dict]):
        if n == 1:
            ctx.state.update(tries=1, gone=1, table={"a": 1, "b": 2}, items=[1])
            ctx.send(2)  # sent_by.work
            return
        self.count += 1  # work.count
        ctx.state["tries"] += 1  # work.tries
        ctx.state["same"] = 5  # work.same
        ctx.shared["same"] = 5  # shared.same
        del ctx.state["gone"]  # work.gone
        del ctx.state["table"]["a"]  # work.table.a
        items = ctx.state["items"]
        items.append(7)  # work.items, work.items[1]
        entry = {"n": 0}
        entry["n"] = 3  # shared.log[1].n
        ctx.shared.append("log", entry)  # shared.log[1]
        ctx.shared.append("log", "last")  # shared.log, shared.log[2]
        ctx.shared.merge("total", 5)  # ~shared.total
        seen = len(ctx.shared["log"]), ctx.shared["total"]
        ctx.state["report"] = build_report(n)  # work.report
        ctx.output(ctx.state["report"])  # outputs[0]

def build():
    work = Work()
    builder = ss.WorkflowBuilder(work).add_edge(work, work).add_shared("log", ["first"]).add_shared("same", 0)
    return builder.add_shared("total", 10, reducer=operator.add).build()
"""


async def test_each_way_to_write_leads_to_its_line(rig):
    await rig.run(OWN)
    await check_marked_lines(rig, OWN)


async def test_a_context_shows_state_as_it_is_at_each_line(rig):
    await rig.run(OWN)
    assert (await rig.open(1)).is_faithful
    rig.cursor.go_to(rig.cursor.recording.first)
    assert rig.locals["ctx"] == {
        "state": {"count": 0, "tries": 1, "gone": 1, "table": {"a": 1, "b": 2}, "items": [1]},
        "shared": {"log": ["first"], "same": 0, "total": 10},
        "sent": [],
        "outputs": [],
    }
    rig.cursor.go_to(next(at for at, code in enumerate(rig.code_that_ran) if code.startswith("seen")))
    assert rig.locals["ctx"]["shared"] == {
        "log": ["first", {"n": 3}, "last"],
        "same": 5,
        "total": {"before": 10, "merged": [5]},
    }


LANGGRAPH = """
import operator
from typing import Annotated, TypedDict
from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import Command

class State(TypedDict, total=False):
    n: int
    kept: int
    table: dict
    note: str
    word: str
    total: Annotated[int, operator.add]
    log: Annotated[list, operator.add]
    messages: Annotated[list, add_messages]

def first(state):
    table = {}
    table["a"] = 1  # shared.table.a
    return {"table": table, "kept": 4, "log": ["one"], "total": 1, "messages": [("user", "hi")]}  # shared.kept

def second(state):
    update = {"messages": []}
    update["n"] = state["n"] + 1  # shared.n
    update["total"] = 5  # ~shared.total
    update["log"] = ["two"]  # shared.log[1]
    answer = AIMessage("draft")
    answer.content = "final"  # shared.messages[1].content
    update["messages"].append(answer)  # shared.messages[1]
    return update

async def third(state):
    answer = AIMessage("bye")  # shared.messages[2].content
    command = Command(update={"note": "x", "messages": answer})  # shared.note
    return command

class Word(TypedDict):
    word: str

def inner(state):
    return {"word": "w"}  # shared.word

def build():
    nested = StateGraph(Word).add_node(inner).add_edge(START, "inner").compile()
    return StateGraph(State).add_sequence([first, second, third, ("sub", nested)]).add_edge(START, "first").compile()
"""

AGENT_FRAMEWORK = """
from agent_framework import Executor, WorkflowBuilder, WorkflowContext, executor, handler

class Count(Executor):
    def __init__(self):
        super().__init__("count")
        self._total = 0
        self.calls = 0
        self.unsaved = 0
    @handler
    async def go(self, n: int, ctx: WorkflowContext[dict]) -> None:
        self._total += 5  # count.total
        self.calls += 1  # count.times
        self.unsaved = 9  # count.not_restored.unsaved
        table = {}
        table["a"] = n  # shared.table.a, sent_by.count.a
        ctx.set_state("table", table)  # shared.table
        ctx.set_state("n", 3)  # shared.n
        await ctx.send_message(table)  # sent_by.count
    async def on_checkpoint_save(self):
        return {"total": self._total, "times": self.calls}
    async def on_checkpoint_restore(self, state):
        self._total = state["total"]
        self.calls = state["times"]

@executor(id="end")
async def end(table: dict, ctx: WorkflowContext[None, dict]) -> None:
    table = dict(table)
    table["b"] = 2  # outputs[0].b
    await ctx.yield_output(table)  # outputs[0]

count = Count()
workflow = WorkflowBuilder(start_executor=count).add_edge(count, end).build()
"""

FUNCTIONAL = """
from agent_framework import RunContext, step, workflow

@step
async def measure(n: int) -> dict:
    found = {}
    found["size"] = n + 1  # measure.result.size
    return found  # measure.result

@workflow
async def flow(n: int, ctx: RunContext) -> dict:
    found = await measure(n)
    ctx.set_state("size", found["size"])  # shared.size
    return {"twice": found["size"] * 2}  # outputs[0].twice
"""


@pytest.mark.parametrize(
    ("package", "source", "input"),
    [("langgraph", LANGGRAPH, {"n": 1}), ("agent_framework", AGENT_FRAMEWORK, 1), ("agent_framework", FUNCTIONAL, 1)],
    ids=["langgraph", "agent-framework", "functional"],
)
async def test_a_frameworks_writes_lead_to_their_lines(rig, environment, package, source, input):
    environment.skip_unless_installed(package)
    rig.python = "" if environment.is_ours else environment.python
    await rig.run(source, input)
    await check_marked_lines(rig, source)


NESTED = """
import stepscope as ss

@ss.executor
def spread(n: int, ctx: ss.Context[int]):
    for each in (1, 2, 3):
        ctx.send(each)

@ss.executor
def flip(n: int, ctx: ss.Context):
    ctx.state["odd"] = n % 2

def build():
    inner = ss.WorkflowBuilder(spread).add_edge(spread, flip).build()
    return ss.WorkflowBuilder(ss.SubWorkflow("inner", inner)).build()
"""


async def test_each_write_of_a_step_leads_to_its_own_call_in_a_sub_workflow_too(rig):
    await rig.run(NESTED)
    line = rig.checkpoints
    reader = rig.debugger.history.catalog.reader
    path = ValuePath("state", "inner/flip", ("odd",))
    given = []
    for write in filter(None, writes_to(reader, line, len(line) - 1, path)):
        await show_lines_of(written_by(reader, line, write, path), rig.replays, rig.debugger.lines)
        given.append(rig.locals["n"])
    assert given == [3, 2, 1]
