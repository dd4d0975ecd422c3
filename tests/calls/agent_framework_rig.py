"""Runs a test's own source as an Agent Framework workflow, with a chat client that uses no HTTP."""

import asyncio
import json
import textwrap

import agent_framework as af
import pytest

from stepscope.history.effects import call_of, parse_reuse_options
from stepscope.history.reader import Reader
from stepscope.history.requests import read_requests
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from tests.calls.http_rig import Rig

IMPORTS = """
import asyncio
import agent_framework as af
from tests.calls.agent_framework_rig import Model, World, alone, asking
"""


class World:
    """What lies outside a run. It notes each request to the model, and what each tool does."""

    log = None

    @classmethod
    def note(cls, text):
        cls.log.append(text)

    @classmethod
    def take(cls):
        log = list(cls.log)
        cls.log.clear()
        return log


class Model(af.FunctionInvocationLayer, af.BaseChatClient):
    """A model that makes the calls it was given, all at once, and then repeats the last that it was told."""

    model = "parrot"

    def __init__(self, *calls):
        super().__init__()
        self.calls = calls

    def _contents(self, messages):
        if self.calls and not any(message.role == "tool" for message in messages):
            return [
                af.Content.from_function_call(call_id=f"c{id(messages)}-{n}", name=name, arguments=json.dumps(given))
                for n, (name, given) in enumerate(self.calls)
            ]
        heard = [each.text or each.result for each in messages[-1].contents]
        return [af.Content.from_text("heard "), af.Content.from_text(", ".join(map(str, heard)))]

    def _inner_get_response(self, *, messages, stream, options, **_):
        World.note("model")
        usage = af.Content.from_usage({"input_token_count": 100, "output_token_count": 10})

        async def pieces():
            for content in [*self._contents(messages), usage]:
                await asyncio.sleep(0.001)
                yield af.ChatResponseUpdate(contents=[content], role="assistant")

        response = self._build_response_stream(pieces(), response_format=options.get("response_format"))
        return response if stream else response.get_final_response()


def alone(start):
    return af.WorkflowBuilder(start_executor=start).build()


def asking(agent):
    """A workflow that gives the text of an agent's answer."""

    @af.executor(id="ask")
    async def ask(text: str, ctx: af.WorkflowContext[str, str]) -> None:
        await ctx.yield_output((await agent.run(text)).text)

    return alone(ask)


class FrameworkRig(Rig):
    """A runner with a store, which answers each request in the same way."""

    answer = None

    def write(self, source):
        self.source = source
        self.target.write_text(IMPORTS + textwrap.dedent(source))

    def edit(self, old, new):
        assert old in self.source
        self.write(self.source.replace(old, new))

    async def start(self, source, steps=None):
        self.write(source)
        await self.runner.load(f"{self.target}:flow")
        self.first = await self.runner.start(UserInput('"go"', is_json=True), 100)
        return await self.outputs() if steps is None else await self.runner.advance(steps)

    async def fork(self, effects="reuse", typed=(), at=None):
        """Loads the code anew, and rehydrates at step 0 unless told otherwise. `typed` is by call."""
        await self.runner.load(f"{self.target}:flow")
        options = parse_reuse_options(effects)
        if typed:
            options = type(options)(options.redo, {call_of(call.attempt.key): text for call, text in typed.items()})
        await self.runner.rehydrate(at or self.first.head, {}, None, options)
        return await self.outputs()

    async def restore(self):
        await self.runner.restore(self.first.head, {})
        return await self.outputs()

    async def respond(self, answer):
        (request,) = self.requests()
        await self.runner.respond(request.id, UserInput(json.dumps(answer), is_json=True))
        return await self.outputs()

    async def outputs(self):
        """What is in doubt instead, if a call is."""
        outputs = await self._outputs()
        if self.state.status != "waiting":
            return outputs
        request = self.requests()[0].record
        return plain(request.data)["doubt"] if request.call else await self.respond(self.answer)

    def requests(self):
        return [each for each in read_requests(self.record_store, self.state.run) if each.is_open]

    def checkpoints(self, run=None):
        return [each.id for each in Reader(self.record_store).checkpoints(run or self.first.run)]

    def uses(self):
        """Of the last run, by step: the executor, the name and the way of each call."""
        reader = Reader(self.record_store)
        steps = [reader.checkpoint_data(each.id).record for each in reader.checkpoints(self.state.run)]
        found = {
            step.step: [f"{call.executor} {use.name} {use.how}" for call in step.calls for use in call.effects]
            for step in steps
        }
        return {step: uses for step, uses in found.items() if uses}

    def tool_calls(self):
        return [each for each in self.calls() if each.kind == "tool"]

    async def check_reuse_from_everywhere(self, outputs):
        checkpoints = self.checkpoints()[:-1]
        World.take()
        for step, checkpoint in enumerate(checkpoints):
            assert (await self.fork(at=checkpoint), World.take()) == (outputs, []), f"from step {step}"


@pytest.fixture
def rig(tmp_path):
    World.log = []
    return FrameworkRig(tmp_path)
