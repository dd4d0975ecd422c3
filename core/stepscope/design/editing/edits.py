"""What each edit does to a draft of the design's data."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from stepscope.design.model.connections import Connection
from stepscope.design.model.names import split_use
from stepscope.design.model.schema import EDGE, EXECUTOR, design_schema
from stepscope.design.yaml.drafts import rename_key, text_of
from stepscope.design.yaml.syntax import YamlNode
from stepscope.errors import StepscopeError
from stepscope.values.tree import MISSING

Draft = dict[str, Any]
Point = tuple[float, float]

_TOP = list(design_schema({}, {})["properties"])


def put(mapping: Draft, key: str, value: Any, order: Collection[str] = _TOP) -> None:
    """MISSING removes. A new key goes after the last one that usually comes before it."""
    if value is MISSING:
        mapping.pop(key, None)
    elif key in mapping:
        mapping[key] = value
    else:
        earlier = list(order)[: list(order).index(key)]
        members = list(mapping.items())
        at = max((index + 1 for index, (name, _) in enumerate(members) if name in earlier), default=len(members))
        members.insert(at, (key, value))
        mapping.clear()
        mapping.update(members)


def _collection(holder: Draft, key: str, kind: type, order: Collection[str] = _TOP) -> Any:
    """The list or mapping under a key, which is added if it is absent or null."""
    found = holder.get(key)
    if found is None or (isinstance(found, YamlNode) and found.is_null):
        put(holder, key, kind(), order)
    elif not isinstance(found, kind):
        noun = "a list" if kind is list else "a mapping"
        raise StepscopeError(f"{key} is not {noun} in the file, so it cannot be edited. Mend it in a text editor.")
    return holder[key]


def section(draft: Draft, key: str) -> Any:
    """A top-level section, which is added if it is absent."""
    return _collection(draft, key, list if key == "edges" else dict)


def existing(draft: Draft, key: str) -> Any:
    """A section, or an empty one that is not part of the draft."""
    kind = list if key == "edges" else dict
    if isinstance(draft.get(key), kind):
        return draft[key]
    return kind()


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value]


def set_option(draft: Draft, id: str, key: str, value: Any) -> None:
    put(_collection(draft["executors"], id, dict, [id]), key, value, EXECUTOR["properties"])


def set_arguments(draft: Draft, id: str, arguments: Draft, read: Draft) -> None:
    """`read` is how the file's arguments are read now. Those that stay keep their order and their spelling."""
    spec = draft["executors"][id]
    written = spec.get("with") if isinstance(spec, dict) else None
    set_option(draft, id, "with", _with_old_spelling(written, read, arguments) or MISSING)


def set_argument(draft: Draft, id: str, name: str, value: Any, read: Draft) -> None:
    spec = draft["executors"][id]
    written = existing(spec, "with") if isinstance(spec, dict) else {}
    if value is MISSING:
        written.pop(name, None)
    else:
        written[name] = _with_old_spelling(written.get(name), read.get(name, MISSING), value)
    set_option(draft, id, "with", written or MISSING)


def _with_old_spelling(written: Any, read: Any, new: Any) -> Any:
    """`new`, in which each part that did not change is still as it was `written`."""
    if isinstance(written, dict) and isinstance(read, dict) and isinstance(new, dict):
        kept = {
            key: _with_old_spelling(written[key], read.get(key, MISSING), new[key]) for key in written if key in new
        }
        return kept | {key: item for key, item in new.items() if key not in kept}
    if written is not None and repr(read) == repr(new):
        return written
    return new


def place(draft: Draft, positions: Mapping[str, Point]) -> None:
    for id, point in positions.items():
        section(draft, "layout")[id] = [round(each) for each in point]


def _remove_from_end(edge: Draft, end: str, ids: Collection[str]) -> bool:
    """Removes ids from one end of an edge. Returns whether anything is left at that end."""
    if not isinstance(edge.get(end), list):
        return text_of(edge.get(end)) not in ids
    was_empty = not edge[end]
    edge[end][:] = [each for each in edge[end] if text_of(each) not in ids]
    return bool(edge[end]) or was_empty


def remove(draft: Draft, ids: Collection[str], connections: Collection[Connection] = ()) -> None:
    edges = existing(draft, "edges")
    gone = []
    for index, edge in enumerate(edges):
        if isinstance(edge, dict):
            cut = [connection for connection in connections if connection.edge == index]
            fans_out = len(_as_list(edge.get("to"))) > 1
            sources = {*ids, *(connection.source for connection in cut if not fans_out)}
            targets = {*ids, *(connection.target for connection in cut if fans_out)}
            if not (_remove_from_end(edge, "from", sources) and _remove_from_end(edge, "to", targets)):
                gone.append(index)
    for index in reversed(gone):
        del edges[index]
    for id in ids:
        existing(draft, "executors").pop(id, None)
        existing(draft, "layout").pop(id, None)
    if text_of(draft.get("start")) in ids:
        del draft["start"]


def rename_ends(edges: list[Any], names: Mapping[str, str]) -> None:
    for edge in (each for each in edges if isinstance(each, dict)):
        for end in {"from", "to"} & edge.keys():
            if isinstance(edge[end], list):
                edge[end][:] = [names.get(text_of(each) or "", each) for each in edge[end]]
            else:
                edge[end] = names.get(text_of(edge[end]) or "", edge[end])


def rename(draft: Draft, old: str, new: str) -> None:
    rename_key(draft["executors"], old, new)
    if old in existing(draft, "layout"):
        rename_key(draft["layout"], old, new)
    rename_ends(existing(draft, "edges"), {old: new})
    if text_of(draft.get("start")) == old:
        draft["start"] = new


def set_condition(draft: Draft, connection: Connection, when: str | None) -> None:
    """A connection of a fan-out becomes an edge of its own."""
    edge = draft["edges"][connection.edge]
    if isinstance(edge["from"], list) and when:
        raise StepscopeError("An edge of a fan-in cannot have a condition.")
    if len(_as_list(edge["to"])) > 1 and not isinstance(edge["from"], list):
        if when == connection.when:
            return
        remove(draft, (), [connection])
        edge = {"from": connection.source, "to": connection.target}
        draft["edges"].insert(connection.edge + 1, edge)
    put(edge, "when", when or MISSING, EDGE["properties"])


def rebase(draft: Draft, old: Path, new: Path) -> None:
    """Keep relative paths pointing at the same files when the design moves from one folder to another."""

    def moved(path: str) -> str:
        if os.path.isabs(path) or old.anchor != new.anchor:
            return (old / path).as_posix()
        return Path(os.path.relpath(old / path, new)).as_posix()

    for spec in (each for each in existing(draft, "executors").values() if isinstance(each, dict) and old != new):
        use = text_of(spec.get("use")) or ""
        if parts := split_use(use):
            spec["use"] = f"{moved(parts[0])}:{parts[1]}"
        elif use == "workflow" and (file := text_of(existing(spec, "with").get("file"))):
            spec["with"]["file"] = moved(file)
