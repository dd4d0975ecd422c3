"""Sound workflows of LangGraph and Agent Framework audit clean, and the audit makes no request."""

import pytest

from tests.audit.framework_rig import ASK, EMPTY_LOG, EXECUTORS, GRAPH, model, rig  # noqa: F401
from tests.runners import agent_endpoint, test_orchestrations, test_real_agents, test_same_result
from tests.runners.frameworks import case, reply_to
from tests.runners.workflows.orchestrations import KEYWORDS, TASK
from tests.versions.environments import environment  # noqa: F401

# ruff: noqa: F811
CASES = [
    *(("langgraph", name) for name in ("uneven_join", "nested_questions", "children_at_once", "asking_tasks")),
    *(("agent_framework", name) for name in ("questions_at_once", "children_at_once", "approved_tool")),
]


async def check_clean_offline(rig, model, remarks=()):
    model.requests.clear()
    await rig.check_clean(remarks)
    assert model.requests == []


@pytest.mark.parametrize(("framework", "name"), CASES)
async def test_each_kind_of_graph(rig, model, framework, name):
    model.otherwise = reply_to
    rig.target = case(framework, name)
    await rig.record(*test_same_result.RUNS[framework][name])
    await check_clean_offline(rig, model)


@pytest.mark.parametrize(("name", "stream"), [("handoff", False), ("group_chat", True)])
async def test_each_orchestration(rig, model, name, stream):
    model.otherwise = test_orchestrations.reply_to
    rig.target = f"{test_orchestrations.FILE}:{name}"
    await rig.record(TASK, {"*": test_orchestrations.ANSWERS[name]}, config=KEYWORDS | {"stream": stream})
    await check_clean_offline(rig, model)


@pytest.mark.parametrize("name", ["approving", "delegating"])
async def test_each_agent_of_langchain(rig, model, name):
    model.otherwise = agent_endpoint.reply_to
    rig.target = f"{test_real_agents.FILE}:{name}"
    await rig.record({"messages": ["Plan a trip"]}, test_real_agents.APPROVE)
    remarks = ["The tool ask_scout steers the workflow or runs an agent, so its code ran again."]
    await check_clean_offline(rig, model, remarks if name == "delegating" else [])


async def test_steps_that_depend_on_an_untracked_key_are_left_out(rig, model):
    model.otherwise = agent_endpoint.reply_to
    rig.target = f"{test_real_agents.FILE}:limited"
    await rig.record({"messages": ["Plan a trip"]})
    report = await rig.audit()
    assert report.findings == []
    assert "is told not to save" in report.remarks[0] and "run_tool_call_count" in report.remarks[0]


async def test_calls_that_are_stored_with_a_later_step(rig, model):
    source = """
    child = chain(lambda state: {"log": [ask("inner")]}, lambda state: {"log": [ask("inner")]})

    def around(state):
        before = ask("same")
        return {"log": [*child.invoke({"log": [before]})["log"], ask("same")]}

    def beside(state):
        time.sleep(0.05)
        return {"log": [ask("same")]}

    def asks(state):
        return {"log": [ask("before"), interrupt("Go on?")]}

    graph = side_by_side(around, beside, asks)
    """
    rig.write(GRAPH, ASK, source)
    rig.target += ":graph"
    await rig.record(EMPTY_LOG, {"*": "yes"})
    await check_clean_offline(rig, model)


async def test_equal_sends_into_a_nested_graph_keep_their_own_answers(rig, model):
    source = """
    builder = StateGraph(Log).add_node("sample", chain(*[lambda state: {"log": [ask("again")]}] * 2))
    graph = builder.add_conditional_edges(START, lambda state: [Send("sample", {"log": []})] * 3).compile()
    """
    rig.write(GRAPH, ASK, source)
    await rig.record(EMPTY_LOG)
    await check_clean_offline(rig, model)


async def test_equal_tool_calls_keep_their_results_and_what_a_tool_calls_is_skipped(rig, model):
    source = """
    @tool
    def draw() -> str:
        "Draws an id."
        return f"{uuid.uuid4()} {ask('within')}"

    graph = chain(lambda state: {"log": [draw.invoke({}), draw.invoke({})]})
    """
    rig.write(GRAPH, ASK, source)
    await rig.record(EMPTY_LOG)
    await check_clean_offline(rig, model)
    rig.edit("'within'", "'changed'")
    (remark,) = (await rig.audit()).remarks
    assert remark.startswith("The code of the tool draw has changed since the recording.")


