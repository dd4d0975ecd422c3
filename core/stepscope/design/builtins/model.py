"""The model call. Like all of `stepscope.agents`, it is recorded and cached."""

from typing import Any, Never

# Under this name, since `Model.__init__` must keep its stored fingerprint. See this package's docstring.
from stepscope.agents import strict as agents
from stepscope.design.formulas import Scope, TextTemplate
from stepscope.graph.context import Context
from stepscope.graph.executors import Executor
from stepscope.graph.handlers import handler


class Model(Executor):
    """Asks a chat model, and sends the text of its answer."""

    def __init__(
        self,
        id: str,
        *,
        model: str,
        prompt: str = "{{ message }}",
        system: str | None = None,
        conversation: bool = False,
        base_url: str | None = None,
        api_key_env: str | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        max_age: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(id, **options)
        # Not unpacked, since that would change this method's stored fingerprint. See this package's docstring.
        self._prompt, self._system = TextTemplate(prompt), TextTemplate(system) if system else None
        self._keeps_conversation = conversation
        self._model = agents.Model(
            model,
            base_url=base_url or None,
            api_key_env=api_key_env or None,
            max_age=max_age,
            temperature=temperature,
            max_tokens=max_tokens,
        )

    @handler
    async def ask(self, message: Any, ctx: Context[str, Never]) -> None:
        scope = Scope(message, ctx)
        instructions = [{"role": "system", "content": self._system.fill(scope)}] if self._system else []
        earlier = ctx.state.get("conversation", []) if self._keeps_conversation else []
        question = {"role": "user", "content": self._prompt.fill(scope)}
        reply = await self._model.complete(ctx, [*instructions, *earlier, question])
        if self._keeps_conversation:
            ctx.state.append("conversation", question)
            ctx.state.append("conversation", {"role": "assistant", "content": reply.text})
        ctx.send(reply.text)
