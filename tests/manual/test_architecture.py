"""The architecture page leads through the code by its real names."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ROOT / "core" / "stepscope", ROOT / "gui" / "stepscope_gui"
NAMED = sorted(set(re.findall(r"`([\w./]+)`", (ROOT / "docs" / "architecture.md").read_text("utf-8"))))


@cache
def definitions():
    """Each class, function and method, the last also as `Class.method`."""
    found = set()
    for file in (file for package in PACKAGES for file in package.rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ClassDef):
                found |= {f"{node.name}.{each.name}" for each in node.body if hasattr(each, "name")}
                attributes = (each for each in ast.walk(node) if isinstance(each, ast.Attribute))
                found |= {f"{node.name}.{each.attr}" for each in attributes if isinstance(each.ctx, ast.Store)}
            if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                found.add(node.name)
    return found


def test_its_files_and_folders_exist():
    paths = [name for name in NAMED if "/" in name]
    assert paths
    assert [path for path in paths if not any((folder / path).exists() for folder in (ROOT, *PACKAGES))] == []


@pytest.mark.parametrize("kind", [r"[A-Z][a-z]\w*(\.\w+)?", r"[a-z]+(_[a-z]+)+"], ids=["classes", "functions"])
def test_its_names_are_defined(kind):
    names = [name for name in NAMED if re.fullmatch(kind, name)]
    assert names
    assert [name for name in names if name not in definitions()] == []
