"""A design as Python that builds the same workflow. Users' text appears only in string literals."""

import keyword
import math
import os
import re
import unicodedata
from pathlib import Path
from typing import Any

from stepscope.design.builtins import BUILTIN_CLASSES
from stepscope.design.checking.problems import raise_for_problems
from stepscope.design.checking.resolving import ResolvedDesign, resolve
from stepscope.design.model.connections import EdgeGroup, edge_groups_of
from stepscope.design.model.design import ExecutorSpec
from stepscope.design.model.names import free_id, split_use
from stepscope.design.yaml.reading import read_file, read_tree
from stepscope.design.yaml.syntax import parse
from stepscope.values.tree import MISSING

_WIDTH = 100
_RESERVED = (*keyword.kwlist, "__debug__", "ss", "builtins", "operator", "float", "Path", "HERE", "build")
_REDUCERS = {"add": "operator.add", "append": "ss.reducers.append", "merge": "ss.reducers.merge"}


def to_python(design: Path, folder: Path, text: str | None = None) -> str:
    """The source of a file in `folder`. `text` stands in for the design's file. Raises DesignError for problems."""
    design = Path(os.path.abspath(design))
    if text is None:
        parsed = read_file(design)
    else:
        parsed = read_tree(parse(text, design), design)
    resolved = resolve(parsed)
    raise_for_problems(resolved)
    return _PythonExporter(resolved, folder.resolve()).source()


class _PythonSource(str):
    """Python source, as opposed to text that must be quoted."""


def _source(value: Any, indent: int) -> str:
    if isinstance(value, dict):
        return _bracketed("{", [f"{_source(k, 0)}: {_source(v, indent + 4)}" for k, v in value.items()], "}", indent)
    if isinstance(value, list):
        return _bracketed("[", [_source(item, indent + 4) for item in value], "]", indent)
    if isinstance(value, _PythonSource):
        return value
    if isinstance(value, str) and '"' not in value and "'" not in value:
        return f'"{repr(value)[1:-1]}"'
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return repr(value)


def _bracketed(opening: str, parts: list[str], closing: str, indent: int) -> str:
    line = f"{opening}{', '.join(parts)}{closing}"
    if indent + len(line) <= _WIDTH and "\n" not in line:
        return line
    margin = " " * indent
    lines = "".join(f"\n{margin}    {part}," for part in parts)
    return f"{opening}{lines}\n{margin}{closing}"


def _call(
    function: str, arguments: list[Any], keywords: dict[str, Any] | None = None, indent: int = 8
) -> _PythonSource:
    parts = [_source(each, indent + 4) for each in arguments]
    parts += [f"{name}={_source(value, indent + 4)}" for name, value in (keywords or {}).items()]
    return _PythonSource(_bracketed(f"{function}(", parts, ")", indent))


def _identifier(text: str, taken: set[str]) -> _PythonSource:
    name = "".join(each if f"_{each}".isidentifier() else "_" for each in unicodedata.normalize("NFKC", text))
    name = unicodedata.normalize("NFKC", re.sub("_+", "_", name).strip("_"))
    if not name.isidentifier():
        name = f"node_{name}".rstrip("_")
    name = free_id(name, taken)
    taken.add(name)
    return _PythonSource(name)


