"""A store that is deleted during a run, on every engine and with every runner."""

import shutil

import pytest

from tests.runners import dialects
from tests.runners.conftest import Rig
from tests.workflow_files import traced, write_workflow


@pytest.mark.parametrize("isolated", [False, True], ids=["embedded", "process"])
@pytest.mark.parametrize("name", ["NATIVE", "AGENT_FRAMEWORK", "LANGGRAPH"], ids=str.lower)
async def test_a_run_whose_store_is_deleted_fails_with_that_cause(name, isolated, tmp_path):
    dialect = getattr(dialects, name)
    rig = Rig(tmp_path / "store", isolated)
    try:
        await rig.started(write_workflow(tmp_path, dialect.counter), dialect.input(5))
        await rig.runner.advance(2)
        shutil.rmtree(tmp_path / "store")
        live = await rig.runner.advance(None)
    finally:
        await rig.__aexit__()
    assert live.status == "failed"
    assert f"The store {rig.store} is gone" in live.reason
    assert "count 2" not in traced(tmp_path)
    assert not (tmp_path / "store").exists()
