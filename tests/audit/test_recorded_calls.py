"""Recorded model and tool calls in saved tests, in scripts, and on our own engine."""

import runpy
import subprocess
import sys

import pytest

from stepscope.graph.importing import import_file, importing_afresh
from stepscope.testing import check_replay
from tests.agents.fake_model import Reply
from tests.audit.framework_rig import ASK, EXECUTORS, GRAPH, model  # noqa: F401
from tests.audit.test_saved_tests import save  # noqa: F401

# ruff: noqa: F811
LANGCHAIN_AGENT = '''
import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def pay(cents: int) -> str:
    """Pays."""
    open("paid", "a").write("x")
    return "Paid."


def build():
    model = ChatOpenAI(model="m", base_url=os.environ["TEST_MODEL"], api_key="dummy")
    return create_agent(model, [pay], system_prompt="Be brief.")
'''
FRAMEWORK_AGENT = '''
import os

import agent_framework as af
from agent_framework.openai import OpenAIChatCompletionClient


def pay(cents: int) -> str:
    """Pays."""
    open("paid", "a").write("x")
    return "Paid."


def build() -> af.Workflow:
    client = OpenAIChatCompletionClient(model="m", base_url=os.environ["TEST_MODEL"], api_key="dummy")
    agent = af.Agent(client, "Be brief.", name="clerk", tools=[pay])
    return af.WorkflowBuilder(start_executor=agent).build()
'''
BARE_CLIENT = """
@ss.executor
async def work(text: str, ctx: ss.Context) -> None:
    ctx.output([ask("Be brief."), ask("Be brief."), await ctx.effect("outer", ask, "within")])

def build():
    return ss.WorkflowBuilder(work, default_input="go").build()
"""
CHAT = """
def reply(state, config):
    return {"messages": [AIMessage(ask(f"{PROMPT} {config['configurable']['turn']} {len(state['messages'])}"))]}

def main():
    from langgraph.checkpoint.memory import InMemorySaver

    global PROMPT
    PROMPT = "Be brief."
    app = GRAPH
    app.checkpointer = InMemorySaver()
    for turn in range(2):
        app.invoke({"messages": ["Hi"]}, {"configurable": {"thread_id": "1", "turn": turn}})

if __name__ == "__main__":
    main()
"""


def run(project, source, *options):
    project.file.write_text(source)
    result = project.command("run", project.file, *options)
    assert result.status == 0, result.err


@pytest.mark.parametrize(
    ("source", "input"), [(LANGCHAIN_AGENT, '{"messages": ["Pay."]}'), (FRAMEWORK_AGENT, '"Pay."')], ids=["graph", "af"]
)
def test_a_saved_test_needs_no_endpoint_and_fails_once_the_prompt_is_edited(
    project, save, model, monkeypatch, source, input
):
    model.script = [Reply(calls=[("pay", {"cents": 5})])]
    run(project, source, "--input", input)
    whole = save("test_run.py")
    step = save("test_step.py", step=1)
    model.stop()
    monkeypatch.setenv("TEST_MODEL", f"{model.origin}/v1".replace("127.0.0.1", "localhost"))
    (saved_test,) = (each for name, each in runpy.run_path(step).items() if name.startswith("test_"))
    saved_test()

    def check_whole_run():
        with importing_afresh(set()):
            build = import_file(project.file).build
        check_replay(build, whole.with_suffix(".stepscope"))

    check_whole_run()
    project.edit('"Paid."', '"Done."')
    with pytest.warns(UserWarning, match="The code of the tool pay has changed"):
        check_whole_run()
    project.edit("Be brief.", "Be kind.")
    with pytest.raises(AssertionError, match=r"(?s)calls.m.request.messages\[0\].content.*Be brief.*Be kind"):
        check_whole_run()
    assert (project.folder / "paid").read_text() == "x"


def test_a_bare_client_in_a_handler_of_our_own_engine(project, model):
    run(project, "import os, stepscope as ss\n" + ASK + BARE_CLIENT)
    assert project.audit()["findings"] == []
    check = "import flow; from stepscope.testing import check_replay; check_replay(flow.build, '.stepscope/runs.db')"
    subprocess.run([sys.executable, "-c", check], check=True)
    project.edit("Be brief.", "Be kind.")
    finding = project.finding()
    assert (finding["path"], finding["replayed"]) == ("calls.m.request.messages[0].content", "Be kind.")
    assert len(model.requests) == 3


def test_a_call_that_the_recorded_executor_remembered_is_no_divergence(project, model):
    source = """
    class Work(ss.Executor):
        known = None

        @ss.handler
        async def handle(self, n: int, ctx) -> None:
            self.known = self.known or ask("once")
            ctx.output([self.known, ask(f"round {n}")])
            ctx.send(n)
    """
    project.record("".join(f"    {line}\n" for line in ASK.splitlines()) + source)
    made = len(model.requests)
    assert (project.audit()["findings"], len(model.requests)) == ([], made)


