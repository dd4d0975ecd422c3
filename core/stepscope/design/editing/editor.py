"""The edits that the designer offers. Each checks what it is given, and changes as little of the text as it can."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stepscope.design.editing import edits
from stepscope.design.editing.clipboard import PastedExecutors, clipboard_text
from stepscope.design.editing.edits import Draft, Point
from stepscope.design.editing.undo import UndoableDesign
from stepscope.design.model import schema
from stepscope.design.model.connections import Connection
from stepscope.design.model.design import VERSION, DesignError, SharedSpec
from stepscope.design.model.names import free_id, snake_case, split_use
from stepscope.design.yaml.drafts import checked_data
from stepscope.design.yaml.splicing import rewrite
from stepscope.design.yaml.syntax import YamlNode, parse
from stepscope.design.yaml.textfile import plain_line_ends
from stepscope.errors import StepscopeError
from stepscope.graph import executors
from stepscope.values.schemas import did_you_mean
from stepscope.values.tree import MISSING

HEADER = f"stepscope: {VERSION}\n"


class EditableDesign(UndoableDesign):
    """A design's text, with the commands that edit it.

    Each edit is one step of undo, or none if it changes nothing. A refused edit raises StepscopeError.
    """

    def __init__(self, text: str, path: Path) -> None:
        super().__init__(text, path)
        self._saved_ids = set(self.design.executors)

    def _rewritten(self, change: Callable[[Draft], None]) -> tuple[str, YamlNode]:
        if not self.is_editable:
            raise DesignError(self.problems)
        text = self.text
        if self._current.root is None:  # a blank file, perhaps with comments
            text = f"{text.rstrip()}\n{HEADER}".lstrip()
        return rewrite(text, self._current.root or parse(text, self.path), self.path, change)

    def _edit(self, label: str, change: Callable[[Draft], None]) -> None:
        self._commit(label, *self._rewritten(change))

    # Executors

    def _check_known(self, *ids: str) -> None:
        for id in ids:
            if id not in self.design.executors:
                raise StepscopeError(f"There is no executor {id!r}.{did_you_mean(id, self.design.executors)}")

    def _check_free(self, id: str) -> None:
        executors.Node(id)
        if id in self.design.executors:
            raise StepscopeError(f"There is already an executor called {id}.")

    def _taken_ids(self) -> set[str]:
        return {name for id, spec in self.design.executors.items() for name in (id, *spec.was)}

    def _reclaim_id(self, draft: Draft, id: str) -> None:
        """Removes an id that is used again from the `was` of the executor that once had it."""
        for other, spec in self.design.executors.items():
            if id in spec.was:
                edits.set_option(draft, other, "was", [each for each in spec.was if each != id] or MISSING)

    def add(
        self, use: str, at: Point | None = None, *, id: str | None = None, arguments: Mapping[str, Any] | None = None
    ) -> str:
        """Returns the id. The first executor becomes the start."""
        if id is None:
            parts = split_use(use)
            name = free_id(snake_case(parts[1] if parts else use), self._taken_ids())
        else:
            name = id
        self._check_free(name)
        spec: Draft = {"use": use}
        if arguments:
            spec["with"] = dict(arguments)
        spec = checked_data(spec)
        position = _checked_points({} if at is None else {name: at})

        def change(draft: Draft) -> None:
            self._reclaim_id(draft, name)
            edits.section(draft, "executors")[name] = spec
            edits.place(draft, position)
            if not self.design.executors and self.design.start is None:
                edits.put(draft, "start", name)

        self._edit(f"Add {name}", change)
        return name

    def remove(self, ids: Collection[str] = (), connections: Collection[Connection] = ()) -> None:
        """Removes a whole selection: executors with their edges, and other connections."""
        self._check_known(*ids)
        self._check_connections(*connections)
        label = f"Delete {_counted(ids)}" if ids else "Disconnect"
        self._edit(label, lambda draft: edits.remove(draft, ids, connections))

    def rename(self, old: str, new: str) -> None:
        """An id that was ever saved may be in a checkpoint, so it is kept under `was`."""
        self._check_known(old)
        if new == old:
            return
        self._check_free(new)
        was = [each for each in self.design.executors[old].was if each != new]
        if old in self._saved_ids:
            was.append(old)

        def change(draft: Draft) -> None:
            self._reclaim_id(draft, new)
            if tuple(was) != self.design.executors[old].was:
                edits.set_option(draft, old, "was", was or MISSING)
            edits.rename(draft, old, new)

        self._edit(f"Rename {old}", change)

    def set_arguments(self, id: str, arguments: Mapping[str, Any]) -> None:
        """Replaces all of `with`."""
        self._check_known(id)
        data = checked_data(dict(arguments))
        read = self.design.executors[id].arguments
        self._edit(f"Change {id}", lambda draft: edits.set_arguments(draft, id, data, read))

    def set_argument(self, id: str, name: str, value: Any) -> None:
        """MISSING removes it. The others stay as they are written, even those with mistakes."""
        self._check_known(id)
        data = value if value is MISSING else checked_data(value)
        read = self.design.executors[id].arguments
        self._edit(f"Change {id}", lambda draft: edits.set_argument(draft, id, checked_data(name), data, read))

    def set_use(self, id: str, use: str) -> None:
        self._set_option(id, "use", use)

    def set_retry(self, id: str, retry: Mapping[str, Any] | None) -> None:
        """`schema.RETRY` describes it."""
        self._set_option(id, "retry", None if retry is None else dict(retry))

    def set_timeout(self, id: str, seconds: float | None) -> None:
        self._set_option(id, "timeout", seconds)

    def _set_option(self, id: str, key: str, value: Any) -> None:
        self._check_known(id)
        data = MISSING if value is None else checked_data(value)
        self._edit(f"Change {id}", lambda draft: edits.set_option(draft, id, key, data))

    def move(self, positions: Mapping[str, Point]) -> None:
        """Positions are rounded to whole numbers."""
        self._check_known(*positions)
        self._edit(f"Move {_counted(positions)}", lambda draft: edits.place(draft, _checked_points(positions)))

    def set_layout(self, positions: Mapping[str, Point]) -> None:
        """Executors that are left out lose their positions."""
        self._check_known(*positions)

        def change(draft: Draft) -> None:
            layout = edits.existing(draft, "layout")
            for id in layout.keys() - positions.keys():
                del layout[id]
            edits.place(draft, _checked_points(positions))

        self._edit("Lay out", change)

    # Edges

    def _check_connections(self, *connections: Connection) -> None:
        for connection in set(connections) - set(self.connections):
            raise StepscopeError(
                f"The edge {connection.source} → {connection.target} is no longer as it was. Select it again."
            )

    def connect(self, source: str, target: str, when: str | None = None) -> Connection:
        self._check_known(source, target)
        when = checked_data((when or "").strip() or None)
        if any(
            connection[:3] == (source, target, when) and not self.design.edges[connection.edge].joins
            for connection in self.connections
        ):
            raise StepscopeError(f"{source} is already connected to {target}.")
        edge = {"from": source, "to": target}
        if when:
            edge["when"] = when
        self._edit("Connect", lambda draft: edits.section(draft, "edges").append(edge))
        return Connection(source, target, when, len(self.design.edges) - 1)

    def disconnect(self, connection: Connection) -> None:
        self.remove(connections=[connection])

    def set_condition(self, connection: Connection, when: str | None) -> None:
        """A faulty expression is accepted, and listed among the problems."""
        self._check_connections(connection)
        text = checked_data((when or "").strip() or None)
        if text != connection.when:
            self._edit("Change condition", lambda draft: edits.set_condition(draft, connection, text))

    def move_edge(self, index: int, to: int) -> None:
        """The order of edges is that of a switch's cases and of a fan-in's list."""
        self._check_edges(index, to)
        self._edit("Reorder edges", lambda draft: draft["edges"].insert(to, draft["edges"].pop(index)))

    def _check_edges(self, *indexes: int) -> None:
        if not all(0 <= index < len(self.design.edges) for index in indexes):
            raise StepscopeError(f"The design has {len(self.design.edges)} edges, counted from 0.")

    # The workflow as a whole

    def set_start(self, id: str) -> None:
        self._check_known(id)
        if id != self.design.start:
            self._edit("Set start", lambda draft: edits.put(draft, "start", id))

    def set_name(self, name: str | None) -> None:
        self._edit("Set name", lambda draft: edits.put(draft, "name", checked_data(name) if name else MISSING))

    def set_input(self, value: Any) -> None:
        """MISSING for no input."""
        self._edit(
            "Set input", lambda draft: edits.put(draft, "input", value if value is MISSING else checked_data(value))
        )

    def set_shared(self, key: str, spec: SharedSpec | None) -> None:
        """None removes the key."""

        def change(draft: Draft) -> None:
            if spec is None:
                edits.existing(draft, "shared").pop(key, None)
                return
            usual = asdict(SharedSpec())
            given = {name: getattr(spec, name) for name in schema.SHARED_KEY["properties"]}
            data = {name: value for name, value in given.items() if value is not usual[name]}
            edits.section(draft, "shared")[checked_data(key)] = checked_data(data)

        self._edit(f"Change shared.{key}", change)

    def set_text(self, text: str) -> None:
        """Replace the whole text, which need not be valid."""
        self._commit("Edit text", plain_line_ends(checked_data(text)))

    def copy(self, ids: Collection[str], positions: Mapping[str, Point] | None = None) -> str:
        """`positions` are for executors that have none in the file."""
        self._check_known(*ids)
        if self._current.root and ids:
            return clipboard_text(self._current.root, ids, _checked_points(positions or {}))
        return ""

    def paste(self, text: str, offset: Point = (40, 40)) -> list[str]:
        """Returns the ids of the new executors."""
        pasted = PastedExecutors(text, self._taken_ids(), _checked_points({"": offset})[""])
        self._edit(f"Paste {_counted(pasted.ids.values())}", lambda draft: pasted.add_to(draft, self.design))
        return list(pasted.ids.values())


def _counted(ids: Collection[str]) -> str:
    if len(ids) == 1:
        return next(iter(ids))
    return f"{len(ids)} executors"


def _checked_points(positions: Mapping[str, Point]) -> Mapping[str, Point]:
    for point in positions.values():
        if len(point) != 2 or not all(map(math.isfinite, point)):
            raise StepscopeError(f"A position is two finite numbers, not {point}.")
    return positions
