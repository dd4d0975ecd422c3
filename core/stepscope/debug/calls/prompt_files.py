"""Finds the text files that a Python file names, in which its prompts may be. Nothing is run."""

import ast
import os
from pathlib import Path

from stepscope.adapters.targets import DESIGN_SUFFIXES
from stepscope.graph.source_imports import parsed

PROMPT_SUFFIXES = (*DESIGN_SUFFIXES, ".md", ".txt", ".prompt", ".prompty", ".j2", ".jinja", ".jinja2")
_WRITE_MODES = ("w", "wb", "wt", "a", "ab", "at", "x")
_LONGEST_NAME = 200


def prompt_files_of(file: Path) -> list[Path]:
    """Those beside it, one folder up, or in a folder there that it names. Files that it writes are left out."""
    module = parsed(file)
    texts = [text for text in _strings_in(module) if len(text) <= _LONGEST_NAME and text.isprintable()]
    names = [text for text in texts if text.endswith(PROMPT_SUFFIXES)]
    if not names:
        return []
    written = {text for node in ast.walk(module) if _is_writing(node) for text in _strings_in(node)}
    folders = [base / text for base in file.parents[:2] for text in ("", *texts) if os.path.isdir(base / text)]
    found = (_first_file(name, folders) for name in names if name not in written)
    return list(dict.fromkeys(filter(None, found)))


def _first_file(name: str, folders: list[Path]) -> Path | None:
    return next((folder / name for folder in folders if os.path.isfile(folder / name)), None)


def _strings_in(tree: ast.AST) -> list[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return list(dict.fromkeys(each for each in constants if isinstance(each, str)))


def _is_writing(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
    if name == "open":
        return any(text in _WRITE_MODES for text in _strings_in(node))
    return name in ("write_text", "write_bytes")
