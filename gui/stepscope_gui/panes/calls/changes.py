"""A model call's request against that of the previous call, as cards that show only what differs."""

from collections.abc import Iterator, Mapping

from stepscope.debug.calls.prompt_changes import changed_names
from stepscope.debug.sequence_changes import Stretch
from stepscope.debug.text_changes import compare_texts
from stepscope.runtime.calls.apis.base import OfferedTool, Prompt, PromptMessage
from stepscope.values.display import counted, shorten
from stepscope_gui.panes.calls.card_view import Card, Line, Span
from stepscope_gui.panes.calls.cards import as_text, heading, message_title, remark, signature
from stepscope_gui.panes.calls.contents import CallContents

_CONTEXT = 120
"""How many equal characters are kept on each side of a difference."""
_LONGEST_CHANGE = 3000
_MOST_PARTS = 300
_MOST_SHOWN = 25


def change_cards(contents: CallContents) -> list[Card]:
    contents.shown = []
    if contents.previous is None or contents.previous_row is None:
        return [remark(f"This is the first model call of {contents.call.record.executor} on this branch.")]
    old = contents.previous.prompt
    new = contents.call.prompt
    cards = [
        *_named_changes("OPTIONS", _options(old), _options(new)),
        *_text_change("SYSTEM", _instructions(old), _instructions(new)),
        *_named_changes("TOOLS", _tools(old), _tools(new)),
    ]
    title = f"Against {contents.previous.name} in step {contents.previous_row.step}"
    if not cards and all(stretch.is_same for stretch in contents.stretches):
        return [remark(f"{title}, nothing differs.")]
    if not cards:
        title += ": the same instructions, tools and options"
    for stretch in contents.stretches:
        cards += _stretch_cards(contents, stretch, old.messages[stretch.old.start : stretch.old.stop])
    return [remark(title), *cards]


def _options(prompt: Prompt) -> dict[str, str]:
    return {"model": prompt.model} | {name: as_text(value) for name, value in prompt.options.items()}


def _instructions(prompt: Prompt) -> str:
    return "\n\n".join(each.text for each in prompt.instructions)


def _tools(prompt: Prompt) -> dict[str, str]:
    def described(tool: OfferedTool) -> str:
        return f"{signature(tool)}\n{tool.description}\n{as_text(tool.parameters or '')}".strip()

    return {tool.name: described(tool) for tool in prompt.tools}


def _named_changes(title: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Card]:
    names = changed_names(old, new)
    lines = [Line(_difference(old.get(name, ""), new.get(name, "")), name) for name in names[:_MOST_SHOWN]]
    if len(names) > _MOST_SHOWN:
        lines.append(Line([Span(f"… and {len(names) - _MOST_SHOWN:,} more", "dim")]))
    if lines:
        yield Card(heading(title, "changed"), lines, outline="changed")


def _text_change(title: str, old: str, new: str) -> Iterator[Card]:
    if old != new:
        yield Card(heading(title, "changed"), [Line(_difference(old, new))], outline="changed")


def _stretch_cards(contents: CallContents, stretch: Stretch, removed: list[PromptMessage]) -> Iterator[Card]:
    if stretch.is_same:
        yield from contents.stretch_cards(stretch)
        return
    # Messages that stand in the same place with the same role were edited, and not replaced.
    edited = 0
    for old, index in zip(removed[:_MOST_SHOWN], stretch.new, strict=False):
        new = contents.call.prompt.messages[index]
        if old.role != new.role or old.tool_requests or new.tool_requests:
            break
        yield from _text_change(message_title(new), old.text, new.text)
        edited += 1
    for index in range(edited, min(len(removed), _MOST_SHOWN)):
        yield contents.maker.message(("removed", stretch.old[index]), removed[index], mark="removed")
    if len(removed) > _MOST_SHOWN:
        yield remark(f"… and {counted(len(removed) - _MOST_SHOWN, 'more message')} removed")
    yield from contents.stretch_cards(stretch._replace(new=stretch.new[edited:]))


def _difference(old: str, new: str) -> list[Span]:
    """What went is struck out, and what came is bold."""
    parts = compare_texts(old, new)
    spans = []
    for kind, text in parts[:_MOST_PARTS]:
        if kind == "removed":
            spans.append(Span(shorten(text, _LONGEST_CHANGE), "failed", tint="failed", is_struck=True))
        elif kind == "added":
            spans.append(Span(shorten(text, _LONGEST_CHANGE), "done", bold=True, tint="done"))
        elif len(text) > 3 * _CONTEXT:
            spans += [Span(text[:_CONTEXT]), Span(" […] ", "dim"), Span(text[-_CONTEXT:])]
        else:
            spans.append(Span(text))
    if len(parts) > _MOST_PARTS:
        spans.append(Span(" … and more differences", "dim"))
    return spans
