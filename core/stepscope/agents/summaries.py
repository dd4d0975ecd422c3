"""Shortening without a model, and the arithmetic of a conversation's budget."""

import math
import re
from collections import Counter

from stepscope.agents.replies import Message, as_text
from stepscope.agents.tokenizer import keywords_of

BYTES_PER_TOKEN = 4

_TOKENS_PER_MESSAGE = 4
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")  # noqa: RUF001


def text_of(message: Message) -> str:
    """What it says, with the tools that it calls."""
    content = message.get("content") or []
    if type(content) is list:
        pieces = [part.get("text", "") for part in content if isinstance(part, dict)]
    else:
        pieces = [content]
    for call in message.get("tool_calls") or ():
        function = call.get("function") or {}
        pieces.append(f"{function.get('name')}({as_text(function.get('arguments', ''))})")
    return "\n".join(as_text(piece) for piece in pieces if piece)


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def tokens_of(message: Message) -> int:
    """An estimate: each model counts in its own way."""
    return _TOKENS_PER_MESSAGE + math.ceil(size_of(text_of(message)) / BYTES_PER_TOKEN)


def truncate(text: str, max_bytes: int) -> str:
    if size_of(text) <= max_bytes:
        return text
    return text.encode(errors="replace")[: max(max_bytes - size_of("…"), 0)].decode(errors="ignore") + "…"


def extract(texts: list[tuple[str, str]], max_bytes: int) -> str:
    """The sentences that say most of what is talked about, a line each, after their speaker's name."""
    lines = [
        (f"{speaker}{sentence.strip()}", keywords_of(sentence))
        for speaker, text in texts
        for sentence in _SENTENCE_END.split(text)
        if sentence.strip()
    ]
    counts = Counter(word for _, words in lines for word in words)

    def score(index: int) -> float:
        words = lines[index][1]
        return sum(math.log(1 + counts[word]) for word in words) / math.sqrt(len(words) + 1)

    ranked = sorted(range(len(lines)), key=score, reverse=True)
    chosen: dict[str, int] = {}
    room = max_bytes
    for index in ranked:
        line = lines[index][0]
        if line not in chosen and size_of(line) < room:
            chosen[line] = index
            room -= size_of(line) + 1
    if ranked and not chosen:
        return truncate(lines[ranked[0]][0], max_bytes)
    return "\n".join(sorted(chosen, key=chosen.__getitem__))
