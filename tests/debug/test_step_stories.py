"""How steps read in their user's terms."""

import gc
import weakref

import pytest

from stepscope.debug.queries.last_outcomes import LastOutcomes
from stepscope.debug.queries.step_log import plain_log_of
from stepscope.debug.queries.step_story import StepStory
from stepscope.graph.node_names import NodeNames
from stepscope.runners.protocol import UserInput
from tests.debug.helpers import answer

FAN = """
import operator
from typing import Annotated, TypedDict
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

class State(TypedDict, total=False):
    route: str
    found: Annotated[list, operator.add]

inner = StateGraph(State).add_node("look", lambda state: {"found": ["a teapot, broken on its way"]})
inner.add_node("plan", lambda state: {}).add_edge(START, "plan")
inner.add_conditional_edges("plan", lambda state: [Send("look", {}) for _ in range(5)], ["look"])
outer = StateGraph(State).add_node("triage", lambda state: {"route": "orders"}).add_node("orders", inner.compile())
outer.add_node("close", lambda state: {}).add_edge(START, "triage").add_edge("orders", "close")
graph = outer.add_conditional_edges("triage", lambda state: state["route"], ["orders", END]).compile()
"""

FORM = """
from dataclasses import dataclass
import stepscope as ss

@dataclass
class Review:
    text: str
    approved: bool
    comment: str = ""

@ss.executor
async def write(number: int, ctx):
    ctx.send({"subject": f"Refund #{number}", "text": "We are **sorry**. " * 20})

@ss.executor
async def post(review: Review, ctx):
    ctx.output("**Not** sent, for it was turned down by the reviewer.")

def build():
    port = ss.RequestPort("review", request=dict, response=Review)
    return ss.WorkflowBuilder(write, default_input=300).add_edge(write, port).add_edge(port, post).build()
"""

TRANSFER = """
from langchain_core.messages import AIMessage
from langgraph.graph import MessagesState, StateGraph

def teller(state):
    return {"messages": [AIMessage("", tool_calls=[{"name": "TOOL", "args": {"euros": 50}, "id": "1"}])]}

builder = StateGraph(MessagesState).add_node(teller).add_node("Loan Desk", lambda state: {})
graph = builder.set_entry_point("teller").add_edge("teller", "Loan Desk").compile()
"""

APPROVAL = """
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import interrupt

def ask(state):
    interrupt({"action_requests": [{"name": "refund", "args": {"euros": 89}}]})

graph = StateGraph(MessagesState).add_node(ask).set_entry_point("ask").compile()
"""


def stories(debugger, names=None):
    selection = debugger.history.selection
    reader = selection.catalog.reader
    names = names or NodeNames(selection.topology)
    return [StepStory(reader, id, reader.record(id), names) for id in selection.line]


def told(debugger):
    summaries = [story.summary() for story in stories(debugger)]
    return [" | ".join(filter(None, (each.answers, each.who, each.what))) for each in summaries]


async def test_routes_subgraphs_and_fans_read_plainly(debuggers):
    debugger = await debuggers.on(FAN)
    await debugger.workflow.start(UserInput("{}"))
    await debugger.go()

    assert told(debugger)[1:6] == [
        "triage | → orders",
        "enters orders",
        "orders/plan | → look",
        "orders/look ×5 | 5 messages → end",
        "leaves orders",
    ]
    assert told(debugger)[6].startswith("close | result: ")
    logs = [plain_log_of(story) for story in stories(debugger)]
    assert "__" not in str(logs)
    assert list(map(len, logs)) == [len(plain_log_of(story)) for story in stories(debugger, NodeNames())]


@pytest.mark.parametrize(
    ("tool", "step", "said"),
    [
        ("transfer_to_savings", "asks for transfer_to_savings", 'calls transfer_to_savings({"euros": 50})'),
        ("transfer_to_loan_desk", "hands over to loan_desk", "hands over to loan_desk"),
    ],
)
async def test_a_transfer_is_a_handoff_only_if_it_names_a_node(debuggers, tool, step, said):
    debugger = await debuggers.on(TRANSFER.replace("TOOL", tool))
    await debugger.workflow.start(UserInput('{"messages": ["Move 50 euros"]}'))
    await debugger.go()

    assert told(debugger)[1] == f"teller | {step}"
    assert str(debugger.conversations.read_all(debugger.history.selection).said()[1]) == f"teller {said}"


