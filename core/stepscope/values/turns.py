"""Reads from a stored message whether it asks an agent to speak, or only to listen."""

from stepscope.values.parts import fields_of, type_name
from stepscope.values.tree import Tree, tag_of

_ANSWERS_BY_TYPE = {"GroupChatRequestMessage": True, "GroupChatParticipantMessage": False, "MagenticResetSignal": False}


def should_respond(value: Tree) -> bool | None:
    """What a request to an agent says about answering it. None for any other value."""
    if tag_of(value) is None:
        return None
    fields = fields_of(value)
    flag = fields.get("should_respond")
    if type(flag) is bool and type(fields.get("messages")) is list:
        return flag
    return _ANSWERS_BY_TYPE.get(type_name(value))
