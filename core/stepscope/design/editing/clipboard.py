"""Executors as text that can be pasted into another design, or into a text editor."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from stepscope.design.editing import edits
from stepscope.design.model.design import VERSION, Design, DesignError
from stepscope.design.model.names import free_id
from stepscope.design.yaml.drafts import draft_of
from stepscope.design.yaml.reading import read_tree
from stepscope.design.yaml.rendering import BlockWriter, inline
from stepscope.design.yaml.syntax import YamlNode, parse
from stepscope.design.yaml.textfile import check_size, plain_line_ends
from stepscope.errors import StepscopeError


def clipboard_text(root: YamlNode, ids: Collection[str], positions: Mapping[str, edits.Point]) -> str:
    """YAML for the executors, the edges between them, their positions, and the shared keys that they mention."""
    draft = draft_of(root)
    draft["layout"] = edits.existing(draft, "layout")
    edits.place(draft, positions)
    edits.remove(draft, edits.existing(draft, "executors").keys() - set(ids))
    words = inline(edits.existing(draft, "executors"))
    shared = edits.existing(draft, "shared")
    draft["shared"] = {key: shared[key] for key in shared if re.search(rf"(?<!\w){re.escape(key)}(?!\w)", words)}
    sections = {
        key: found for key in ("shared", "executors", "edges", "layout") if (found := edits.existing(draft, key))
    }
    return BlockWriter().document({"stepscope": VERSION, **sections})


class PastedExecutors:
    """The executors in a clipboard's text, with ids that are free in the design that they are pasted into."""

    def __init__(self, text: str, taken: Collection[str], offset: edits.Point) -> None:
        file = Path("clipboard")
        try:
            check_size(text.encode(errors="replace"), file)
            self._root = parse(plain_line_ends(text), file)
            self._design = read_tree(self._root, file).design
        except DesignError as error:
            raise StepscopeError(f"The clipboard holds no executors. {error.problems[0].message}") from None
        if not self._design.executors:
            raise StepscopeError("The clipboard holds no executors.")
        self._offset = offset
        self.ids: dict[str, str] = {}
        """The new id of each executor."""
        used = {*taken, *self._design.executors}
        for id in self._design.executors:
            self.ids[id] = free_id(id, used) if id in taken else id
            used.add(self.ids[id])

    def add_to(self, draft: edits.Draft, design: Design) -> None:
        source = draft_of(self._root)
        for key in [key for key in self._design.shared if key not in design.shared]:
            edits.section(draft, "shared")[key] = source["shared"][key]
        for id, spec in source["executors"].items():
            if isinstance(spec, dict):
                spec.pop("was", None)  # a copy has no past
            edits.section(draft, "executors")[self.ids[id]] = spec
        pairs = zip(edits.existing(source, "edges"), self._design.edges, strict=True)
        inner = [each for each, edge in pairs if edge.sources and {*edge.sources, *edge.targets} <= self.ids.keys()]
        edits.rename_ends(inner, self.ids)
        if inner:
            edits.section(draft, "edges").extend(inner)
        right, down = self._offset
        layout = self._design.layout
        edits.place(draft, {self.ids[id]: (x + right, y + down) for id, (x, y) in layout.items() if id in self.ids})
        if not design.executors and design.start is None:
            edits.put(draft, "start", self.ids.get(self._design.start or "", next(iter(self.ids.values()))))