@pytest.mark.parametrize(
    ("given", "verdict"),
    [
        ('{"decisions": [{"type": "edit", "edited_action": {}}]}', "Approved with changes"),
        (
            '{"decisions": [{"type": "approve"}, {"type": "reject", "message": "Too much"}]}',
            "Approved, Rejected: Too much",
        ),
        ('{"approved": false, "reason": "Too much"}', "Rejected: Too much"),
        ('{"approved": true, "copies": 3, "note": "By Friday", "by": null}', "Approved: By Friday (copies: 3)"),
        ("true", "Yes"),
    ],
)
async def test_a_verdict_reads_the_same_in_the_log_and_in_the_conversation(debuggers, given, verdict):
    debugger = await debuggers.on(APPROVAL)
    await debugger.workflow.start(UserInput('{"messages": ["A refund, please"]}'))
    await debugger.go()
    await answer(debugger, given)

    lines = [line for story in stories(debugger) for line in plain_log_of(story)]
    assert [line.text for line in lines if line.kind == "answer"] == [verdict]
    assert str(debugger.conversations.read_all(debugger.history.selection).said()[-1]) == f"User: {verdict}"


async def test_an_answered_form_tells_its_verdict_and_what_came_of_it(debuggers):
    debugger = await debuggers.finished(FORM)
    await answer(debugger, '{"text": "Dear customer", "approved": false, "comment": "Too formal"}')

    assert told(debugger)[1:] == [
        "write | Refund #300",
        "review | asks Refund #300",
        "Rejected: Too formal | post | Not sent, for it was turned down by the reviewer.",
    ]


async def test_a_verdict_is_not_put_down_to_the_node_that_routes_it(debuggers):
    source = """
import stepscope as ss

pick = ss.executor(id="pick")(lambda verdict, ctx: ctx.send(verdict))
pay = ss.executor(id="pay")(lambda verdict, ctx: ctx.output("Paid"))
refuse = ss.executor(id="refuse")(lambda verdict, ctx: ctx.output("Refused"))

def build():
    port = ss.RequestPort("review", request=str, response=dict)
    builder = ss.WorkflowBuilder(port, default_input="Pay?").add_edge(port, pick)
    builder.add_edge(pick, pay, condition=lambda verdict: verdict["approved"])
    return builder.add_edge(pick, refuse, condition=lambda verdict: not verdict["approved"]).build()
"""
    debugger = await debuggers.finished(source)
    await answer(debugger, '{"approved": true}')
    assert told(debugger)[2] == "Approved | pick | → pay"


async def test_a_sub_workflows_output_is_told_as_what_its_executor_sent(debuggers):
    source = """
import stepscope as ss

total = ss.executor(id="total")(lambda number, ctx: ctx.output(number + 1))
show = ss.executor(id="show")(lambda number, ctx: ctx.output(number))

def build():
    inner = ss.SubWorkflow("inner", ss.WorkflowBuilder(total).build())
    return ss.WorkflowBuilder(inner, default_input=1).add_edge(inner, show).build()
"""
    debugger = await debuggers.on(source)
    await debugger.go()
    assert told(debugger)[1] == "inner/total | → 2"


async def test_last_outcomes_open_no_large_step_and_call_unreached_only_what_never_ran(debuggers):
    source = """
import stepscope as ss

fill = ss.executor(id="fill")(lambda count, ctx: ctx.send([f"row {n}" for n in range(count)]))
size = ss.executor(id="size")(lambda rows, ctx: ctx.send(30))
down = ss.executor(id="down")(lambda n, ctx: ctx.send(n - 1) if n else None)

def build():
    builder = ss.WorkflowBuilder(fill, default_input=50_000)
    return builder.add_edge(fill, size).add_edge(size, down).add_edge(down, down).build()
"""
    debugger = await debuggers.on(source)
    await debugger.go()
    head = debugger.history.selection
    outcomes = LastOutcomes(["fill", "down"], NodeNames(head.topology))
    assert outcomes.at(head.moved_to(2)) == {"fill": "ran in step 1", "down": "not reached"}
    assert outcomes.at(head.moved_to(4)) == {"fill": "ran in step 1", "down": "→ 28"}
    assert outcomes.at(head) == {"down": "sent nothing"}


async def test_last_outcomes_keep_nothing_of_a_deleted_run_in_memory(debuggers):
    debugger = await debuggers.finished(FORM)
    history = debugger.history
    outcomes = LastOutcomes(["write"], NodeNames(history.selection.topology))
    assert outcomes.at(history.selection) == {"write": "Refund #300"}
    old_reader = weakref.ref(history.catalog.reader)
    deleted = history.selection.run.id
    await debugger.workflow.start()
    await debugger.go()
    await debugger.workflow.delete_runs([deleted])
    history.refresh()

    assert outcomes.at(history.selection) == {"write": "Refund #300"}
    gc.collect()
    assert old_reader() is None
