"""What the title and the status bar say is open."""

import os

from stepscope.design.editing.document import DesignDocument
from stepscope.values.display import counted
from stepscope_gui.designer.files.saving import is_own_file
from stepscope_gui.panes.calls.totals import CallTotals
from stepscope_gui.shell.mode_controller import ModeController
from stepscope_gui.shell.session import Session


def captions(session: Session, modes: ModeController, totals: CallTotals, position: str) -> tuple[str, str]:
    """`position` is the place in Review mode's queue."""
    document = modes.designer.document
    if document and modes.mode == "design":
        name, parts = _design_words(document)
    elif modes.mode == "review":
        name = f"Review – {_design_words(document)[0] if document else _open_name(session)}"
        parts = [position]
    else:
        name = _open_name(session)
        parts = _run_words(session, totals)
    title = f"{name} – Stepscope" if name else "Stepscope"
    return title, "  ·  ".join(parts)


def from_home(path: str) -> str:
    return path.replace(os.path.expanduser("~") + os.sep, "~" + os.sep, 1)


def _design_words(document: DesignDocument) -> tuple[str, list[str]]:
    counts = {"executor": len(document.design.executors), "edge": len(document.connections)}
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    if is_own_file(document.path):
        parts.append(from_home(str(document.path)))
    name = document.path.name
    if document.is_modified:
        name += "*"
    return name, parts


def _open_name(session: Session) -> str:
    if session.debugger is None:
        return ""
    if session.target is not None:
        return session.target.title
    return os.path.basename(session.debugger.history.store.rstrip(os.sep))


def _run_words(session: Session, totals: CallTotals) -> list[str]:
    debugger = session.debugger
    selection = session.selection
    parts = []
    if selection is not None:
        segments = selection.shown_segments
        count = sum(len(each.numbers) for each in segments)
        branches = len({each.number for each in segments})
        parts.append(counted(count, "checkpoint"))
        parts.append("1 branch" if branches == 1 else f"{branches:,} branches")
        parts += totals.words()
    if debugger is not None:
        parts.append(debugger.workflow.interpreter.progress or f"saved in {from_home(debugger.history.store)}")
    return parts
