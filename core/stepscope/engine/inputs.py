"""The first message of a run or of a turn."""

from typing import Any

from stepscope.errors import ValueRefused
from stepscope.graph.program import Program
from stepscope.values.annotations import alternatives, label
from stepscope.values.tree import MISSING


def input_for(program: Program, message: Any) -> Any:
    """`message` in the type that the first node takes. If it is MISSING, the default input."""
    accepted = program.input_type.annotation
    if message is not MISSING:
        try:
            return program.input_type.convert(message)
        except ValueRefused as error:
            raise ValueRefused(f"The input does not fit {program.root.start}. {error}") from None
    if program.root.default_input is not MISSING:
        return program.root.default_input
    if not {Any, object, type(None)} & {each for each in alternatives(accepted) if isinstance(each, type)}:
        raise ValueRefused(f"{program.root.name} needs an input of type {label(accepted)}, and has no default_input.")
    return None
