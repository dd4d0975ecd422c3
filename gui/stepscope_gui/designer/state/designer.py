"""What the panes of Design mode share: the document, what is selected in it, and where its nodes stand."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import msgspec
from PySide6.QtCore import QObject, QSizeF, Signal

from stepscope.design.editing.document import DesignDocument
from stepscope.design.model.connections import Connection
from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology
from stepscope_gui.canvas.layout import GraphLink
from stepscope_gui.canvas.manual_layout import NodePosition, complete_positions
from stepscope_gui.canvas.node_text import node_size
from stepscope_gui.designer.state.decorations import setting_rows
from stepscope_gui.shell.session import Session

_NOTHING = Topology("", "", [], [])


class DesignSelection(NamedTuple):
    """The executors and the edges that are selected in Design mode."""

    ids: tuple[str, ...] = ()
    links: tuple[GraphLink, ...] = ()


class DesignNotice(NamedTuple):
    """A message for the user, shown on a card above the canvas."""

    text: str
    is_problem: bool = False


class Designer(QObject):
    """The state that the panes of Design mode share: the document, the selection and the nodes' positions.

    Without a document, it shows the workflow that the Debugger holds, and nothing can be edited.
    """

    opened = Signal()
    changed = Signal()
    """The design changed, or a file that it uses."""
    selected = Signal()
    status_changed = Signal()
    """The notice changed, or the state of the file."""
    commit_requested = Signal()
    """Text that is still being typed must go into the document now, because a command is about to read it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session
        self.document: DesignDocument | None = None
        self.topology = _NOTHING
        self.selection = DesignSelection()
        self.notice: DesignNotice | None = None
        self.positions: dict[str, NodePosition] = {}
        self._unsaved_positions: dict[str, NodePosition] = {}
        """Positions of nodes that have none in the file, kept so that they hold still from edit to edit."""

    def show(self, document: DesignDocument | None) -> None:
        self.document = document
        self.selection = DesignSelection()
        self.notice = None
        self._unsaved_positions = {}
        self._read()
        self.opened.emit()
        self.refresh()

    def refresh(self) -> None:
        """Reads the document again, drops what is gone from the selection, and tells the panes."""
        self._read()
        ids = {node.path for node in self.topology.nodes}
        links = {(edge.source, edge.target) for edge in self.topology.edges}
        self.selection = DesignSelection(
            tuple(id for id in self.selection.ids if id in ids),
            tuple(link for link in self.selection.links if link in links),
        )
        self.changed.emit()
        self.status_changed.emit()

    def _read(self) -> None:
        if self.document is None:
            shown = None
            if self.session.is_designing:
                shown = self.loaded_topology()  # a large one is slow to draw
            self.topology = shown or _NOTHING
            self.positions = {}
        else:
            self.topology = _top_level(self.document)
            layout = self.document.design.layout
            self.positions = self.arranged(self._unsaved_positions | layout)
            self._unsaved_positions |= {id: position for id, position in self.positions.items() if id not in layout}
        self.session.places = self.positions

    def loaded_topology(self) -> Topology | None:
        debugger = self.session.debugger
        loaded = debugger.workflow.loaded if debugger else None
        if loaded:
            return loaded.topology
        if debugger:
            return debugger.topology
        return None

    def sizes(self) -> dict[str, QSizeF]:
        """The size of each node. The start comes first, so that a layout begins with it."""
        specs = self.document.design.executors if self.document else {}
        nodes = sorted(self.topology.nodes, key=lambda node: node.path != self.topology.start)
        return {node.path: node_size(node, len(setting_rows(specs.get(node.path)))) for node in nodes}

    def arranged(self, positions: Mapping[str, NodePosition]) -> dict[str, NodePosition]:
        links = dict.fromkeys((edge.source, edge.target) for edge in self.topology.edges)
        return complete_positions(self.sizes(), list(links), positions)

    def connections(self, links: Collection[GraphLink]) -> list[Connection]:
        """One line on the canvas stands for all the edges between its two nodes."""
        if self.document is None:
            return []
        return [connection for connection in self.document.connections if connection[:2] in links]

    def select(self, ids: Collection[str] = (), links: Collection[GraphLink] = ()) -> None:
        self.commit_requested.emit()
        selection = DesignSelection(tuple(dict.fromkeys(ids)), tuple(dict.fromkeys(links)))
        if selection != self.selection:
            self.selection = selection
            self.selected.emit()

    def show_notice(self, text: str, *, is_problem: bool = False) -> None:
        self.notice = DesignNotice(text, is_problem) if text else None
        self.status_changed.emit()

    @property
    def can_edit(self) -> bool:
        """False while recovery is on offer, since an edit would overwrite that unsaved work."""
        return self.document is not None and self.document.is_editable and not self.document.can_recover

    def apply(self, change: Callable[[DesignDocument], Any], merge_key: object = None) -> None:
        """Makes one step of undo, which a later change with the same `merge_key` replaces. Raises StepscopeError."""
        if self.document is None:
            raise StepscopeError("This workflow is read-only here.")
        if self.document.can_recover:
            raise StepscopeError("Recover or discard the unsaved work first.")
        before = self.document.text
        with self.document.transaction(merge_key):
            change(self.document)
        if self.document.text != before:
            self.notice = None
            self.refresh()

    def edit(self, change: Callable[[DesignDocument], Any], merge_key: object = None) -> bool:
        """As `apply`, but a refusal is shown. Returns whether it went through."""
        self.commit_requested.emit()
        try:
            self.apply(change, merge_key)
        except StepscopeError as error:
            self.show_notice(str(error), is_problem=True)
            return False
        return True

    def rename(self, old: str, new: str) -> None:
        def change(document: DesignDocument) -> None:
            document.rename(old, new)
            self._unsaved_positions[new] = self.positions[old]
            self.selection = DesignSelection((new,))

        self.apply(change)


def _top_level(document: DesignDocument) -> Topology:
    """A sub-workflow is one node, since its inside belongs to another file."""
    whole = document.topology
    nodes = [
        msgspec.structs.replace(node, kind="executor") if node.kind == "group" else node
        for node in whole.nodes
        if "/" not in node.path
    ]
    return Topology(whole.name, whole.start, nodes, whole.edges[: len(document.connections)])
