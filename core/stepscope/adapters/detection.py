"""What a target's text says about it: which framework it uses, and whether it is a script. Nothing is run."""

import ast
from typing import NamedTuple

from stepscope.adapters.framework import Framework
from stepscope.adapters.registry import FRAMEWORKS
from stepscope.adapters.targets import Target
from stepscope.graph.source_imports import follow_imports, parsed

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
        return Detection((target.framework,))
    file = target.source
    if file is None or target.is_design:
        return Detection()
    module = parsed(file)
    files, names = follow_imports(file)
    if _uses_our_engine(names):
        return Detection()
    frameworks = tuple(each for each in FRAMEWORKS if any(name.startswith(each.import_prefixes) for name in names))
    has_main = any(map(_is_main_guard, module.body))
    runs = _runs_on_import(module)
    is_script = target.kind == "file" and not target.name and (has_main or runs or bool(target.arguments))
    return Detection(frameworks, tuple(map(str, files)), has_main, runs, is_script and bool(frameworks))


def _uses_our_engine(imports: set[str]) -> bool:
    return any(name.partition(".")[0] == "stepscope" for name in imports)


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and {"__name__", "'__main__'"} <= set(ast.unparse(statement.test).split())


def _runs_on_import(module: ast.Module) -> bool:
    definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
    own = {each.name for each in module.body if isinstance(each, ast.FunctionDef)}
    pending: list[ast.AST] = [each for each in module.body if not _is_main_guard(each)]
    for node in pending:
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _RUNNING_CALLS:
            return True
        if isinstance(node, ast.Expr) and getattr(getattr(node.value, "func", None), "id", "") in own:
            return True
        if not isinstance(node, definitions):
            pending += ast.iter_child_nodes(node)
    return False
