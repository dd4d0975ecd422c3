"""The edits that the canvas, the palette and the Edit menu ask for."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QSizeF
from PySide6.QtGui import QGuiApplication

from stepscope.design.editing.document import DesignDocument
from stepscope_gui.canvas.manual_layout import NodePosition, box_at
from stepscope_gui.designer.state.designer import Designer, DesignSelection

GRID = 12
NEW_NODE = QSizeF(220, 76)

_GAP = 5 * GRID
_PASTE_STEP = 3 * GRID


def snapped(x: float, y: float) -> NodePosition:
    return round(x / GRID) * GRID, round(y / GRID) * GRID


class EditCommands:
    """The edit commands on the selection: add, connect, move, delete, the clipboard, and undo."""

    def __init__(self, designer: Designer) -> None:
        self._designer = designer
        self._last_pasted = ""
        self._paste_count = 0

    def _store_all_positions(self, document: DesignDocument) -> None:
        """Writes the positions of all nodes into the file, as it must hold them once the user has placed one."""
        design = document.design
        positions = {
            id: at for id, at in self._designer.positions.items() if id in design.executors.keys() - design.layout
        }
        if positions:
            document.move(positions)

    def _free_position(self) -> NodePosition:
        """A position for a new node: under the selected node, or under the lowest."""
        designer = self._designer
        sizes = designer.sizes()
        boxes = {id: box_at(position, sizes[id]) for id, position in designer.positions.items()}
        if not boxes:
            return 0, 0
        above = next(iter(designer.selection.ids), max(boxes, key=lambda id: boxes[id].bottom()))
        x = designer.positions[above][0]
        y = snapped(0, boxes[above].bottom() + _GAP)[1]
        while any(box_at((x, y), NEW_NODE).intersects(box) for box in boxes.values()):
            x += 22 * GRID
        return x, y

    def add(self, use: str, at: NodePosition | None = None) -> bool:
        def change(document: DesignDocument) -> None:
            id = document.add(use, self._free_position() if at is None else at)
            self._store_all_positions(document)
            self._designer.selection = DesignSelection((id,))

        return self._designer.edit(change)

    def connect(self, source: str, target: str) -> None:
        if self._designer.edit(lambda document: document.connect(source, target)):
            self._designer.select(links=[(source, target)])

    def move(self, positions: Mapping[str, NodePosition], merge_key: object = None) -> bool:
        def change(document: DesignDocument) -> None:
            document.move(positions)
            self._store_all_positions(document)

        return self._designer.edit(change, merge_key)

    def nudge(self, right: int, down: int) -> None:
        designer = self._designer
        positions = {id: designer.positions[id] for id in designer.selection.ids if id in designer.positions}
        if positions:
            self.move({id: (x + right * GRID, y + down * GRID) for id, (x, y) in positions.items()}, designer.selection)

    def lay_out(self) -> None:
        self._designer.edit(lambda document: document.set_layout(self._designer.arranged({})))

    def make_start(self) -> None:
        self._designer.edit(lambda document: document.set_start(self._designer.selection.ids[0]))

    def delete(self) -> None:
        designer = self._designer
        designer.edit(
            lambda document: document.remove(designer.selection.ids, designer.connections(designer.selection.links))
        )

    def select_all(self) -> None:
        self._designer.select([node.path for node in self._designer.topology.nodes])

    def _selected_text(self) -> str:
        designer = self._designer
        designer.commit_requested.emit()
        positions = {id: designer.positions[id] for id in designer.selection.ids if id in designer.positions}
        if designer.document is None:
            return ""
        return designer.document.copy(list(positions), positions)

    def copy(self) -> None:
        if text := self._selected_text():
            QGuiApplication.clipboard().setText(text)

    def cut(self) -> None:
        self.copy()
        self.delete()

    def paste(self) -> None:
        self._paste(QGuiApplication.clipboard().text())

    def duplicate(self) -> None:
        self._paste(self._selected_text())

    def _paste(self, text: str) -> None:
        """Each copy of the same text lands a little further on."""
        if text != self._last_pasted:
            self._last_pasted = text
            self._paste_count = 0
        self._paste_count += 1
        offset = self._paste_count * _PASTE_STEP

        def change(document: DesignDocument) -> None:
            ids = document.paste(text, (offset, offset))
            self._store_all_positions(document)
            self._designer.selection = DesignSelection(tuple(ids))

        self._designer.edit(change)

    def undo(self) -> None:
        self._undo_or_redo(DesignDocument.undo)

    def redo(self) -> None:
        self._undo_or_redo(DesignDocument.redo)

    def _undo_or_redo(self, command: Callable[[DesignDocument], None]) -> None:
        designer = self._designer
        designer.commit_requested.emit()
        if designer.document is not None:
            command(designer.document)
            designer.notice = None
            designer.refresh()
