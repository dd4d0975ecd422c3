import pytest

import stepscope as ss


@pytest.fixture
def memory():
    """For behaviour that no store has a part in."""
    return ss.CheckpointManager.in_memory()


@pytest.fixture
def sqlite(tmp_path):
    """The store that `in_new_process` opens in `tmp_path`."""
    return ss.CheckpointManager.sqlite(tmp_path / "runs.db")
