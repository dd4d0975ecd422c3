"""What an agent keeps across runs. A branch recalls what other runs wrote and what it wrote itself, and no more."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import stepscope as ss
from stepscope.agents import compaction
from stepscope.agents.embeddings import DEFAULT_MODEL
from stepscope.agents.memory_file import MemoryFile
from stepscope.agents.model import Model
from stepscope.agents.replies import Message, as_text
from stepscope.agents.requests import messages_of
from stepscope.agents.summaries import text_of, tokens_of
from stepscope.agents.tools import recorded_tool
from stepscope.agents.value import AgentValue


@dataclass(frozen=True)
class Recollection(AgentValue):
    """One result of `Memory.recall`: a remembered text, with its score and its source."""

    text: str
    score: float
    """Up to 1, for a perfect match."""
    source: str = ""


class Memory:
    """An agent's long-term memory: texts in a SQLite file, which last across runs.

    It searches by words. With `embeddings`, which may name a model of fastembed's, it searches by meaning.
    """

    def __init__(self, path: str | os.PathLike[str], *, embeddings: bool | str = False) -> None:
        if not isinstance(path, (str, os.PathLike)) or os.fspath(path) in ("", ":memory:"):
            raise ss.StepscopeError(f"A memory needs the path of a file, not {path!r}.")
        self._model = DEFAULT_MODEL if embeddings is True else embeddings or None
        self._file = MemoryFile(Path(os.path.abspath(os.path.expanduser(path))), self._model)

    async def remember(self, ctx: ss.Context, text: str, *, source: str = "") -> None:
        """`source` says where the text came from, and comes back with it."""
        if not isinstance(text, str) or not isinstance(source, str):
            wrong = source if isinstance(text, str) else text
            raise ss.StepscopeError(f"A memory keeps text, not a {type(wrong).__name__}.")
        await self._remember(ctx, [text], source)

    async def _remember(self, ctx: ss.Context, texts: list[str], source: str) -> None:
        history = _history(ctx)

        @ss.revisable  # a fork may remember something else, and no person need be asked
        def add(*texts: str, source: str, memory: str, idempotency_key: str) -> None:
            self._file.add(history, idempotency_key, list(texts), source)

        await ctx.effect("remember", add, *texts, source=source, memory=self._file.path.name)

    async def recall(
        self, ctx: ss.Context, query: str, *, limit: int = 5, max_age: float | None = None
    ) -> list[Recollection]:
        """The best matches, best first."""
        if not isinstance(query, str):
            raise ss.StepscopeError(f"A query is text, not a {type(query).__name__}.")
        if type(limit) is not int or limit < 1:
            raise ss.StepscopeError(f"A recall's limit is a whole number from 1, not {limit!r}.")
        history = _history(ctx)
        own_keys = frozenset(ctx.effect_keys("remember"))

        def search(query: str, limit: int, **call_identity: str) -> list[Any] | str:
            return self._file.search(query, limit, history, own_keys)

        # What this branch has written is part of the call, so another branch's result is reused only if that is equal.
        written = hashlib.sha256(" ".join(sorted(own_keys)).encode()).hexdigest()[:16]
        call_identity = {"memory": self._file.path.name, "by": self._model or "words", "written": written}
        found = await ctx.read("recall", search, query, max_age=max_age, limit=limit, **call_identity)
        if not isinstance(found, list):
            found = [found]
        return [_recollection(each) for each in found]

    async def compact(
        self, ctx: ss.Context, conversation: list[Message], budget: int, *, model: Model | None = None
    ) -> bool:
        """If `conversation` is past `budget` tokens, remember its oldest messages and put a summary in their place.

        Returns whether it did. Without a model, the summary is made of the messages' own sentences.
        """
        if not isinstance(conversation, list):
            raise ss.StepscopeError(f"A conversation is a list of messages, not a {type(conversation).__name__}.")
        if type(budget) is not int or budget < compaction.SMALLEST_BUDGET:
            raise ss.StepscopeError(f"A budget is at least {compaction.SMALLEST_BUDGET} tokens, not {budget!r}.")
        messages = messages_of(conversation) if conversation else []
        span = compaction.span_to_summarize(messages, budget)
        if span is None:
            return False
        room = (budget - sum(map(tokens_of, messages[: span.start]))) // 4
        summary = await compaction.summary_of(ctx, messages[span], max(room, compaction.SMALLEST_BUDGET // 3), model)
        originals = [f"{each['role']}: {text_of(each)}" for each in messages[span] if not compaction.is_summary(each)]
        await self._remember(ctx, originals, "conversation")
        conversation[span] = [summary]
        return True


def _history(ctx: ss.Context) -> str:
    """A recorded tool's result would be reused on any branch, whatever that has remembered."""
    if tool := recorded_tool.get():
        raise ss.StepscopeError(f"The tool {tool} uses a memory, so it must have a parameter ctx, and pass that on.")
    return ctx.history


def _recollection(found: Any) -> Recollection:
    """From one recorded result, which may also be anything that a person typed in its place."""
    if isinstance(found, dict) and "text" in found:
        return Recollection(found["text"], found.get("score", 1.0), found.get("source", ""))
    return Recollection(as_text(found), 1.0)
