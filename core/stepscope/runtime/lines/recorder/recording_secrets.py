"""Masks a whole line recording. A secret is masked under all its names, and at the moments before it got its name."""

from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from stepscope.runtime.lines.recording import LineRecording, PrintedValue, RecordedObject, Slot
from stepscope.runtime.lines.variables.masking import Masker, secrecy_under
from stepscope.runtime.lines.variables.secret_names import Secrecy, secrecy_of
from stepscope.values.tree import Tree

_Place = tuple[list[Slot], int, Secrecy]
"""A slot, as its list and its index, with what its names say about it."""


def mask_recording(recording: LineRecording) -> None:
    """The lists of slots are changed in place, so they must be the recording's own."""
    masker = Masker()
    places = _places_with_texts(recording.objects)
    for slots, index, secrecy in places:
        masker.note(slots[index], secrecy)
    secrecies = [secrecy_of(each.expression) for each in recording.prints]
    for printed in recording.printed:
        masker.note(printed.value, secrecies[printed.print])
    for slots, index, secrecy in places:
        slots[index] = masker.masked(slots[index], secrecy)
    for line in recording.lines:
        if line.ending is not None and type(line.ending.value) in (str, dict):
            line.ending = replace(line.ending, value=masker.masked(line.ending.value))
    recording.printed = [_masked_print(each, secrecies[each.print], masker) for each in recording.printed]


def _masked_print(printed: PrintedValue, secrecy: Secrecy, masker: Masker) -> PrintedValue:
    if printed.value is UNSET:
        return replace(printed, error=masker.masked(printed.error))
    return replace(printed, value=masker.masked(printed.value, secrecy))


def _places_with_texts(objects: list[RecordedObject]) -> list[_Place]:
    """An object that has a secret's name anywhere is a secret everywhere."""
    secrecies = [Secrecy.NONE] * len(objects)
    places: dict[int, list[_Place]] = {}
    pending = list(reversed(range(len(objects))))
    while pending:
        number = pending.pop()
        own = places[number] = []
        is_leaf = objects[number].kind == "leaf"
        for slots, index, secrecy in _places_in(objects[number], secrecies[number], objects):
            slot = slots[index]
            if is_leaf or type(slot) is not list:
                own.append((slots, index, secrecy))
            elif secrecy > secrecies[slot[0]]:
                secrecies[slot[0]] = secrecy
                pending.append(slot[0])
    return [place for own in places.values() for place in own]


def _places_in(recorded: RecordedObject, secrecy: Secrecy, objects: list[RecordedObject]) -> Iterator[_Place]:
    """Without numbers, and without the names of variables and fields."""
    inherited = secrecy if recorded.kind == "leaf" else secrecy.of_items(is_object=recorded.kind == "object")
    is_paired = recorded.kind in ("dict", "object")
    has_names = recorded.kind == "object" or not recorded.type
    for change in recorded.changes:
        slots = change.slots
        is_header = inherited is Secrecy.HEADERS and len(slots) == 2
        for index, slot in enumerate(slots):
            if not _may_hold_text(slot):
                continue
            if (is_paired or is_header) and index % 2:
                yield slots, index, secrecy_under(_key_in(slots[index - 1], objects), inherited)
            elif not is_paired:
                yield slots, index, inherited
            elif not has_names:
                yield slots, index, Secrecy.NONE


def _key_in(slot: Slot, objects: list[RecordedObject]) -> Tree:
    """Bytes are recorded as objects of their own."""
    if type(slot) is list and (key := objects[slot[0]]).kind == "leaf" and key.changes:
        return key.changes[0].slots[0]
    return slot


def _may_hold_text(slot: Tree) -> bool:
    return type(slot) in (str, list, dict)
