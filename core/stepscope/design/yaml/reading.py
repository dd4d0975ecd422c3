"""From text to a Design. Only text that is not YAML, or not of this version, is refused; the rest is read."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stepscope.design.formulas import check_text
from stepscope.design.model import schema
from stepscope.design.model.design import VERSION, Design, EdgeSpec, ExecutorSpec, Problem, SharedSpec, error_at
from stepscope.design.yaml.schema_reader import SchemaReader
from stepscope.design.yaml.syntax import YamlNode, parse
from stepscope.design.yaml.textfile import decode, read_bytes
from stepscope.values.schemas import Schema
from stepscope.values.tree import MISSING

_TOP_LEVEL_SCHEMA = schema.design_schema({}, {})


@dataclass
class ParsedDesign:
    """A design as read from its own file, before anything that it uses is looked up."""

    design: Design
    problems: list[Problem] = field(default_factory=list)
    argument_nodes: dict[str, YamlNode] = field(default_factory=dict)
    """Each executor's `with` as written. Its meaning depends on what is used."""
    use_lines: dict[str, int] = field(default_factory=dict)
    values: int = 0
    characters: int = 0


def read_file(path: Path) -> ParsedDesign:
    return read_tree(parse(decode(read_bytes(path), path).text, path), path)


def read_tree(root: YamlNode, file: Path) -> ParsedDesign:
    if root.kind != "map":
        if root.is_null:
            found = "The file is empty"
        else:
            found = "This is not a design"
        raise error_at(file, root.line, f"{found}. A design begins with the line 'stepscope: {VERSION}'.")
    version = root.values.get("stepscope")
    if version is not None and type(version.scalar) in (int, float) and version.scalar > VERSION:
        advice = f"This Stepscope reads version {VERSION}: upgrade it."
        raise error_at(file, version.line, f"The design has version {version.text} of the format. {advice}")
    return _DesignReader(root, file).parsed


def _ids(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        return (value,)
    return tuple(value or ())


class _DesignReader:
    """Reads each part of a YAML tree by its schema, and collects the problems."""

    def __init__(self, root: YamlNode, file: Path) -> None:
        top_lines = {key: node.line for key, node in root.keys.items()}
        self.parsed = ParsedDesign(Design(file, lines=top_lines))
        self.parsed.values, self.parsed.characters = root.expanded_size()
        design = self.parsed.design
        top = self._read(root, _TOP_LEVEL_SCHEMA, "A design")
        design.name = top.get("name")
        design.start = top.get("start")
        design.input = top.get("input", MISSING)
        design.shared = {key: SharedSpec(**each) for key, each in top.get("shared", {}).items()}
        design.layout = {id: (x, y) for id, (x, y) in top.get("layout", {}).items()}
        if "executors" in top:
            section = root.values["executors"]
            design.executors = {id: self._executor(id, section.keys[id], node) for id, node in section.values.items()}
        if "edges" in top:
            design.edges = [self._edge(index, node) for index, node in enumerate(root.values["edges"].items)]

    def _read(self, node: YamlNode, shape: Schema, name: str, **about: Any) -> dict[str, Any]:
        def report(line: int, message: str) -> None:
            self.parsed.problems.append(Problem(self.parsed.design.file, line, message, **about))

        found = SchemaReader(report, lambda text, _: check_text(text, "condition")).read(node, shape, name)
        return {} if found is MISSING else found

    def _executor(self, id: str, key: YamlNode, node: YamlNode) -> ExecutorSpec:
        found = self._read(replace(node, line=key.line), schema.EXECUTOR, id, executor=id)
        if "with" in found:
            given = node.values["with"]
        else:
            given = YamlNode("map", key.line, 0, 0)
        self.parsed.argument_nodes[id] = replace(given, line=key.line)
        if "use" in found:
            self.parsed.use_lines[id] = node.values["use"].line
        options = found.get("retry"), found.get("timeout"), _ids(found.get("was"))
        return ExecutorSpec(found.get("use", ""), found.get("with", {}), *options, key.line)

    def _edge(self, index: int, node: YamlNode) -> EdgeSpec:
        found = self._read(node, schema.EDGE, "An edge", edge=index)
        sources = found.get("from")
        return EdgeSpec(_ids(sources), _ids(found.get("to")), found.get("when"), isinstance(sources, list), node.line)
