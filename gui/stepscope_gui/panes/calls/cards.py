"""The parts of a call as cards: messages, tools, arguments and results. What is long starts folded."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from stepscope.debug.calls.origins import Origin
from stepscope.runtime.calls.apis.base import Json, OfferedTool, PromptMessage, field
from stepscope.values.display import counted, shorten
from stepscope_gui.panes.calls.card_view import Card, Line, Span, link

_FOLDED_CHARACTERS = 700
_FOLDED_LINES = 12
_LONGEST_IN_PLACE = 20_000
_MOST_FIELDS = 40
_MOST_TOOLS = 200
_MOST_REQUESTS = 50


class Unfold(NamedTuple):
    """A link that shows more of the part that `key` names."""

    key: object


class ShowInFull(NamedTuple):
    """A link that opens a text which is too long for a card."""

    text: str


def as_text(value: Json, indent: int | None = None) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=indent, ensure_ascii=False, default=str)


def heading(title: str, mark: str = "", role: str = "changed") -> list[Span]:
    spans = [Span(shorten(title, 120), "dim", bold=True)]
    if mark:
        spans.append(Span(f"  {mark}", role, bold=True))
    return spans


def remark(text: str, *, mono: bool = False) -> Card:
    return Card(lines=[Line([Span(text, "dim", mono)])], outline="")


def signature(tool: OfferedTool) -> str:
    parameters = field(tool.parameters, "properties")
    return f"{tool.name}({', '.join(parameters if isinstance(parameters, dict) else ())})"


def message_title(message: PromptMessage) -> str:
    parts = [message.role.upper(), message.speaker, "TOOL CALL" if message.tool_requests else ""]
    return " · ".join(filter(None, parts))


class CardMaker:
    """The maker of one call's cards. It remembers what the user has unfolded."""

    def __init__(self) -> None:
        self.unfolded: Counter[object] = Counter()
        """How often each part was asked to show more."""

    def text(self, key: object, text: str, role: str = "text", *, mono: bool = False) -> list[Span]:
        start = "\n".join(text[:_FOLDED_CHARACTERS].split("\n")[:_FOLDED_LINES])
        if len(start) == len(text) or self.unfolded[key]:
            return [Span(text, role, mono)]
        target = Unfold(key) if len(text) <= _LONGEST_IN_PLACE else ShowInFull(text)
        return [Span(f"{start}… ", role, mono), link(f"Show all {counted(len(text), 'character')}", target)]

    def value(self, key: object, value: Json) -> list[Line]:
        """An object as a table, and anything else as text."""
        if not (isinstance(value, dict) and value):
            return [Line(self.text(key, as_text(value, 2), mono=not isinstance(value, str)))]
        lines = [
            Line(self.text((key, name), as_text(part), mono=True), shorten(str(name), 80))
            for name, part in islice(value.items(), _MOST_FIELDS)
        ]
        if len(value) > _MOST_FIELDS:
            lines.append(Line([link(f"Show all {len(value):,} fields", ShowInFull(as_text(value, 2)))]))
        return lines

    def message(
        self,
        key: object,
        message: PromptMessage,
        *,
        mark: str = "",
        origins: Sequence[Origin] = (),
        runs: Mapping[int, Span] = {},
    ) -> Card:
        """`runs` says what became of each tool request."""
        lines = []
        if message.text:
            lines.append(Line(self.text(key, message.text, mono=message.role == "tool")))
        for position, request in enumerate(message.tool_requests[:_MOST_REQUESTS]):
            lines.append(Line([Span(shorten(request.name, 200), mono=True, bold=True)]))
            if request.arguments:
                lines += self.value((key, position), request.arguments)
            if position in runs:
                lines.append(Line([runs[position]]))
        if len(message.tool_requests) > _MOST_REQUESTS:
            lines.append(Line([Span(f"JSON has all {len(message.tool_requests):,} tool calls.", "dim")]))
        role = "failed" if mark == "removed" else "changed"
        return Card(heading(message_title(message), mark, role), lines, list(_links(origins)), role if mark else "line")

    def tools(self, tools: Sequence[OfferedTool], mark: str = "") -> Card:
        title = heading("TOOLS", mark)
        outline = "changed" if mark else "line"
        if not self.unfolded["tools"]:
            names = Line([Span(shorten(" · ".join(map(signature, tools)), _FOLDED_CHARACTERS), mono=True)])
            return Card(title, [names], [link("descriptions", Unfold("tools"))], outline)
        lines = []
        for number, tool in enumerate(tools[:_MOST_TOOLS]):
            lines.append(Line([Span(signature(tool), mono=True, bold=True)]))
            lines.append(Line(self.text(("tool", number), tool.description or "It has no description.", "dim")))
        if len(tools) > _MOST_TOOLS:
            lines.append(Line([Span(f"JSON has all {len(tools):,} tools.", "dim")]))
        return Card(title, lines, outline=outline)


def _links(origins: Sequence[Origin]) -> Iterator[Span]:
    for number, origin in enumerate(origins):
        if number:
            yield Span(" · ", "dim")
        yield link(origin.label, origin)
