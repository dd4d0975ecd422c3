"""What the audit finds in workflows of LangGraph and Agent Framework, and what it gives as the cause."""

import pytest

from stepscope.errors import StepscopeError
from stepscope.history.findings import Cause
from tests.audit.framework_rig import ASK, EMPTY_LOG, EXECUTORS, GRAPH, model, rig  # noqa: F401
from tests.versions.environments import environment  # noqa: F401

# ruff: noqa: F811
COUNTERS = """
TOTALS = {"n": 0}

class Ledger:
    n = 0

class Count(af.Executor):
    def __init__(self):
        super().__init__("count")
        self.plain, self.helper, self.half, self.unused = 0, Ledger(), 0, 0

    @af.handler
    async def add(self, left: int, ctx: af.WorkflowContext[int, str]) -> None:
        self.plain += 1
        self.helper.n += 1
        self.half += 1
        self.unused += 1
        TOTALS["n"] += 1
        if left > 1:
            await ctx.send_message(left - 1)
        else:
            await ctx.yield_output(f"{self.plain} {self.helper.n} {self.half} {TOTALS['n']}")

    async def on_checkpoint_save(self):
        return {"half": self.half}

    async def on_checkpoint_restore(self, state):
        self.half = state.get("halve", 0)

workflow = looping(Count())
"""
HISTORY = """
class Talker(af.Executor):
    def __init__(self):
        super().__init__("talker")
        self.texts, self.messages = [], []

    @af.handler
    async def talk(self, left: int, ctx: af.WorkflowContext[int, str]) -> None:
        self.texts.append("hi")
        self.messages.append(af.Message("user", ["hi"]))
        if left > 1:
            await ctx.send_message(left - 1)
        else:
            await ctx.yield_output(f"{len(self.texts)} {len(self.messages)}")

workflow = looping(Talker())
"""
ASKING = """
class Ask(af.Executor):
    @af.handler
    async def ask(self, text: str, ctx: af.WorkflowContext[str, str]) -> None:
        pathlib.Path(__file__).with_name("ran").touch()
        await ctx.request_info("How many?", int)

    @af.response_handler
    async def take(self, request: str, answer: int, ctx: af.WorkflowContext[str, str]) -> None:
        await ctx.yield_output(str(answer))

    async def on_checkpoint_save(self):
        return {"n": 1}

    async def on_checkpoint_restore(self, state):
        self.n = state["n"]

workflow = af.WorkflowBuilder(start_executor=Ask("ask")).build()
"""
MODEL_STATE = """
import pydantic

class Order(pydantic.BaseModel):
    log: Annotated[list, operator.add]
    item: str

def ask(state):
    pathlib.Path(__file__).with_name("ran").touch()
    return {"item": interrupt("Which?")}

graph = chain(ask, state=Order)
"""


async def test_it_names_each_counter_that_matters_and_the_typo_in_a_hook(rig):
    rig.write(EXECUTORS, COUNTERS)
    await rig.record(3)
    finding = await rig.finding()
    assert (finding.step, finding.path, finding.cause) == (2, "count.half", Cause.RESTORE_HOOK)
    assert all(name in finding.evidence for name in ("count.plain", "count.helper", "the global TOTALS"))
    assert "unused" not in str(finding)
    assert "return plain and helper from on_checkpoint_save" in finding.fix


async def test_a_chat_history_in_attributes(rig):
    rig.write(EXECUTORS, HISTORY)
    await rig.record(3)
    finding = await rig.finding()
    assert (finding.step, finding.cause, finding.recorded, finding.replayed) == (
        3,
        Cause.UNDECLARED_STATE,
        "3 3",
        "1 1",
    )
    assert "In Talker, return texts and messages from on_checkpoint_save" in finding.fix


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("SEEN = []\ndef node(state):\n    SEEN.append(1)\n    return {'log': [len(SEEN)]}", "the global SEEN"),
        (
            "def make():\n    seen = []\n    return lambda state: {'log': [seen.append(1), len(seen)]}\nnode = make()",
            "the variable seen",
        ),
        (
            "class Node:\n    n = 0\n    def __call__(self, state):\n        self.n += 1\n"
            "        return {'log': [self.n]}\nnode = Node()",
            "n1.n is 1 there",
        ),
    ],
)
async def test_state_beside_a_graphs_own(rig, source, named):
    rig.write(GRAPH, source, "\ngraph = chain(node, node)")
    await rig.record(EMPTY_LOG)
    finding = await rig.finding()
    assert (finding.step, finding.executor, finding.cause) == (2, "n2", Cause.UNDECLARED_STATE)
    assert named in finding.evidence
    assert finding.fix == "Keep it in the graph's state."


@pytest.mark.parametrize(
    ("message", "what"),
    [("AIMessage('a', id=str(uuid.uuid4()))", "uuid.uuid4()"), ("str(datetime.datetime.now())", "datetime.now()")],
)
async def test_the_users_own_ids_and_times_count(rig, message, what):
    rig.write(GRAPH, f"graph = chain(lambda state: {{'messages': [{message}]}}, state=MessagesState)")
    await rig.record({"messages": ["Hi"]})
    finding = await rig.finding()
    assert (finding.cause, finding.line) == (Cause.TIME_OR_RANDOMNESS, GRAPH.count("\n") + 1)
    assert f"n1 uses {what} outside a tool" in finding.evidence


async def test_a_node_that_finished_while_another_asked(rig):
    source = """
    def draws(state):
        return {"log": [str(uuid.uuid4())]}

    def asks(state):
        return {"log": [interrupt("Go on?")]}

    graph = side_by_side(draws, asks)
    """
    rig.write(GRAPH, source)
    await rig.record(EMPTY_LOG, {"*": "yes"})
    finding = await rig.finding()
    assert (finding.step, finding.executor, finding.cause) == (1, "draws", Cause.TIME_OR_RANDOMNESS)


