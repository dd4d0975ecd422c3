"""A library that lacks what its hook needs is imported as it is without Stepscope, with a warning."""

import shutil
from pathlib import Path

import langchain_core
import pytest

from tests.cli import conftest as cli
from tests.workflow_files import one_handler, replace_in, write_workflow

spawn = cli.spawn

LAZY_MODULE = """
def __getattr__(name):
    raise AttributeError(name) if name.startswith("_") else KeyError(name)
"""


def warning_of(spawn, folder, module):
    flow = write_workflow(folder, f"import {module}\n{one_handler('pass')}")
    result = cli.result_of(spawn("check", str(flow)))
    assert result.status == 0, result.out
    return result.out + result.err


@pytest.mark.parametrize("text", ["", LAZY_MODULE], ids=["a missing name", "any other error"])
def test_a_client_that_cannot_be_patched(spawn, tmp_path, text):
    (tmp_path / "aiohttp.py").write_text(text)
    assert "Calls through this version of aiohttp may not be recorded" in warning_of(spawn, tmp_path, "aiohttp")


def test_a_langchain_that_has_renamed_a_private_function(spawn, tmp_path):
    copy = shutil.copytree(Path(langchain_core.__file__).parent, tmp_path / "langchain_core")
    replace_in(copy / "tools" / "base.py", "_handle_validation_error", "_handle_invalid_input")
    warning = warning_of(spawn, tmp_path, "langchain_core.tools.base")
    assert "Calls through this version of langchain_core.tools.base may not be recorded" in warning
    assert "_handle_validation_error" in warning
