"""What a node says about itself, and how large it must be for that."""

from PySide6.QtCore import QSizeF
from PySide6.QtGui import QFont

from stepscope.graph.node_roles import ROLES_OF_BUILTINS, role_of, title_of
from stepscope.graph.topology import FUNCTION, NodeInfo
from stepscope.values.display import counted
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import text_width

HEADER = 52
ROW = 19
PADDING = 10
ICON = 20
GAP = 7
CHEVRON = 16

_NARROWEST = 150
_NARROWEST_WITH_ROWS = 200
_NARROWEST_WITH_A_REPLY = 180
_WIDEST = 300
_USUAL_STATUS = "runs next"
_MOST_TOOLS_NAMED = 4
_KINDS = {
    "agent": "agent",
    "model": "model",
    "tool": "tools",
    "person": "asks a person",
    "router": "router",
    "http": "HTTP request",
    "group": "sub-workflow",
}
_PLAIN_TYPES = ("node", "executor")
"""Those of a store that was only viewed."""
_FUNCTION_TYPES = (FUNCTION, "step", *_PLAIN_TYPES)


def name_font() -> QFont:
    return theme.scene_font(1.05, bold=True)


def line_font() -> QFont:
    return theme.scene_font(0.88)


def status_font() -> QFont:
    return theme.scene_font(0.88, bold=True)


def is_plain_function(info: NodeInfo) -> bool:
    """Whether its icon says all about its kind, which leaves its second line for what came of its last run."""
    return role_of(info) == "function" and info.type in _FUNCTION_TYPES and not (info.model or info.tools)


def descriptions(info: NodeInfo) -> list[str]:
    """The ways to write a node's second line, longest first."""
    role = role_of(info)
    if is_plain_function(info):
        return [info.doc.partition("\n")[0]]
    if info.kind == "port":
        return [f"asks for {info.sends}"]
    if role == "tool" and info.tools:
        return [*_tool_lists(info.tools), counted(len(info.tools), "tool")]
    if not (info.model or info.tools):
        return [_kind_of(info), ""] if role in _KINDS else [_kind_of(info)]
    model = info.model or _KINDS.get(role, "")
    if not info.tools:
        return [model]
    tools = [*_tool_lists(info.tools)[:1], counted(len(info.tools), "tool")]
    return [f"{model} · {each}" for each in tools]


def _kind_of(info: NodeInfo) -> str:
    """In the word of its design or its YAML file, if it comes from one."""
    is_declared = info.kind == "executor" and (info.settings or info.type in ROLES_OF_BUILTINS)
    if not is_declared and role_of(info) in _KINDS:
        return _KINDS[role_of(info)]
    is_private_class = info.type.startswith("_")
    return "" if is_private_class or info.type in _PLAIN_TYPES else info.type


def _tool_lists(tools: list[str]) -> list[str]:
    counts = range(min(len(tools), _MOST_TOOLS_NAMED), 0, -1)
    return [", ".join(tools[:count]) + (f", +{len(tools) - count}" if count < len(tools) else "") for count in counts]


def description(info: NodeInfo, room: float) -> str:
    """The longest that fits. Beside a long status, that may be only its model."""
    ways = descriptions(info)
    return next((each for each in ways if text_width(each, line_font()) <= room), info.model or ways[-1])


def tooltip(info: NodeInfo) -> str:
    types = [f"{verb} {what}" for verb, what in (("takes", info.accepts), ("sends", info.sends)) if what]
    lines = [f"{info.path}: {', '.join(types)}" if types else info.path, info.doc]
    lines += [f"Model: {info.model}"] if info.model else []
    lines += [f"Tools: {', '.join(info.tools)}"] if info.tools else []
    return "\n".join(filter(None, lines))


def name_start(info: NodeInfo) -> float:
    return PADDING + ICON + GAP + (CHEVRON if info.kind == "group" else 0)


def node_size(info: NodeInfo, rows: int) -> QSizeF:
    """With room for its name, for its model or a tool, and for its status beside one of them."""
    first = name_start(info) + text_width(title_of(info), name_font())
    second = float(PADDING)
    if info.model or info.tools:
        ways = descriptions(info)
        second += text_width(ways[-2] if role_of(info) == "tool" and info.tools else ways[-1], line_font())
    status = GAP + text_width(_USUAL_STATUS, status_font())
    wanted = max(first, second, min(first, second) + status) + PADDING + 1
    least = _NARROWEST_WITH_ROWS if rows else _NARROWEST
    if rows == 1 and info.model:
        least = _NARROWEST_WITH_A_REPLY
    width = min(max(wanted, least), _WIDEST)
    return QSizeF(round(width), HEADER + rows * ROW + (1 if rows else 0))
