"""The lists of messages that executors keep, and the last model calls, each shown as a conversation of its own."""

from stepscope.debug.conversation.entries import NOWHERE, Entry, EntryAtStep
from stepscope.debug.conversation.parts import Part, parts_of_message
from stepscope.debug.queries.chats import tokens_in, turn_of
from stepscope.values.tree import Tree


def said_in(messages: list[Tree], old: list[Tree], origin: str = "") -> list[EntryAtStep]:
    """Those that are not among `old` are new. `origin` is a remark on the last."""
    listed = []
    for index, message in enumerate(messages):
        is_new = index >= len(old) or (message != old[index] and message not in old)
        remarks = [str(tokens_in(message) or ""), origin if index == len(messages) - 1 else ""]
        for part in parts_of_message(message) or [Part("text", "other", turn_of(message).text)]:
            speaker = part.speaker or ("" if part.role == "user" else part.role)
            entry = Entry(part, NOWHERE, "", speaker, remark=" · ".join(filter(None, remarks)))
            listed.append(EntryAtStep(entry, part, NOWHERE, is_new=is_new))
    return listed