async def test_outside_input_and_changed_code(rig, monkeypatch):
    rig.write(GRAPH, "graph = chain(lambda state: {'log': [os.getenv('MOOD')]})")
    await rig.record(EMPTY_LOG)
    monkeypatch.setenv("MOOD", "calm")
    assert (await rig.finding()).cause is Cause.OUTSIDE_INPUT
    rig.edit("os.getenv('MOOD')", "1 / 0")
    finding = await rig.finding()
    assert (finding.cause, finding.replayed) == (Cause.CHANGED_CODE, "ZeroDivisionError: division by zero")


async def test_a_changed_prompt_is_shown_and_is_not_sent_whatever_the_node_catches(rig, model):
    source = """
    def stubborn(state):
        for _ in range(3):
            try:
                return {"log": [ask("Be brief.")]}
            except Exception:
                pass

    graph = chain(stubborn)
    """
    rig.write(GRAPH, ASK, source)
    await rig.record(EMPTY_LOG)
    rig.edit("Be brief.", "Be kind.")
    finding = await rig.finding()
    assert (finding.path, finding.cause) == ("calls.m.request.messages[0].content", Cause.CHANGED_CODE)
    assert (finding.recorded, finding.replayed, len(model.requests)) == ("Be brief.", "Be kind.", 1)


async def test_a_lost_history_is_found_although_an_earlier_step_sent_the_same_prompt(rig, model):
    model.otherwise = lambda _: "Always."
    source = "SAID = []\ndef node(state):\n    SAID.append('hi')\n    return {'log': [ask(' '.join(SAID))]}\n"
    loop = "lambda state: 'n' if len(state['log']) < 2 else END"
    graph = f"graph = StateGraph(Log).add_node('n', node).add_edge(START, 'n').add_conditional_edges('n', {loop})"
    rig.write(GRAPH, ASK, source, graph)
    await rig.record(EMPTY_LOG)
    finding = await rig.finding()
    assert (finding.step, finding.recorded, finding.replayed) == (2, "hi hi", "hi")
    assert (finding.cause, len(model.requests)) == (Cause.UNDECLARED_STATE, 2)


@pytest.mark.parametrize(
    ("new", "path"), [('pay.invoke({"cents": 6})', "calls.pay.arguments.cents"), ("None", "calls[0]")]
)
async def test_a_tool_with_other_arguments_or_left_out(rig, new, path):
    source = """
    @tool
    def pay(cents: int) -> None:
        "Pays."
        pathlib.Path(__file__).with_name("paid").write_text(str(cents))

    graph = chain(lambda state: pay.invoke({"cents": 5}))
    """
    rig.write(GRAPH, source)
    await rig.record(EMPTY_LOG)
    rig.edit('pay.invoke({"cents": 5})', new)
    assert (await rig.finding()).path == path
    assert (rig.folder / "paid").read_text() == "5"


async def test_calls_are_not_made_again_because_recording_is_off(rig, model, monkeypatch):
    rig.write(GRAPH, ASK, 'graph = chain(lambda state: {"log": [ask("a")]})')
    await rig.record(EMPTY_LOG)
    monkeypatch.setenv("STEPSCOPE_RECORD_CALLS", "0")
    with pytest.raises(StepscopeError, match="Unset it for the audit"):
        await rig.audit()


@pytest.mark.parametrize(
    ("step", "argument", "path", "cause"),
    [
        ("SEEN.append(1) or len(SEEN)", "1", "sent[0]", Cause.UNDECLARED_STATE),
        ("1", "str(uuid.uuid4())", "received[0].given", Cause.TIME_OR_RANDOMNESS),
    ],
)
async def test_a_workflow_function(rig, step, argument, path, cause):
    source = f"""
    SEEN = []

    @af.step
    async def count(given):
        return {step}

    @af.workflow
    async def flow(text: str) -> list:
        return [await count({argument}) for _ in range(3)]
    """
    rig.write(EXECUTORS, source)
    await rig.record("go")
    finding = await rig.finding()
    assert (finding.path, finding.cause) == (path, cause)


@pytest.mark.parametrize(
    ("old", "new", "evidence"),
    [
        ('Ask("ask")', 'Ask("other")', "Ask has an open request, but is no longer in the graph"),
        ('state["n"]', 'state["m"]', "on_checkpoint_restore of ask fails: KeyError"),
        ("request: str, answer", "request: float, answer", "Ask has no response handler for its open request"),
        ("item: str", "item: str\n    count: int", "The stored state no longer fits n1"),
        ('f"n{number}"', 'f"n{number}" + "1" * number', ""),
    ],
)
async def test_a_waiting_run_that_todays_code_cannot_resume(rig, old, new, evidence):
    if old in ASKING:
        rig.write(EXECUTORS, ASKING)
        await rig.record("go")
    else:
        rig.write(GRAPH.replace('add_edge(START, "n1")', "add_edge(START, next(iter(builder.nodes)))"), MODEL_STATE)
        await rig.record({"log": [], "item": "tea"})
    (rig.folder / "ran").unlink()
    report = await rig.audit(heads_only=True)
    assert (report.findings, report.done) == ([], 1)
    rig.edit(old, new)
    finding = await rig.finding(heads_only=True)
    assert finding.summary.startswith(f"Run {rig.live.run} cannot be resumed at step 1")
    assert (evidence or "N1 has an open request") in finding.evidence
    assert not (rig.folder / "ran").exists()
