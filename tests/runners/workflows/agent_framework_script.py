"""A script as people write them: everything is inside main(), it has a store of its own, and it reads a line."""

import asyncio
import sys
from pathlib import Path

from agent_framework import (
    Executor,
    FileCheckpointStorage,
    WorkflowBuilder,
    WorkflowContext,
    executor,
    handler,
    response_handler,
)

HERE = Path(__file__).parent


async def main():
    @executor
    async def shout(word: str, ctx: WorkflowContext[str]) -> None:
        print("shouting", word)
        await ctx.send_message(word.upper() + "!")

    class Confirm(Executor):
        word = ""

        @handler
        async def ask(self, word: str, ctx: WorkflowContext) -> None:
            self.word = word
            await ctx.request_info(word, str)

        @response_handler
        async def note(self, asked: str, answer: str, ctx: WorkflowContext[str, str]) -> None:
            await ctx.yield_output(f"{self.word}: {answer}")

        async def on_checkpoint_save(self):
            print("saving")
            return {"word": self.word}

        async def on_checkpoint_restore(self, state):
            self.word = state["word"]

    with open(HERE / "trace", "a") as trace:
        print(__name__, *sys.argv[1:], file=trace)
    storage = FileCheckpointStorage(HERE / "theirs")
    for word in sys.argv[1:]:
        builder = WorkflowBuilder(name=word, start_executor=shout, checkpoint_storage=storage)
        workflow = builder.add_edge(shout, Confirm("confirm")).build()
        asked = [event async for event in workflow.run(word, stream=True) if event.type == "request_info"]
        print((await workflow.run(responses={asked[0].request_id: input("Keep it? ")})).get_outputs())
        print(len(await storage.list_checkpoints(workflow_name=word)), "in my store")


if __name__ == "__main__":
    asyncio.run(main())
