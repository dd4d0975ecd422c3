"""Compaction of a conversation: which messages a summary replaces, and the summary."""

import stepscope as ss
from stepscope.agents.model import Model
from stepscope.agents.replies import Message
from stepscope.agents.summaries import BYTES_PER_TOKEN, extract, size_of, text_of, tokens_of, truncate

SMALLEST_BUDGET = 100

_BY_MODEL = "Summary of the conversation so far:\n"
_BY_EXTRACTION = "Summary of the conversation so far (extractive, made without a model):\n"
_INSTRUCTION = "Summarize this conversation in at most {words} words. Keep names, numbers, decisions and open tasks."


def is_summary(message: Message) -> bool:
    return message["role"] == "system" and text_of(message).startswith((_BY_MODEL, _BY_EXTRACTION))


def span_to_summarize(conversation: list[Message], budget: int) -> slice | None:
    """The oldest messages, if they are over budget: never the opening instructions or the last message.

    A quarter of the room goes to the summary and half to the newest messages, so the next few fit as well.
    """
    sizes = [tokens_of(message) for message in conversation]
    if sum(sizes) <= budget:
        return None
    start = 0
    while start < len(sizes) and _is_instruction(conversation[start]):
        start += 1
    stop = len(sizes) - 1
    room = (budget - sum(sizes[:start])) // 2 - sizes[-1]
    while stop > start and sizes[stop - 1] <= room:
        stop -= 1
        room -= sizes[stop]
    # A tool's result is refused without the call that it answers.
    turns = [index for index in range(start, len(sizes)) if conversation[index]["role"] != "tool"]
    last_turn = turns[-1] if turns else start
    stop = next((index for index in turns if index >= stop), last_turn)
    if all(map(is_summary, conversation[start:stop])):
        return None
    return slice(start, stop)


def _is_instruction(message: Message) -> bool:
    return message["role"] in ("system", "developer") and not is_summary(message)


async def summary_of(ctx: ss.Context, messages: list[Message], tokens: int, model: Model | None) -> Message:
    texts = []
    for message in messages:
        if is_summary(message):
            texts.append(("", text_of(message).partition("\n")[2]))
        else:
            texts.append((f"{message['role']}: ", text_of(message)))
    room = (tokens - tokens_of({})) * BYTES_PER_TOKEN
    if model is not None and (summary := await _summary_by(ctx, model, texts, room - size_of(_BY_MODEL))):
        return {"role": "system", "content": _BY_MODEL + summary}
    return {"role": "system", "content": _BY_EXTRACTION + extract(texts, room - size_of(_BY_EXTRACTION))}


async def _summary_by(ctx: ss.Context, model: Model, texts: list[tuple[str, str]], max_bytes: int) -> str:
    """Empty if the model's answer is incomplete, since that must not take the place of a conversation."""
    prompt = [
        {"role": "system", "content": _INSTRUCTION.format(words=max(max_bytes // 7, 5))},
        {"role": "user", "content": "\n".join(speaker + text for speaker, text in texts)},
    ]
    reply = await model.complete(ctx, prompt, stream=False)
    if not reply.is_complete:
        return ""
    return truncate(reply.text.strip(), max_bytes)
