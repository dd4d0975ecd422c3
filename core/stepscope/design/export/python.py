"""A design as Python that builds the same workflow. Users' text appears only in string literals."""

import keyword
import math
import os
import re
import unicodedata
from pathlib import Path
from typing import Any

from stepscope.design.checking.catalogue import split_use
from stepscope.design.checking.resolving import CLASSES, Resolved, resolve
from stepscope.design.editing.edits import free_id
from stepscope.design.loading import sound
from stepscope.design.model.design import ExecutorSpec
from stepscope.design.model.wiring import Wire, wires_of
from stepscope.design.yaml.reading import read_file, read_tree
from stepscope.design.yaml.syntax import parse
from stepscope.values.tree import MISSING

_WIDTH = 100
_RESERVED = (*keyword.kwlist, "__debug__", "ss", "builtins", "operator", "float", "Path", "HERE", "build")
_REDUCERS = {"add": "operator.add", "append": "ss.reducers.append", "merge": "ss.reducers.merge"}


def to_python(design: Path, folder: Path, text: str | None = None) -> str:
    """The source of a file in `folder`. `text` stands in for the design's file. Raises DesignError for problems."""
    design = Path(os.path.abspath(design))
    reading = read_file(design) if text is None else read_tree(parse(text, design), design)
    return _Exporter(sound(resolve(reading)), folder.resolve()).source()


class _Code(str):
    """Source, as opposed to text to be quoted."""


def _source(value: Any, indent: int) -> str:
    if isinstance(value, dict):
        return _bracketed("{", [f"{_source(k, 0)}: {_source(v, indent + 4)}" for k, v in value.items()], "}", indent)
    if isinstance(value, list):
        return _bracketed("[", [_source(item, indent + 4) for item in value], "]", indent)
    if isinstance(value, _Code):
        return value
    if isinstance(value, str) and '"' not in value and "'" not in value:
        return f'"{repr(value)[1:-1]}"'
    return f'float("{value}")' if isinstance(value, float) and not math.isfinite(value) else repr(value)


def _bracketed(opening: str, parts: list[str], closing: str, indent: int) -> str:
    line = f"{opening}{', '.join(parts)}{closing}"
    if indent + len(line) <= _WIDTH and "\n" not in line:
        return line
    return opening + "".join(f"\n{' ' * (indent + 4)}{part}," for part in parts) + f"\n{' ' * indent}{closing}"


def _call(function: str, arguments: list[Any], keywords: dict[str, Any] | None = None, indent: int = 8) -> _Code:
    parts = [_source(each, indent + 4) for each in arguments]
    parts += [f"{name}={_source(value, indent + 4)}" for name, value in (keywords or {}).items()]
    return _Code(_bracketed(f"{function}(", parts, ")", indent))


def _identifier(text: str, taken: set[str]) -> _Code:
    name = "".join(each if f"_{each}".isidentifier() else "_" for each in unicodedata.normalize("NFKC", text))
    name = unicodedata.normalize("NFKC", re.sub("_+", "_", name).strip("_"))
    name = free_id(name if name.isidentifier() else f"node_{name}".rstrip("_"), taken)
    taken.add(name)
    return _Code(name)


class _Exporter:
    def __init__(self, root: Resolved, folder: Path) -> None:
        self._family = list(root.family())
        self._folder = folder
        self._taken = set(_RESERVED)
        self._functions = {each: _identifier(f"build_{each.design.title}", self._taken) for each in self._family[1:]}
        self._functions[root] = _Code("build")

    def source(self) -> str:
        designs = [each.design for each in self._family]
        uses_files = any(split_use(spec.use) for each in designs for spec in each.executors.values())
        uses_add = any(shared.reducer == "add" for each in designs for shared in each.shared.values())
        blocks = [
            '"""Exported from a Stepscope design. Run it with `stepscope run`."""',
            "\n".join(["import operator"] * uses_add + ["from pathlib import Path"] * uses_files),
            "import stepscope as ss\nfrom stepscope.blueprint import builtins",
            "HERE = Path(__file__).resolve().parent" * uses_files,
        ]
        functions = map(self._function, reversed(self._family))
        return "\n\n\n".join(["\n\n".join(filter(None, blocks)), *functions]) + "\n"

    def _function(self, resolved: Resolved) -> str:
        design = resolved.design
        taken = set(self._taken)
        names = {id: _identifier(id, taken) for id in design.executors}
        keywords = {"name": design.title} | ({} if design.input is MISSING else {"default_input": design.input})
        chain = [_call("ss.WorkflowBuilder", [names[design.start or ""]], keywords)]
        chain += [_wire(wire, names) for wire in wires_of(design)]
        for key, shared in design.shared.items():
            more: dict[str, Any] = {"reducer": _Code(_REDUCERS[shared.reducer])} if shared.reducer else {}
            chain.append(
                _call(
                    ".add_shared",
                    [key, shared.initial],
                    more | ({} if shared.checkpointed else {"checkpointed": False}),
                )
            )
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

    def _node(self, resolved: Resolved, id: str, spec: ExecutorSpec, name: str) -> str:
        options: dict[str, Any] = {} if spec.retry is None else {"retry": _call("ss.Retry", [], spec.retry)}
        options |= {} if spec.timeout is None else {"timeout": spec.timeout}
        if id in resolved.children:
            return _call(
                f"{name} = ss.SubWorkflow", [id, _Code(f"{self._functions[resolved.children[id]]}()")], indent=4
            )
        if (parts := split_use(spec.use)) is None:
            return _call(f"{name} = builtins.{CLASSES[spec.use].__name__}", [id], spec.arguments | options, indent=4)
        file = (resolved.design.file.resolve().parent / parts[0]).resolve()
        path = Path(os.path.relpath(file, self._folder)) if file.anchor == self._folder.anchor else file
        arguments = [
            id,
            _Code(f"HERE / {_source(path.as_posix(), 0)}"),
            parts[1],
            *([spec.arguments] if spec.arguments else []),
        ]
        return _call(f"{name} = builtins.from_file", arguments, options, indent=4)


def _wire(wire: Wire, names: dict[str, _Code]) -> _Code:
    first = wire.arrows[0]
    source = names[first.source]
    target = names[first.target]
    if wire.kind == "fan-in":
        return _call(".add_fan_in", [[names[arrow.source] for arrow in wire.arrows], target])
    if wire.kind == "fan-out":
        return _call(".add_fan_out", [source, [names[arrow.target] for arrow in wire.arrows]])
    if wire.kind == "switch":
        cases = [_Code(f"({_condition(arrow.when)}, {names[arrow.target]})") for arrow in wire.cases]
        return _call(
            ".add_switch", [source, cases], {"default": names[wire.defaults[0].target]} if wire.defaults else {}
        )
    return _call(".add_edge", [source, target], {} if first.when is None else {"condition": _condition(first.when)})


def _condition(when: str | None) -> _Code:
    return _Code(f"builtins.Condition({_source(when, 0)})")
