"""What can be asked about a part of a value that has a place in the selected checkpoint."""

from collections.abc import Callable
from functools import partial

from stepscope.debug.evaluation.watches import as_expression
from stepscope.history.value_paths import ValuePath
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.menus import copy


def can_edit(path: ValuePath | None) -> bool:
    return path is not None and path.is_editable


def path_entries(
    session: Session, path: ValuePath, holder: ValuePath | None = None, *, is_fixed: bool = False
) -> list[tuple[str, Callable[[], object]]]:
    """`holder` is the array or DataFrame that `path` leads into. History knows it only as a whole.

    A part that `is_fixed` cannot be edited on its own.
    """
    entries: list[tuple[str, Callable[[], object]]] = [
        ("Why", partial(_ask_why, session, holder or path)),
        ("Add to Watch", lambda: session.do(lambda debugger: debugger.watches.add(as_expression(path)))),
        ("Copy path", partial(copy, str(path))),
    ]
    if not is_fixed and can_edit(path):
        entries.append(("Edit and fork…", partial(session.edit_asked.emit, path)))
    return entries


def _ask_why(session: Session, path: ValuePath) -> None:
    checkpoint = session.selection.checkpoint_data if session.selection else None
    message = None
    if path.section == "messages" and checkpoint is not None:
        deliveries = enumerate(checkpoint.in_flight)
        message = next((delivery.ref for index, delivery in deliveries if index == path.steps[0]), None)
    session.pick_value(path, message)
