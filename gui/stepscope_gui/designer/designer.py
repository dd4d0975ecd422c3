"""What the panes of Design mode share: the document, what is selected in it, and where its nodes stand."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import msgspec
from PySide6.QtCore import QObject, QSizeF, Signal

from stepscope.design.editing.document import Document
from stepscope.design.model.wiring import Arrow
from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology
from stepscope_gui.canvas.layout import Link
from stepscope_gui.canvas.node_item import node_size
from stepscope_gui.canvas.placing import Place, with_all_placed
from stepscope_gui.designer.marking import setting_rows
from stepscope_gui.shell.session import Session

_NOTHING = Topology("", "", [], [])


class DesignSelection(NamedTuple):
    ids: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()


class DesignNotice(NamedTuple):
    text: str
    is_problem: bool = False


class Designer(QObject):
    """Without a document, it shows the workflow that the Debugger holds, and nothing can be edited."""

    opened = Signal()
    changed = Signal()
    """The design, or what it uses."""
    selected = Signal()
    noted = Signal()
    """Something to tell the user, or the state of the file."""
    settling = Signal()
    """What is still being typed must go into the document now."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session
        self.document: Document | None = None
        self.topology = _NOTHING
        self.selection = DesignSelection()
        self.notice: DesignNotice | None = None
        self.places: dict[str, Place] = {}
        self._unsaved_places: dict[str, Place] = {}
        """For nodes that the file gives no place, so that they hold still from edit to edit."""

    def show(self, document: Document | None) -> None:
        self.document = document
        self.selection = DesignSelection()
        self.notice = None
        self._unsaved_places = {}
        self._read()
        self.opened.emit()
        self.look_again()

    def look_again(self) -> None:
        self._read()
        ids = {node.path for node in self.topology.nodes}
        links = {(edge.source, edge.target) for edge in self.topology.edges}
        self.selection = DesignSelection(
            tuple(id for id in self.selection.ids if id in ids),
            tuple(link for link in self.selection.links if link in links),
        )
        self.changed.emit()
        self.noted.emit()

    def _read(self) -> None:
        if self.document is None:
            shown = self.loaded_topology() if self.session.is_designing else None  # a large one is slow to draw
            self.topology = shown or _NOTHING
            self.places = {}
        else:
            self.topology = _top_level(self.document)
            layout = self.document.design.layout
            self.places = self.arranged(self._unsaved_places | layout)
            self._unsaved_places |= {id: place for id, place in self.places.items() if id not in layout}
        self.session.places = self.places

    def loaded_topology(self) -> Topology | None:
        debugger = self.session.debugger
        loaded = debugger.controller.loaded if debugger and debugger.controller else None
        return loaded.topology if loaded else debugger.topology if debugger else None

    def sizes(self) -> dict[str, QSizeF]:
        """The start comes first, so that a layout begins with it."""
        specs = self.document.design.executors if self.document else {}
        nodes = sorted(self.topology.nodes, key=lambda node: node.path != self.topology.start)
        return {node.path: node_size(node, len(setting_rows(specs.get(node.path)))) for node in nodes}

    def arranged(self, places: Mapping[str, Place]) -> dict[str, Place]:
        links = dict.fromkeys((edge.source, edge.target) for edge in self.topology.edges)
        return with_all_placed(self.sizes(), list(links), places)

    def arrows(self, links: Collection[Link]) -> list[Arrow]:
        """One line on the canvas stands for all the edges between its two nodes."""
        return [arrow for arrow in self.document.arrows if arrow[:2] in links] if self.document else []

    def select(self, ids: Collection[str] = (), links: Collection[Link] = ()) -> None:
        self.settling.emit()
        selection = DesignSelection(tuple(dict.fromkeys(ids)), tuple(dict.fromkeys(links)))
        if selection != self.selection:
            self.selection = selection
            self.selected.emit()

    def say(self, text: str, *, is_problem: bool = False) -> None:
        self.notice = DesignNotice(text, is_problem) if text else None
        self.noted.emit()

    @property
    def can_edit(self) -> bool:
        """Not while recovery is on offer, since an edit would take the place of that work."""
        return self.document is not None and self.document.is_editable and not self.document.can_recover

    def apply(self, change: Callable[[Document], Any], series: object = None) -> None:
        """One step of undo, which a later change of the same `series` replaces. Raises StepscopeError."""
        if self.document is None:
            raise StepscopeError("This workflow is read-only here.")
        if self.document.can_recover:
            raise StepscopeError("Recover or discard the unsaved work first.")
        before = self.document.text
        with self.document.as_one(series):
            change(self.document)
        if self.document.text != before:
            self.notice = None
            self.look_again()

    def edit(self, change: Callable[[Document], Any], series: object = None) -> bool:
        """As `apply`, but a refusal is shown. Returns whether it went through."""
        self.settling.emit()
        try:
            self.apply(change, series)
        except StepscopeError as error:
            self.say(str(error), is_problem=True)
            return False
        return True

    def rename(self, old: str, new: str) -> None:
        def change(document: Document) -> None:
            document.rename(old, new)
            self._unsaved_places[new] = self.places[old]
            self.selection = DesignSelection((new,))

        self.apply(change)


def _top_level(document: Document) -> Topology:
    """A sub-workflow is one node, since its inside belongs to another file."""
    whole = document.topology
    nodes = [
        msgspec.structs.replace(node, kind="executor") if node.kind == "group" else node
        for node in whole.nodes
        if "/" not in node.path
    ]
    return Topology(whole.name, whole.start, nodes, whole.edges[: len(document.arrows)])
