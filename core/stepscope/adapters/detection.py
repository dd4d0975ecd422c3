"""What a target's text says about it: which framework it uses, and whether it is a script. Nothing is run."""

import ast
from pathlib import Path
from typing import NamedTuple

from stepscope.adapters.framework import Framework
from stepscope.adapters.registry import FRAMEWORKS
from stepscope.adapters.targets import Target
from stepscope.graph.source_imports import follow_imports, parsed

_ENGINE_NAMES = frozenset(("*", "Workflow", "WorkflowBuilder", "load_design", "start", "resume", "rehydrate"))
_OUR_WORKFLOWS = ("stepscope_resources", "stepscope.blueprint")
_RUNNING_CALLS = frozenset(("run", "run_until_complete", "invoke", "ainvoke", "stream", "astream", "batch", "abatch"))


class Detection(NamedTuple):
    """The facts that reading a target's source shows about it."""

    frameworks: tuple[Framework, ...] = ()
    files: tuple[str, ...] = ()
    """Its own, and those of the user's that it imports."""
    has_main: bool = False
    """Whether it does something under `if __name__ == "__main__":`."""
    runs_on_import: bool = False
    is_script: bool = False


def detect(target: Target) -> Detection:
    if target.framework is not None:
        return Detection((target.framework,), _files_of_project(target))
    file = target.source
    if file is None or target.is_design or _builds_for_our_engine(file):
        return Detection()
    module = parsed(file)
    project = target.in_project
    import_path = project.format.import_path(Path(project.location)) if project.format else []
    files, names = follow_imports(file, import_path)
    if project.framework is not None:
        names.add(project.framework.module)
    elif any(map(_builds_for_our_engine, files[1:])) or any(name.startswith(_OUR_WORKFLOWS) for name in names):
        return Detection()
    frameworks = tuple(each for each in FRAMEWORKS if any(name.startswith(each.import_prefixes) for name in names))
    has_main = any(map(is_main_guard, module.body))
    runs = _runs_on_import(module)
    is_script = target.kind == "file" and not target.name and (has_main or runs or bool(target.arguments))
    return Detection(frameworks, tuple(map(str, files)), has_main, runs, is_script and bool(frameworks))


def _files_of_project(target: Target) -> tuple[str, ...]:
    entries = target.entries
    if target.format is None or len(entries) != 1 or entries[0].file is None or entries[0].file.suffix != ".py":
        return ()
    files, _ = follow_imports(entries[0].file, target.format.import_path(Path(target.location)))
    return tuple(map(str, files))


def _builds_for_our_engine(file: Path) -> bool:
    """Importing Stepscope is not enough: another framework's project may do that to register a type."""
    nodes = list(ast.walk(parsed(file)))
    aliases = set()
    used = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            aliases |= {each.asname or "stepscope" for each in node.names if _is_ours(each.name)}
        elif isinstance(node, ast.ImportFrom) and not node.level and _is_ours(node.module or ""):
            used |= {each.name for each in node.names}
    attributes = (node for node in nodes if isinstance(node, ast.Attribute))
    used |= {each.attr for each in attributes if getattr(each.value, "id", "") in aliases}
    return not used.isdisjoint(_ENGINE_NAMES)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "stepscope"


def is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and {"__name__", "'__main__'"} <= set(ast.unparse(statement.test).split())


def _runs_on_import(module: ast.Module) -> bool:
    definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
    own = {each.name for each in module.body if isinstance(each, ast.FunctionDef)}
    pending: list[ast.AST] = [each for each in module.body if not is_main_guard(each)]
    for node in pending:
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _RUNNING_CALLS:
            return True
        if isinstance(node, ast.Expr) and getattr(getattr(node.value, "func", None), "id", "") in own:
            return True
        if not isinstance(node, definitions):
            pending += ast.iter_child_nodes(node)
    return False
