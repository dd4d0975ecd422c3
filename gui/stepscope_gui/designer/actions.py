"""Every command of Design mode as one QAction, and when each can be used."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence

from stepscope_gui.designer.canvas.design_canvas import DesignCanvas
from stepscope_gui.designer.files.exports import FORMATS, PYTHON, export
from stepscope_gui.designer.panes.properties.pane import PropertiesPane
from stepscope_gui.panes.code.editor import open_in_editor
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.mode_controller import ModeController
from stepscope_gui.widgets.basics import menu_text, tip
from stepscope_gui.widgets.dock import reveal


class DesignActions:
    """The QActions of Design mode. It enables each one while it can be used."""

    def __init__(
        self, modes: ModeController, shared: Actions, canvas: DesignCanvas, properties: PropertiesPane
    ) -> None:
        self._modes = modes
        self._window = shared.window
        designer = modes.designer
        saving = modes.saving
        edit_commands = canvas.edit_commands
        add = shared.add

        def task(text: str, work: Callable[[], Any], key: str = "", icon: str = "", hint: str = "") -> QAction:
            return add(text, lambda: designer.session.spawn(work()), key, icon, hint)

        def on_canvas(text: str, command: Callable[[], Any], key: str) -> QAction:
            """An action whose key works only on the canvas, since it means something else in a text field."""
            action = add(text, command, key)
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            canvas.addAction(action)
            return action

        def rename() -> None:
            reveal(properties)
            properties.focus_on("Id")

        def paste() -> None:
            edit_commands.paste()
            canvas.scroll_to_selection()

        def lay_out() -> None:
            edit_commands.lay_out()
            canvas.fit()

        self.new = task("&New design", modes.new_design, "Ctrl+N", "new-file", "Draw a workflow")
        self.save = task("&Save", saving.save, "Ctrl+S", "save", "Save the design")
        self.save_as = task("Save &as…", saving.save_as, "Ctrl+Shift+S")
        self.exports = {
            each: task(
                f"{each.name}…", partial(lambda each: export(self._window, designer, each, saving.folder()), each)
            )
            for each in FORMATS
        }
        self.close = task("&Close", designer.session.close_workflow, "Ctrl+W")
        self.open_in_editor = add("Open in e&ditor", self._open_in_editor)
        self.run = task("&Run", modes.run, "F5", "debug-start", "Save, and start a new run in Debug mode")
        self.rehydrate = task(
            "Re&hydrate onto this design",
            modes.rehydrate,
            "Ctrl+Shift+R",
            hint="Save, and take the selected checkpoint into a new run of the design as it is now",
        )

        self.undo = add("&Undo", edit_commands.undo, "Ctrl+Z", "discard")
        self.redo = add("&Redo", edit_commands.redo, icon="redo")
        self.redo.setShortcuts([QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")])
        self.cut = on_canvas("Cu&t", edit_commands.cut, "Ctrl+X")
        self.copy = on_canvas("&Copy", edit_commands.copy, "Ctrl+C")
        self.paste = on_canvas("&Paste", paste, "Ctrl+V")
        self.duplicate = on_canvas("Dupl&icate", edit_commands.duplicate, "Ctrl+D")
        self.delete = on_canvas("&Delete", edit_commands.delete, "Delete")
        self.delete.setShortcuts([QKeySequence("Delete"), QKeySequence("Backspace")])
        self.select_all = on_canvas("Select &all", edit_commands.select_all, "Ctrl+A")
        self.connect = add("C&onnect to…", canvas.open_connect_menu, "Ctrl+T")
        self.rename = add("Re&name", rename, "F2")
        self.make_start = add("Make it the &start", edit_commands.make_start)
        self.lay_out = add("&Lay out", lay_out, "Ctrl+Shift+A", "type-hierarchy", "Arrange all nodes automatically")
        self.new_executor = task(
            "New P&ython executor…",
            partial(modes.project_watcher.new_executor, self._window, saving, edit_commands),
            "Ctrl+Shift+N",
            "add",
            "Write a skeleton beside the design, add it, and open it in your editor",
        )
        canvas.menu_actions = (
            *(self.connect, self.rename, self.make_start, self.cut, self.copy),
            *(self.paste, self.duplicate, self.delete, self.select_all, self.lay_out),
        )
        for signal in (designer.status_changed, designer.selected, designer.session.changed):
            signal.connect(self._update)
        self._update()

    def _file(self) -> str:
        document = self._modes.designer.document
        target = self._modes.designer.session.target
        file = None
        if document is not None:
            file = document.path
        elif target is not None:
            file = target.file
        if file is None or not file.exists():
            return ""
        return str(file)

    def _open_in_editor(self) -> None:
        open_in_editor(self._window, self._modes.designer.session, self._file(), 1)

    def _update(self) -> None:
        designer = self._modes.designer
        document = designer.document
        ids, links = designer.selection
        can_edit = designer.can_edit
        is_one = can_edit and len(ids) == 1
        can_save = document is not None and not document.can_recover
        allowed = {
            (self.save, self.save_as): can_save,
            (self.run,): can_save or (document is None and designer.session.target),
            (self.rehydrate,): can_save and self._modes.viewed_run,
            (self.paste, self.new_executor): can_edit,
            (self.cut, self.copy, self.duplicate): can_edit and ids,
            (self.delete,): can_edit and (ids or links),
            (self.connect, self.rename): is_one,
            (self.make_start,): is_one and ids[0] != designer.topology.start,
            (self.lay_out,): can_edit and designer.topology.nodes,
            (self.select_all, *self.exports.values()): designer.topology.nodes,
            (self.exports[PYTHON],): can_edit and designer.topology.nodes,
            (self.open_in_editor,): document or designer.session.target,
        }
        for actions, is_allowed in allowed.items():
            for action in actions:
                action.setEnabled(bool(is_allowed))
        _label_undo_action(self.undo, "Undo", document.undo_label if document else None)
        _label_undo_action(self.redo, "Redo", document.redo_label if document else None)


def _label_undo_action(action: QAction, verb: str, label: str | None) -> None:
    """Names the edit that Undo or Redo would act on. None if there is no such edit."""
    what = f"{label[0].lower()}{label[1:40]}" if label else ""
    action.setEnabled(label is not None)
    action.setText(f"&{verb} {menu_text(what)}".strip())
    action.setIconText(verb)
    action.setToolTip(tip(f"{verb} {what} ({action.shortcut().toString()})"))
