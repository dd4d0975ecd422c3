"""Runs a LangChain workflow from its source under the Debugger, and reads what its tools and models really did."""

import json
import textwrap

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.calls.view import CallView
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.graph.importing import importing_afresh
from stepscope.history.effects import parse_reuse_options
from stepscope.history.ids import checkpoint_id
from stepscope.history.locations import open_or_defer_store
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.requests import read_requests
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain

PRELUDE = '''
import asyncio, operator, os, pathlib, time, uuid
from typing import Annotated, Any, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException, tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.types import Command, RetryPolicy, interrupt

HERE = pathlib.Path(__file__).parent


def did(what):
    """Returns how often that was done, by any run."""
    with open(HERE / "ledger", "a") as ledger:
        ledger.write(what + "\\n")
    return (HERE / "ledger").read_text().splitlines().count(what)


class Asks(BaseChatModel):
    """Asks for some tools, and then repeats what they said."""

    calls: list = []

    @property
    def _llm_type(self):
        return "asks"

    def bind_tools(self, tools, **options):
        return self.bind(tools=tools, **options)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        did("model")
        usage = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
        if messages[-1].type == "tool":
            said = " | ".join(str(each.content) for each in messages if each.type == "tool")
            answer = AIMessage(said, usage_metadata=usage)
        else:
            calls = [{"name": name, "args": args, "id": uuid.uuid4().hex} for name, args in self.calls]
            answer = AIMessage("", tool_calls=calls, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=answer)])


def agent(tools, *calls, state=MessagesState, **options):
    model = Asks(calls=list(calls)).bind_tools(tools)
    builder = StateGraph(state)
    builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode(tools, handle_tool_errors=False))
    builder.add_edge(START, "model")
    builder.add_conditional_edges("model", lambda state: "tools" if state["messages"][-1].tool_calls else END)
    builder.add_edge("tools", "model")
    return builder.compile(**options)


class Said(TypedDict):
    said: Annotated[list, operator.add]


def nodes(*functions, **options):
    """They run at the same time."""
    builder = StateGraph(Said)
    for function in functions:
        builder.add_node(function, **options)
        builder.add_edge(START, function.__name__)
    return builder.compile()
'''

GREETING = {"messages": [{"role": "user", "content": "Hello"}]}


class Flow:
    """A workflow's file, and a Debugger for it."""

    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "flow.py"
        self.store = str(folder / "runs.db")
        self.debugger = Debugger(self.store)
        self.record_store = RecordStore(open_or_defer_store(self.store))
        self.first = None
        self._read = 0

    @property
    def live(self):
        return self.debugger.workflow.live

    def write(self, source):
        self.file.write_text(PRELUDE + textwrap.dedent(source))

    def edit(self, old, new):
        source = self.file.read_text()
        assert old in source
        self.file.write_text(source.replace(old, new))

    async def start(self, source, input=None, target=None):
        self.write(source)
        if input is None:
            input = {"said": []} if "nodes(" in source else GREETING
        await self.debugger.workflow.load(parse_target(target or f"{self.file}:graph"))
        await self.debugger.workflow.start(UserInput(json.dumps(input), is_json=True))
        self.first = self.live.head

    async def run(self, source, input=None, target=None):
        await self.start(source, input, target)
        return await self.go_on()

    async def go_on(self):
        """The last thing that was said, or else why the run has not finished."""
        await self.debugger.execution.drive(None)
        return self.result()

    def result(self):
        if self.live.status == "waiting":
            data = plain(self.question().record.data)
            return data["doubt"] if isinstance(data, dict) and "doubt" in data else data
        if self.live.status != "finished":
            return f"{self.live.status}: {self.live.reason}"
        output = self.output()
        if not isinstance(output, dict):
            return output
        return output["messages"][-1]["content"] if "messages" in output else output["said"]

    def output(self):
        return plain(Reader(self.record_store).checkpoint_data(self.live.head).document["outputs"])[-1]

    async def again(self, effects="reuse", at=None, edits=None):
        options = parse_reuse_options(effects) if isinstance(effects, str) else effects
        edits = {path: UserInput(json.dumps(value), is_json=True) for path, value in (edits or {}).items()}
        await self.debugger.workflow.rehydrate(at or self.first, edits, effects=options)
        return await self.go_on()

    async def reopen(self):
        """With new objects, as after the debugger was closed."""
        run = self.live.run
        await self.debugger.workflow.release()
        await self.debugger.workflow.resume(run)

    async def resume(self):
        await self.reopen()
        return await self.go_on()

    def checkpoints(self):
        """Those of the live run, which has one branch."""
        return [checkpoint_id(self.live.run, number) for number in range(self.live.step + 1)]

    def question(self):
        return [each for each in read_requests(self.record_store, self.live.run) if each.answer is None][-1]

    async def answer(self, value):
        await self.debugger.answers.store(self.question().id, UserInput(json.dumps(value), is_json=True))
        return await self.go_on()

    def done(self):
        """What was really done since this was last asked, in alphabetical order."""
        ledger = self.folder / "ledger"
        lines = ledger.read_text().splitlines() if ledger.exists() else []
        new = lines[self._read :]
        self._read = len(lines)
        return sorted(new)

    def calls(self, kind):
        index = CallIndex(self.record_store, self.first.partition("-")[0])
        views = [CallView(index.attempt(key)) for key in index.begun]
        return sorted((each for each in views if each.kind == kind), key=lambda each: each.record.at)

    async def __aexit__(self, *exception):
        await self.debugger.close()
        self.record_store.store.close()
        with importing_afresh(set()):
            pass


@pytest.fixture
def flow(tmp_path):
    return Flow(tmp_path)
