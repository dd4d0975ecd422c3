"""The entries that every value's context menu has."""

from functools import partial

from PySide6.QtWidgets import QWidget

from stepscope.debug.agents.artifacts import artifact_in
from stepscope.history.value_paths import ValuePath
from stepscope.values.display import full_text
from stepscope.values.tree import Tree
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.saving import save_artifact
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.menus import MenuEntries, copy


def value_menu(
    parent: QWidget, session: Session, name: str, value: Tree, value_path: ValuePath | None = None
) -> MenuEntries:
    show = partial(show_in_full, parent, session, name, value, value_path=value_path)
    copying = ("Copy value", lambda: copy(full_text(value)))
    if (artifact := artifact_in(value)) is None:
        return [("Show in full", show), copying]
    return [("Preview", show), ("Save as…", partial(save_artifact, parent, session, artifact)), copying]
