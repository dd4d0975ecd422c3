"""One support agent on each engine, and a model for it whose answers a test chooses."""

import itertools
import textwrap

from tests.agents.fake_model import FakeModel, Reply

_COMMON = '''
from pathlib import Path

PROMPT = "You are the shop's agent."
URL = {url!r}


def note(line):
    with Path(__file__).with_name("made.txt").open("a") as file:
        print(line, file=file)


def lookup(order: int) -> str:
    """Find an order."""
    note(f"lookup {{order}}")
    return "delivered"


def refund(order: int) -> str:
    """Pay an order back."""
    note(f"refund {{order}}")
    return "refunded"
'''

_OWN = """
import stepscope as ss
from stepscope.agents import Model


@ss.executor
async def agent(text: str, ctx: ss.Context) -> None:
    conversation = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
    reply = await Model("gpt-4.1", base_url=URL).chat(ctx, conversation, tools=[lookup, refund])
    ctx.output(reply.text)


workflow = ss.WorkflowBuilder(agent).build()
"""

_LANGGRAPH = """
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI

model = ChatOpenAI(model="gpt-4.1", base_url=URL, api_key="none", max_retries=0)
middleware = [HumanInTheLoopMiddleware({"refund": True})] if ASKS else []
graph = create_agent(model, [lookup, refund], system_prompt=PROMPT, middleware=middleware)
"""

_AGENT_FRAMEWORK = """
from agent_framework import Agent, WorkflowBuilder, tool
from agent_framework.openai import OpenAIChatCompletionClient

client = OpenAIChatCompletionClient(model="gpt-4.1", base_url=URL, api_key="none")
tools = [tool(lookup), tool(refund, approval_mode="always_require" if ASKS else "never_require")]
workflow = WorkflowBuilder(start_executor=Agent(client, PROMPT, name="agent", tools=tools)).build()
"""

SOURCES = {"own": _OWN, "langgraph": _LANGGRAPH, "agent_framework": _AGENT_FRAMEWORK}
QUESTION = "Order 7 is broken."
INPUTS = {
    "own": f'"{QUESTION}"',
    "langgraph": f'{{"messages": [{{"role": "user", "content": "{QUESTION}"}}]}}',
    "agent_framework": f'"{QUESTION}"',
}


class ShopModel(FakeModel):
    """Each conversation takes the next of `plans`, in a cycle: a tool, its order, and the answer after its result."""

    def __init__(self):
        super().__init__(otherwise=self._reply)
        self.plan(("lookup", 7, "It was delivered."))

    def plan(self, *plans):
        self._plans = itertools.cycle(plans)

    def _reply(self, body):
        if body["messages"][-1]["role"] == "tool":
            return self._answer
        tool, order, self._answer = next(self._plans)
        return Reply(calls=[(tool, {"order": order})]) if tool else self._answer


def write_shop(folder, engine, url, *, asks=False, more=""):
    file = folder / "shop.py"
    file.write_text(f"{_COMMON.format(url=url)}\nASKS = {asks}\n{SOURCES[engine]}{textwrap.dedent(more)}")
    return str(file)


def tools_made(folder):
    file = folder / "made.txt"
    return file.read_text().splitlines() if file.exists() else []