class _PythonExporter:
    """Writes one `build` function for a design, and one for each design that it includes."""

    def __init__(self, root: ResolvedDesign, folder: Path) -> None:
        self._designs = list(root.all_designs())
        self._folder = folder
        self._taken = set(_RESERVED)
        self._functions = {each: _identifier(f"build_{each.design.title}", self._taken) for each in self._designs[1:]}
        self._functions[root] = _PythonSource("build")

    def source(self) -> str:
        designs = [each.design for each in self._designs]
        uses_files = any(split_use(spec.use) for each in designs for spec in each.executors.values())
        uses_add = any(shared.reducer == "add" for each in designs for shared in each.shared.values())
        imports = []
        if uses_add:
            imports.append("import operator")
        if uses_files:
            imports.append("from pathlib import Path")
        blocks = [
            '"""Exported from a Stepscope design. Run it with `stepscope run`."""',
            "\n".join(imports),
            "import stepscope as ss\nfrom stepscope.blueprint import builtins",
        ]
        if uses_files:
            blocks.append("HERE = Path(__file__).resolve().parent")
        functions = map(self._function, reversed(self._designs))
        return "\n\n\n".join(["\n\n".join(filter(None, blocks)), *functions]) + "\n"

    def _function(self, resolved: ResolvedDesign) -> str:
        design = resolved.design
        taken = set(self._taken)
        names = {id: _identifier(id, taken) for id in design.executors}
        keywords: dict[str, Any] = {"name": design.title}
        if design.input is not MISSING:
            keywords["default_input"] = design.input
        chain = [_call("ss.WorkflowBuilder", [names[design.start or ""]], keywords)]
        chain += [_edge_call(edge_group, names) for edge_group in edge_groups_of(design)]
        for key, shared in design.shared.items():
            options: dict[str, Any] = {}
            if shared.reducer:
                options["reducer"] = _PythonSource(_REDUCERS[shared.reducer])
            if not shared.checkpointed:
                options["checkpointed"] = False
            chain.append(_call(".add_shared", [key, shared.initial], options))
        chain += [
            _call(".rename_executor", [old], {"to": id}) for id, spec in design.executors.items() for old in spec.was
        ]
        lines = [
            f"def {self._functions[resolved]}() -> ss.Workflow:",
            *(f"    {self._node(resolved, id, spec, names[id])}" for id, spec in design.executors.items()),
            "    return (",
            *(f"        {link}" for link in (*chain, ".build()")),
            "    )",
        ]
        return "\n".join(lines)

    def _node(self, resolved: ResolvedDesign, id: str, spec: ExecutorSpec, name: str) -> str:
        options: dict[str, Any] = {}
        if spec.retry is not None:
            options["retry"] = _call("ss.Retry", [], spec.retry)
        if spec.timeout is not None:
            options["timeout"] = spec.timeout
        if id in resolved.children:
            return _call(
                f"{name} = ss.SubWorkflow", [id, _PythonSource(f"{self._functions[resolved.children[id]]}()")], indent=4
            )
        if (parts := split_use(spec.use)) is None:
            return _call(
                f"{name} = builtins.{BUILTIN_CLASSES[spec.use].__name__}", [id], spec.arguments | options, indent=4
            )
        file = (resolved.design.file.resolve().parent / parts[0]).resolve()
        if file.anchor == self._folder.anchor:  # on Windows, no relative path leads to another drive
            file = Path(os.path.relpath(file, self._folder))
        arguments: list[Any] = [id, _PythonSource(f"HERE / {_source(file.as_posix(), 0)}"), parts[1]]
        if spec.arguments:
            arguments.append(spec.arguments)
        return _call(f"{name} = builtins.from_file", arguments, options, indent=4)


def _edge_call(edge_group: EdgeGroup, names: dict[str, _PythonSource]) -> _PythonSource:
    first = edge_group.connections[0]
    source = names[first.source]
    target = names[first.target]
    if edge_group.kind == "fan-in":
        return _call(".add_fan_in", [[names[connection.source] for connection in edge_group.connections], target])
    if edge_group.kind == "fan-out":
        return _call(".add_fan_out", [source, [names[connection.target] for connection in edge_group.connections]])
    if edge_group.kind == "switch":
        cases = [
            _PythonSource(f"({_condition(connection.when)}, {names[connection.target]})")
            for connection in edge_group.cases
        ]
        if edge_group.defaults:
            return _call(".add_switch", [source, cases], {"default": names[edge_group.defaults[0].target]})
        return _call(".add_switch", [source, cases])
    if first.when is None:
        return _call(".add_edge", [source, target])
    return _call(".add_edge", [source, target], {"condition": _condition(first.when)})


def _condition(when: str | None) -> _PythonSource:
    return _PythonSource(f"builtins.Condition({_source(when, 0)})")
