"""Refuses a small pickle that would take huge time or memory to load, before it is loaded."""

import pickletools
from dataclasses import dataclass

_PARTS_PER_BYTE = 100
_CHARACTERS_PER_PART = 50
_STORES = ("PUT", "BINPUT", "LONG_BINPUT", "MEMOIZE")
_FETCHES = ("GET", "BINGET", "LONG_BINGET")


@dataclass
class _Value:
    """A value on the unpickler's stack, of which only the number of parts is known."""

    parts: int = 1


def check_pickle(data: bytes) -> bytes:
    """Returns `data`, or raises ValueError. A part counts each time that it is reached, as it does for hashing."""
    try:
        _count_parts(data)
    except LookupError:
        raise ValueError("a pickled value is damaged") from None
    return data


def _count_parts(data: bytes) -> None:
    stack: list[_Value] = []
    marks: list[int] = []
    memo: dict[object, _Value] = {}
    for opcode, argument, _ in pickletools.genops(data):
        if opcode.name in _STORES:
            index = len(memo) if argument is None else argument
            if index > len(data):  # the unpickler would make room for that many values
                raise ValueError(f"a pickled value is damaged: it numbers a part {index:,}")
            memo[index] = stack[-1]
        elif opcode.name in _FETCHES:
            stack.append(memo[argument])
        elif opcode.name == "MARK":
            marks.append(len(stack))
        elif opcode.name == "DUP":
            stack.append(stack[-1])
        else:
            value = _combine(opcode, _pop_operands(opcode, stack, marks))
            if isinstance(argument, (str, bytes, bytearray)):
                value.parts += len(argument) // _CHARACTERS_PER_PART
            if value.parts > _PARTS_PER_BYTE * len(data):
                raise ValueError(f"a pickled value unfolds to more than the limit of {_PARTS_PER_BYTE} parts a byte")
            stack += [value] * len(opcode.stack_after)


def _pop_operands(opcode: pickletools.OpcodeInfo, stack: list[_Value], marks: list[int]) -> list[_Value]:
    if pickletools.markobject in opcode.stack_before:
        start = marks.pop() - opcode.stack_before.index(pickletools.markobject)
    else:
        start = len(stack) - len(opcode.stack_before)
    operands = stack[start:]
    del stack[start:]
    return operands


def _combine(opcode: pickletools.OpcodeInfo, operands: list[_Value]) -> _Value:
    """Some opcodes add to their first operand, which the memo may hold. The others make a new value."""
    value = _Value()
    if opcode.name.startswith(("APPEND", "SETITEM", "ADDITEMS", "BUILD")):
        value = operands.pop(0)
    value.parts += sum(each.parts for each in operands)
    return value
