"""The replies that are being written in the step in progress."""

from stepscope.debug.conversation.entries import NOWHERE, Entry, Said, speaker_of
from stepscope.debug.conversation.parts import Part
from stepscope.debug.navigation.selection import Selection
from stepscope.graph.node_roles import role_of
from stepscope.runtime.live_output import OutputChunk


def being_written(selection: Selection, chunks: list[OutputChunk]) -> list[Said]:
    """`chunks` are those of the selected run. A router's answer is not among the replies."""
    if not selection.is_present or selection.checkpoint_data is None or selection.topology is None:
        return []
    pieces: dict[str, list[str]] = {}
    for chunk in chunks:
        if chunk.step == selection.checkpoint_data.step + 1 and chunk.note.kind == "stream":
            pieces.setdefault(chunk.executor, []).append(chunk.note.text)
    replies = []
    for executor, texts in pieces.items():
        node = selection.topology.node(executor)
        if node is None or role_of(node) != "router":
            part = Part("text", "assistant", "".join(texts))
            entry = Entry(part, NOWHERE, executor, speaker_of(selection.topology, executor), remark="writing…")
            replies.append(Said(entry, part, NOWHERE))
    return replies
