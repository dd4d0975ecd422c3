"""A LangGraph project and an Agent Framework script, as someone new to Stepscope tries them."""

import json

import pytest

from tests.runners import dialects
from tests.workflow_files import write_workflow

CHAT = """
from langgraph.graph import START, MessagesState, StateGraph

class State(MessagesState):
    turns: int

def echo(state):
    return {"messages": [("ai", f"You said {state['messages'][-1].content}")], "turns": 1}

graph = StateGraph(State).add_sequence([echo]).add_edge(START, "echo").compile()
"""
SCRIPT = (
    dialects.AGENT_FRAMEWORK_IMPORTS
    + """
class Judge(Executor):
    @handler
    async def begin(self, text: str, ctx: WorkflowContext) -> None:
        await ctx.request_info(text, int)

    @response_handler
    async def end(self, text: str, answer: int, ctx: WorkflowContext) -> None:
        pass

async def main():
    await WorkflowBuilder(start_executor=Judge("judge")).build().run("hello")
    sys.exit("broken")

if __name__ == "__main__":
    asyncio.run(main())
"""
)


@pytest.fixture
def project(tmp_path):
    (package := tmp_path / "shop/src/app").mkdir(parents=True)
    (package / "__init__.py").touch()
    write_workflow(package, CHAT, "chat.py")
    write_workflow(package, dialects.LANGGRAPH.asker, "asker.py")
    graphs = {"chat": "./src/app/chat.py:graph", "ask": "app.asker:graph"}
    (tmp_path / "shop/langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
    return tmp_path / "shop"


def test_a_project_has_one_store_however_its_graphs_are_named(stepscope, project, monkeypatch):
    targets = ["shop:chat", "shop/langgraph.json:chat", "shop/src/app/chat.py", "shop/src/app/chat.py:graph"]
    runs = [stepscope("run", target, "--input", "hi", "--json").json["run"] for target in targets]
    runs.append(stepscope("run", "shop/src/app/asker.py", "--input", '{"left": 1}', "--json").json["run"])
    monkeypatch.chdir(project / "src")
    runs.append(stepscope("run", "app.chat:graph", "--input", "hi", "--json").json["run"])

    assert [each["id"] for each in stepscope("runs", "--json").json] == runs
    assert list(project.rglob("runs.db")) == [project / ".stepscope/runs.db"]


def test_a_file_that_the_project_does_not_list_keeps_its_own_store(stepscope, project):
    stepscope("run", write_workflow(project / "src", CHAT, "draft.py"), "--input", "hi")
    assert list(project.rglob("runs.db")) == [project / "src/.stepscope/runs.db"]


def test_a_conversation_is_printed_as_what_was_said(stepscope, project):
    assert stepscope("run", "shop:chat", "--input", 42).out == "user:\n42\n\nassistant:\nYou said 42\n\nturns: 1\n"
    (state,) = stepscope("resume", "shop:chat", "--json").json["outputs"]
    assert [(each["type"], each["content"]) for each in state["messages"]] == [("human", "42"), ("ai", "You said 42")]


@pytest.mark.parametrize("blank", ["", " ", '""', '{"messages": [" "]}', '{"messages": {"role": "ai", "content": ""}}'])
def test_a_blank_first_message_starts_nothing(stepscope, project, blank):
    refused = stepscope("run", "shop:chat", "--input", blank)
    assert (refused.status, refused.err) == (2, "The input does not fit chat. The first message is blank.\n")
    assert not (project / ".stepscope").exists()


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("run shop:chat", "chat needs an input: the text of a first message. Give it with --input."),
        ("check shop", "langgraph.json cannot be loaded: it has several graphs: chat, ask."),
        ("rehydrate shop:chat 1 --set turns=2", "Did you mean shared.turns?"),
        ("run script.py word", "arguments follow two dashes"),
        ("run script.py --input word", "script.py builds its workflow only while it runs, so it takes no input."),
    ],
)
def test_a_likely_mistake_gets_the_way_on(stepscope, project, tmp_path, command, advice):
    write_workflow(tmp_path, SCRIPT, "script.py")
    stepscope("run", "shop:chat", "--input", "hi")
    result = stepscope(*command.split())
    assert result.status == 2 and advice in result.out + result.err


def test_a_script_that_fails_while_its_run_waits_says_that_an_answer_is_needed(stepscope, tmp_path):
    result = stepscope("run", write_workflow(tmp_path, SCRIPT))
    assert (result.status, result.err.endswith("--answer JSON\n")) == (1, True), result.err
