"""The edits that the canvas, the palette and the Edit menu ask for."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QSizeF
from PySide6.QtGui import QGuiApplication

from stepscope.design.editing.document import Document
from stepscope_gui.canvas.placing import Place, box_at
from stepscope_gui.designer.designer import Designer, DesignSelection

GRID = 12
NEW_NODE = QSizeF(220, 76)

_GAP = 5 * GRID
_PASTE_STEP = 3 * GRID


def snapped(x: float, y: float) -> Place:
    return round(x / GRID) * GRID, round(y / GRID) * GRID


class Editing:
    def __init__(self, designer: Designer) -> None:
        self._designer = designer
        self._pasted = ("", 0)

    def _pin(self, document: Document) -> None:
        """Once the user has placed one node, the file must hold the places of all."""
        design = document.design
        places = {id: at for id, at in self._designer.places.items() if id in design.executors.keys() - design.layout}
        if places:
            document.move(places)

    def _free_place(self) -> Place:
        """Under the selected node, or under the lowest."""
        designer = self._designer
        sizes = designer.sizes()
        boxes = {id: box_at(place, sizes[id]) for id, place in designer.places.items()}
        if not boxes:
            return 0, 0
        above = next(iter(designer.selection.ids), max(boxes, key=lambda id: boxes[id].bottom()))
        x = designer.places[above][0]
        y = snapped(0, boxes[above].bottom() + _GAP)[1]
        while any(box_at((x, y), NEW_NODE).intersects(box) for box in boxes.values()):
            x += 22 * GRID
        return x, y

    def add(self, use: str, at: Place | None = None) -> bool:
        def change(document: Document) -> None:
            id = document.add(use, self._free_place() if at is None else at)
            self._pin(document)
            self._designer.selection = DesignSelection((id,))

        return self._designer.edit(change)

    def connect(self, source: str, target: str) -> None:
        if self._designer.edit(lambda document: document.connect(source, target)):
            self._designer.select(links=[(source, target)])

    def move(self, places: Mapping[str, Place], series: object = None) -> bool:
        def change(document: Document) -> None:
            document.move(places)
            self._pin(document)

        return self._designer.edit(change, series)

    def nudge(self, right: int, down: int) -> None:
        designer = self._designer
        places = {id: designer.places[id] for id in designer.selection.ids if id in designer.places}
        if places:
            self.move({id: (x + right * GRID, y + down * GRID) for id, (x, y) in places.items()}, designer.selection)

    def lay_out(self) -> None:
        self._designer.edit(lambda document: document.set_layout(self._designer.arranged({})))

    def make_start(self) -> None:
        self._designer.edit(lambda document: document.set_start(self._designer.selection.ids[0]))

    def delete(self) -> None:
        designer = self._designer
        designer.edit(
            lambda document: document.remove(designer.selection.ids, designer.arrows(designer.selection.links))
        )

    def select_all(self) -> None:
        self._designer.select([node.path for node in self._designer.topology.nodes])

    def _selected_text(self) -> str:
        designer = self._designer
        designer.settling.emit()
        places = {id: designer.places[id] for id in designer.selection.ids if id in designer.places}
        return designer.document.copy(list(places), places) if designer.document else ""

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
        count = self._pasted[1] + 1 if text == self._pasted[0] else 1
        self._pasted = text, count

        def change(document: Document) -> None:
            ids = document.paste(text, (count * _PASTE_STEP, count * _PASTE_STEP))
            self._pin(document)
            self._designer.selection = DesignSelection(tuple(ids))

        self._designer.edit(change)

    def undo(self) -> None:
        self._travel(Document.undo)

    def redo(self) -> None:
        self._travel(Document.redo)

    def _travel(self, way: Callable[[Document], None]) -> None:
        designer = self._designer
        designer.settling.emit()
        if designer.document is not None:
            way(designer.document)
            designer.notice = None
            designer.look_again()