@pytest.mark.parametrize("is_named", [True, False])
def test_each_turn_of_a_script_that_sets_its_graph_up_when_it_is_run(project, model, is_named):
    graph = "chain(reply, state=MessagesState)"
    chat = CHAT.replace("GRAPH", "graph" if is_named else graph)
    named = f"\ngraph = {graph}\ndef main" if is_named else "\ndef main"
    run(project, GRAPH + ASK + chat.replace("\ndef main", named))
    report = project.audit()
    assert (report["findings"], report["steps"]) == ([], 2)
    project.edit("Be brief.", "Be kind.")
    assert project.finding()["replayed"] == "Be kind. 0 1"
    assert len(model.requests) == 2


def test_a_script_that_streams_a_prebuilt_agent_and_asks_a_model_at_its_top_level(project, model):
    source = """
from langchain_openai import ChatOpenAI
from langgraph.prebuilt import create_react_agent

def look() -> str:
    "Looks."
    return "Found."

print(ask("Greet."))
llm = ChatOpenAI(model="m", base_url=os.environ["TEST_MODEL"], api_key="dummy")
graph = create_react_agent(llm, [look], prompt="Be brief.")
if __name__ == "__main__":
    list(graph.stream({"messages": "Look."}, stream_mode="messages"))
"""
    model.script = ["Welcome.", Reply(calls=[("look", {})])]
    run(project, GRAPH + ASK + source)
    audit = project.command("audit", project.file)
    assert audit.out == "No divergence: 3 steps replayed as recorded.\n"
    project.edit("Be brief.", "Be kind.")
    assert project.finding()["cause"] == "changed code"
    assert len(model.requests) == 3


def test_state_that_a_scripts_only_objects_keep(project):
    source = """
class Count(af.Executor):
    def __init__(self):
        super().__init__("count")
        self.seen = []

    @af.handler
    async def add(self, left: int, ctx: af.WorkflowContext[int, int]) -> None:
        self.seen.append(left)
        await (ctx.send_message(left - 1) if left else ctx.yield_output(len(self.seen)))

async def main():
    await looping(Count()).run(2)

asyncio.run(main())
"""
    run(project, EXECUTORS + source)
    finding = project.finding()
    assert (finding["step"], finding["cause"]) == (3, "undeclared state")
    assert "count.seen is [2, 1] there" in finding["evidence"]


def test_an_executors_session_is_to_be_saved_and_not_its_agent(project, model):
    source = """
from agent_framework.openai import OpenAIChatCompletionClient

class Talk(af.Executor):
    def __init__(self):
        super().__init__("talk")
        self.agent = af.Agent(OpenAIChatCompletionClient(model="m", base_url=os.environ["TEST_MODEL"], api_key="dummy"))
        self.session = self.agent.create_session()

    @af.handler
    async def talk(self, left: int, ctx: af.WorkflowContext[int]) -> None:
        await self.agent.run("Hi.", session=self.session)
        if left:
            await ctx.send_message(left - 1)

workflow = looping(Talk())
"""
    run(project, EXECUTORS + source, "--input", "1")
    assert project.finding()["fix"].startswith("In Talk, return session from on_checkpoint_save")


def test_a_scripts_waiting_run_is_checked_without_running_a_node(project):
    source = """
def asks(state):
    open("ran", "a").write("x")
    return {"log": [interrupt("Go on?")]}

from langgraph.checkpoint.memory import InMemorySaver
for thread in "ab":
    chain(asks, checkpointer=InMemorySaver()).invoke({"log": []}, {"configurable": {"thread_id": thread}})
"""
    project.file.write_text(GRAPH + source)
    project.command("run", project.file)
    report = project.audit("--waiting")
    assert (len(report["runs"]), report["findings"], report["remarks"]) == (2, [], [])
    assert (project.folder / "ran").read_text() == "xx"


def test_the_support_example_audits_clean(stepscope):
    target = "example:langgraph-support"
    assert stepscope("run", target).status == 0
    assert stepscope("audit", target).out == "No divergence: 6 steps replayed as recorded.\n"


def test_a_model_that_uses_no_http_is_not_asked_after_its_prompt_has_changed(project):
    source = """
from langchain_core.language_models import SimpleChatModel

class Local(SimpleChatModel):
    _llm_type = property(lambda self: "local")

    def _call(self, messages, *_, **__):
        open("asked", "a").write("x")
        return str(time.time())

graph = chain(lambda state: {"log": [Local().invoke("Be brief.")]})
"""
    run(project, GRAPH + source, "--input", '{"log": []}')
    assert project.audit()["findings"] == []
    project.edit("Be brief.", "Be kind.")
    assert project.finding()["replayed"] == "Be kind."
    assert (project.folder / "asked").read_text() == "x"
