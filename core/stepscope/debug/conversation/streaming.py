"""What no checkpoint holds yet: the answers for the next step, and the replies that it is writing."""

from stepscope.debug.conversation.entries import NOWHERE, Entry, EntryAtStep, speaker_of
from stepscope.debug.conversation.parts import Part
from stepscope.debug.conversation.people import answer_in
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.stored_answers import stored_answers
from stepscope.graph.node_roles import role_of
from stepscope.runtime.live_output import OutputChunk


def being_delivered(selection: Selection) -> list[EntryAtStep]:
    """A person's answer is not in history until the step that takes it has ended, which may be never."""
    if not selection.is_present or selection.checkpoint_data is None:
        return []
    answers = stored_answers(selection.catalog, selection.segment.run, selection.checkpoint_data)
    parts = [part for _, value in answers for part in answer_in(value)]
    return [EntryAtStep(Entry(part, NOWHERE, "", "", remark="sent", is_pending=True), part, NOWHERE) for part in parts]


def being_written(selection: Selection, chunks: list[OutputChunk]) -> list[EntryAtStep]:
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
            speaker = speaker_of(selection.topology, executor)
            entry = Entry(part, NOWHERE, executor, speaker, remark="writing…", is_pending=True)
            replies.append(EntryAtStep(entry, part, NOWHERE))
    return replies