async def test_later_turns_with_other_options(rig, model):
    source = """
    def reply(state, config, runtime):
        prompt = f"{config['configurable']['user']} {runtime.context['tone']} {len(state['messages'])}"
        return {"messages": [AIMessage(ask(prompt))]}

    graph = chain(reply, state=MessagesState)
    """
    rig.write(GRAPH, ASK, source)
    first = await rig.record({"messages": ["Hi"]}, config={"configurable": {"user": "ada"}}, context={"tone": "dry"})
    await rig.record({"messages": ["More"]}, after=first.run, context={"tone": "warm"})
    model.requests.clear()
    report = await rig.audit()
    assert (report.findings, report.done, model.requests) == ([], 2, [])


async def test_a_store_of_the_users_own_is_read_from_the_recording_and_not_written(rig):
    source = """
    from langgraph.config import get_store
    from langgraph.store.memory import InMemoryStore

    class Noting(InMemoryStore):
        def batch(self, ops):
            with open(pathlib.Path(__file__).with_name("used"), "a") as used:
                used.write("x")
            return super().batch(ops)

    def read(state):
        found = get_store().search(("people",))
        return {"log": [get_store().get(("people", "ada"), "tea").value, found[0].namespace]}

    graph = chain(lambda state: get_store().put(("people", "ada"), "tea", {"milk": True}), read, store=Noting())
    """
    rig.write(GRAPH, source)
    await rig.record(EMPTY_LOG)
    await rig.check_clean()
    assert (rig.folder / "used").read_text() == "xxx"


async def test_a_projects_long_term_store_is_as_each_checkpoint_saw_it(rig):
    source = """
    from langgraph.config import get_store

    def count(state):
        old = get_store().get(("a",), "n")
        get_store().put(("a",), "n", {"n": old.value["n"] + 1 if old else 1, "long": "x" * 9000})
        return {"log": [old and old.value["n"]]}

    graph = chain(count, count, count)
    """
    rig.write(GRAPH, source)
    (rig.folder / "langgraph.json").write_text('{"graphs": {"g": "./flow.py:graph"}, "dependencies": ["."]}')
    rig.target = str(rig.folder / "langgraph.json")
    await rig.record(EMPTY_LOG)
    assert rig.outputs(await rig.record(EMPTY_LOG)) == [{"log": [3, 4, 5]}]
    await rig.check_clean()


async def test_a_workflow_function_with_calls_in_its_body_and_side_by_side(rig, model):
    source = """
    @af.step
    async def fetch(delay: float) -> str:
        await asyncio.sleep(delay if os.path.exists(pathlib.Path(__file__).with_name("slow")) else 0.1 - delay)
        return ask("fetch")

    @af.step
    async def shout(text: str) -> str:
        return text.upper()

    async def both(delay):
        return await shout(await fetch(delay))

    @af.workflow
    async def flow(text: str, ctx: af.RunContext) -> list:
        first = await shout(ask("body"))
        fetched = await asyncio.gather(both(0.1), both(0.0))
        second = await shout(ask("body"))
        return [first, fetched, second, await ctx.request_info("More?", str)]
    """
    rig.write(EXECUTORS, ASK, source)
    (rig.folder / "slow").touch()
    await rig.record("go", {"*": "no"})
    (rig.folder / "slow").unlink()  # so that they end in the other order
    await check_clean_offline(rig, model)


async def test_a_condition_that_asks_a_model(rig, model):
    source = """
    @af.executor
    async def first(text: str, ctx: af.WorkflowContext[str]) -> None:
        await ctx.send_message(text)

    @af.executor
    async def last(text: str, ctx: af.WorkflowContext[str, str]) -> None:
        await ctx.yield_output(text)

    workflow = af.WorkflowBuilder(start_executor=first).add_edge(first, last, lambda text: "1" in ask(text)).build()
    """
    rig.write(EXECUTORS, ASK, source)
    assert rig.outputs(await rig.record("go")) == ["go"]
    await check_clean_offline(rig, model)


async def test_a_run_that_was_not_recorded_makes_its_calls(rig, model, monkeypatch):
    model.otherwise = lambda _: "Always."
    rig.write(GRAPH, ASK, 'graph = chain(lambda state: {"log": [ask("a")]})')
    with monkeypatch.context() as patch:
        patch.setenv("STEPSCOPE_RECORD_CALLS", "0")
        await rig.record(EMPTY_LOG)
    await rig.check_clean()
    assert len(model.requests) == 2
