"""Short ways to ask a Debugger what it shows, and a workflow that has one of everything."""

from stepscope.debug.breakpoints.parsing import parse_breakpoint
from stepscope.debug.navigation.walking import position_at_step
from stepscope.debug.queries.provenance import writes_to
from stepscope.history.pruning import prune
from stepscope.history.value_paths import find_value_path
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from stepscope.values.paths import parse_path

NESTED = """
def relay(id, change):
    @ss.executor(id=id)
    async def each(message, ctx):
        trace(id)
        ctx.state["calls"] = ctx.state.get("calls", 0) + 1
        ctx.send(change(message))
    return each

@ss.executor
async def total(parts: list, ctx):
    ctx.shared["best"] = max(parts)
    ctx.output(sum(parts))

@ss.executor
async def report(number: int, ctx):
    ctx.output(number)

def build():
    draft, slow, slower, quick = (
        relay("draft", lambda n: n), relay("slow", lambda n: n * 2),
        relay("slower", lambda n: n + 100), relay("quick", lambda n: n + 1),
    )
    inner = ss.WorkflowBuilder(draft).add_fan_out(draft, [slow, quick]).add_edge(slow, slower)
    review = ss.SubWorkflow("review", inner.add_fan_in([slower, quick], total).build())
    intake, never = relay("intake", lambda n: n * 10), relay("never", lambda n: n)
    outer = ss.WorkflowBuilder(intake, default_input=1).add_edge(intake, review).add_edge(review, report)
    return outer.add_edge(intake, never, lambda n: n < 0).build()
"""
"""Steps: 1 intake, 2 review/draft, 3 review/slow and review/quick, 4 review/slower, 5 review/total, 6 report."""


def step(debugger):
    return debugger.history.selection.checkpoint_data.step


def outputs(debugger):
    return plain(debugger.history.selection.checkpoint_data.document["outputs"])


def at(debugger, step):
    selection = debugger.history.selection
    return selection.line[position_at_step(debugger.history.catalog.reader, selection.line, step)]


def value_path(debugger, path):
    return find_value_path(parse_path(path), debugger.history.selection.checkpoint_data.document)


def writes(debugger, path):
    selection = debugger.history.selection
    return list(
        filter(
            None,
            writes_to(debugger.history.catalog.reader, selection.line, selection.position, value_path(debugger, path)),
        )
    )


def break_on(debugger, kind, text=""):
    breakpoint = parse_breakpoint(kind, text, debugger.topology)
    debugger.breakpoints.set(breakpoint)
    return breakpoint


def asked(debugger):
    return debugger.history.unanswered(debugger.history.selection.segment.run)


async def answer(debugger, text):
    await debugger.answers.send(asked(debugger), UserInput(text))
    await debugger.execution.wait_until_idle()


def prune_to(debugger, *keep, keep_runs=None):
    prune(debugger.history.catalog.record_store, keep, keep_runs, None, False)
    debugger.history.refresh()
