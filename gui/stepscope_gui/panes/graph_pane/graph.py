"""The graph at the selected checkpoint."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint, QTimer
from PySide6.QtGui import QContextMenuEvent

from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.calls.recorded_roles import RecordedRoles
from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.broadcasts import is_broadcast
from stepscope.debug.queries.node_sources import source_of
from stepscope.debug.queries.provenance import routes_of
from stepscope.debug.queries.undeclared import UndeclaredIndex, UndeclaredWarning
from stepscope.graph.drawing import drawing_of
from stepscope.graph.topology import TWO_WAY, NodeInfo, Topology
from stepscope.history.records import MessageRef
from stepscope_gui.canvas.appearance import STOPPED, EdgeAppearance, NodeAppearance
from stepscope_gui.canvas.edge_item import EdgeItem
from stepscope_gui.canvas.following_view import FollowingView
from stepscope_gui.canvas.node_item import NodeItem
from stepscope_gui.panes.graph_pane.border_looks import with_borders
from stepscope_gui.panes.graph_pane.edge_looks import edge_looks
from stepscope_gui.panes.graph_pane.node_looks import NodeLooks, caution_for
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.menus import MenuEntries, copy, pop_up

_MOST_NODES_WITH_GROUPS_OPEN = 40
_PLAIN_NODE = NodeAppearance()
_PLAIN_EDGE = EdgeAppearance()


def breakpoint_on(thing: NodeItem | EdgeItem) -> Breakpoint:
    if isinstance(thing, NodeItem):
        return Breakpoint("executor", thing.info.path)
    return Breakpoint("edge", *thing.link)


class DebugGraph(FollowingView):
    """The workflow's graph, marked with the selected checkpoint's state, messages and breakpoints."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._topology: Topology | None = None
        self._drawing = drawing_of(Topology("", "", [], []))
        self._roles = RecordedRoles()
        self._looks = NodeLooks(self._drawing)
        self._rows: dict[str, int] = {}
        self._closed: dict[str, bool] = {}
        self._index = UndeclaredIndex()
        self._undeclared: dict[str, list[UndeclaredWarning]] = {}
        self._catching_up = QTimer(self, singleShot=True)
        self._catching_up.timeout.connect(lambda: session.do(self.show_checkpoint))
        self.toggled.connect(self.toggle)
        self.item_activated.connect(self._enter_thing)
        self.graph.selectionChanged.connect(self._note_choice)
        session.restyled.connect(self.graph.restyle)
        session.opened.connect(self._forget)

    def _forget(self) -> None:
        self._topology = None
        self._roles = RecordedRoles()
        self._rows = {}
        self._closed = {}
        self.graph.remove_graph()
        self.graph_changed()

    def _note_choice(self) -> None:
        chosen = self.selected_item
        self._session.pick_executor(chosen.info.path if isinstance(chosen, NodeItem) else "")

    def toggle(self, group: str) -> None:
        self._closed[group] = self.graph.nodes[group].is_open
        self._session.executor = group
        self.lay_out_again()

    def lay_out_again(self) -> None:
        self._topology = None
        self._session.note_change()

    def show_checkpoint(self, debugger: Debugger) -> None:
        selection = debugger.history.selection
        topology = debugger.topology
        checkpoint = selection.checkpoint_data if selection else None
        if topology is None:
            self._forget()
            return
        self._undeclared = self._index.at(selection) if selection else {}
        if self._index.is_behind:
            self._catching_up.start(0)
        topology = self._roles.added_to(topology, selection)
        is_moved = self.graph.positions != self._session.places
        self.graph.positions = self._session.places
        internals = self._session.shows_internals
        if internals != self._drawing.shows_internals:
            self._topology = None
            self._rows = {}
        is_new = topology is not self._topology and topology != self._topology
        if is_new:
            self._drawing = drawing_of(topology, shows_internals=internals)
            self._looks = NodeLooks(self._drawing)
        # A node only ever grows, so that the picture holds still while the user moves through history.
        needed = self._looks.rows_needed(checkpoint, self._undeclared)
        grown = {path: count for path, count in needed.items() if count > self._rows.get(path, 0)}
        if grown or is_moved or is_new:
            self._rows |= grown
            self._draw(self._drawing.topology)
        self._topology = topology
        picked = self.graph.nodes.get(self._session.executor)
        if picked is not None and picked is not self.selected_item:
            self.select_item(picked)
        is_running = debugger.workflow.is_running and selection is not None and selection.is_present
        nodes = {}
        edges = {}
        if selection and checkpoint:
            nodes = self._looks.at(debugger, selection, self.graph.visible_path, running=is_running)
            nodes = with_borders(nodes, checkpoint, self._drawing)
            edges = edge_looks(selection, checkpoint, self._drawing)
        for executor in debugger.console.stopped_executors if is_running else ():
            path = self.graph.visible_path(executor)
            nodes[path] = NodeAppearance(STOPPED, "accent", nodes.get(path, _PLAIN_NODE).rows)
        marked = {self.graph.visible_path(each.subject) for each in debugger.breakpoints if each.kind == "executor"}
        stored_links = [(each.subject, each.target) for each in debugger.breakpoints if each.kind == "edge"]
        marked_links = {place.link for link in stored_links for place in self._drawing.links_for(link)}
        warned: dict[str, list[UndeclaredWarning]] = {}
        for path, found in self._undeclared.items():
            warned.setdefault(self.graph.visible_path(path), []).extend(found)
        for path, node in self.graph.nodes.items():
            appearance = nodes.get(path, _PLAIN_NODE)
            if path in marked or path in warned:
                warning = caution_for(path, warned[path]) if path in warned else None
                appearance = appearance._replace(has_breakpoint=path in marked, warning=warning)
            node.set_appearance(appearance)
        for link, edge in self.graph.edges.items():
            carrying = edges.get(link, _PLAIN_EDGE)
            if link in marked_links:
                carrying = carrying._replace(has_breakpoint=True)
            edge.set_appearance(carrying)
        self.graph.place_labels()

    def _draw(self, topology: Topology) -> None:
        begins_closed = bool(self.graph.positions) or len(topology.nodes) > _MOST_NODES_WITH_GROUPS_OPEN
        closed = {node.path for node in topology.nodes if self._closed.get(node.path, begins_closed)}
        self.graph.draw(topology, closed, self._rows)
        self.select_item(self.graph.nodes.get(self._session.executor))
        self.graph_changed()

    def _enter_thing(self, thing: NodeItem | EdgeItem) -> None:
        for _, act in self._actions_on(thing)[:1]:
            act()

    def _message_on(self, edge: EdgeItem) -> MessageRef | None:
        """One of the selected checkpoint's, and a broadcast only if there is no other."""
        selection = self._session.selection
        if selection is None or selection.checkpoint_data is None:
            return None
        found = [
            (is_broadcast(message), ref)
            for ref, message, route in routes_of(selection.checkpoint, selection.checkpoint_data.record)
            if any(place.link == edge.link for place in self._drawing.links_for((message.source, route.target)))
        ]
        return min(found)[1] if found else None

    def _actions_on(self, thing: NodeItem | EdgeItem) -> MenuEntries:
        session = self._session
        debugger = self._session.debugger
        selection = self._session.selection
        if debugger is None or (isinstance(thing, EdgeItem) and not thing.link[0]):
            return []
        entries: list[tuple[str, Callable[[], object]]] = []
        if isinstance(thing, EdgeItem):
            if ref := self._message_on(thing):
                entries.append(("What caused this message?", lambda: session.why_asked.emit(ref)))
        else:
            info = thing.info
            waiting = debugger.history.catalog.open_requests_of(selection.segment.run) if selection else []
            asked = (each.id for each in waiting if each.record.port == info.path)
            if request := next(asked, ""):
                entries.append(("Answer…", lambda: session.request_asked.emit(request)))
            if info.kind == "group":
                entries.append(("Close group" if thing.is_open else "Open group", lambda: self.toggle(info.path)))
            if info.file or info.made_at:
                entries.append(("Show source", partial(self._show_source, info)))
            for line in [each.line for each in self._undeclared.get(info.path, ()) if each.line][-1:]:
                entries.append(("Copy the line that declares its state", partial(copy, line)))
        return entries

    def _show_source(self, node: NodeInfo) -> None:
        """Without a file, the Code pane says why the picked node has none."""
        session = self._session
        session.pick_executor(node.path)
        found = source_of(node, session.selection, shows_internals=session.shows_internals)
        session.source_asked.emit(*(found or ("", 0)))

    def _entries(self, thing: NodeItem | EdgeItem) -> MenuEntries:
        debugger = self._session.debugger
        if debugger is None or (isinstance(thing, EdgeItem) and not thing.link[0]):
            return []
        breakpoints = [breakpoint_on(thing)]
        if isinstance(thing, EdgeItem) and thing.kind == TWO_WAY:
            breakpoints.append(Breakpoint("edge", thing.link[1], thing.link[0]))
        entries = list(self._actions_on(thing))
        for breakpoint in breakpoints:
            verb = "Remove the breakpoint" if breakpoint in debugger.breakpoints.enabled else "Break"
            entries.append((f"{verb} {breakpoint}", partial(self._toggle_breakpoint, breakpoint)))
        return entries

    def _toggle_breakpoint(self, breakpoint: Breakpoint) -> None:
        self._session.do(lambda debugger: debugger.breakpoints.toggle(breakpoint))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_key = event.reason() == QContextMenuEvent.Reason.Keyboard
        thing = self.selected_item if by_key else self.graph_item_at(event.pos())
        if thing is not None:
            self.select_item(thing)
            middle = self.mapToGlobal(self.mapFromScene(thing.sceneBoundingRect().center()))
            pop_up(self, self._entries(thing), QPoint(middle) if by_key else event.globalPos())
