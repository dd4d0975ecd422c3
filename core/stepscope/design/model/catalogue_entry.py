"""What can be said about a kind of executor without making one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stepscope.values.schemas import Schema


@dataclass(frozen=True)
class MessageTypes:
    """The types that a message may have, as far as reading the source can tell."""

    label: str = "Any"
    classes: frozenset[str] | None = None
    """The classes that a value may have, or None if reading cannot tell."""
    fields: frozenset[str] | None = None
    """All the keys that it can have, if it is the answer to a form."""

    def may_match(self, accepted: "MessageTypes") -> bool:
        if self.classes is None or accepted.classes is None:
            return True
        related = {("bool", "int"), ("int", "bool"), ("int", "float"), ("bool", "float")}
        return any(a == b or (a, b) in related for a in self.classes for b in accepted.classes)


def exact_type(name: str) -> MessageTypes:
    """Exactly one class, which may be written with its arguments."""
    return MessageTypes(name, frozenset([name.partition("[")[0]]))


ANY = MessageTypes()
NOTHING = MessageTypes("nothing", frozenset())


@dataclass(frozen=True)
class CatalogueEntry:
    """A kind of executor that a design can use: a built-in, or a class or function in the user's files."""

    use: str
    """What a design writes after `use:`."""
    title: str
    doc: str
    parameters: Schema
    """The schema of `with`. Text may have the format `expression`, `template`, `multiline` or `design-file`."""
    accepts: MessageTypes = ANY
    sends: MessageTypes = ANY
    kind: Literal["executor", "port", "group"] = "executor"
    file: Path | None = None
    """None for a built-in."""
    line: int = 0
    is_function: bool = False

    @property
    def required(self) -> list[str]:
        return list(self.parameters.get("required", ()))
