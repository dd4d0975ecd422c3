import pytest

from tests.cli.conftest import in_own_folder, spawn, stepscope, windows  # noqa: F401
from tests.debug.conftest import debuggers  # noqa: F401
from tests.editor.dap import Editors


@pytest.fixture
def editors():
    return Editors()
