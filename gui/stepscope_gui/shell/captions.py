"""What the title and the status bar say is open."""

import os

from stepscope.design.editing.document import Document
from stepscope.values.display import counted
from stepscope_gui.designer.modes import Modes
from stepscope_gui.designer.saving import is_own_file
from stepscope_gui.shell.session import Session


def captions(session: Session, modes: Modes) -> tuple[str, str]:
    document = modes.designer.document
    name, parts = _design_words(document) if document and modes.mode == "design" else _run_words(session)
    return f"{name} – Stepscope" if name else "Stepscope", "  ·  ".join(parts)


def _from_home(path: str) -> str:
    return path.replace(os.path.expanduser("~") + os.sep, "~" + os.sep, 1)


def _design_words(document: Document) -> tuple[str, list[str]]:
    counts = {"executor": len(document.design.executors), "edge": len(document.arrows)}
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    where = [_from_home(str(document.path))] if is_own_file(document.path) else []
    return document.path.name + "*" * document.is_modified, parts + where


def _run_words(session: Session) -> tuple[str, list[str]]:
    debugger = session.debugger
    view = session.view
    target = session.target
    parts = []
    if view is not None:
        count = sum(len(each.numbers) for each in view.tree.segments)
        branches = len(view.tree.segments)
        parts += [counted(count, "checkpoint"), f"{branches:,} branch{'es' * (branches != 1)}"]
    if debugger is not None:
        parts.append(f"saved in {_from_home(debugger.store)}")
    return target.title if target else os.path.basename(debugger.store.rstrip(os.sep)) if debugger else "", parts
