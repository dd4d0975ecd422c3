"""The current folder, while a graph that a langgraph.json lists is embedded."""

import json
from pathlib import Path

from stepscope.adapters.targets import parse_target
from stepscope.runners.in_process import InProcessRunner
from tests.runners import dialects
from tests.workflow_files import write_workflow


async def test_a_module_that_is_opened_next_belongs_to_the_users_folder(tmp_path, monkeypatch):
    project = tmp_path / "project"
    project.mkdir()
    write_workflow(project, dialects.LANGGRAPH.asker, "asker.py")
    (project / "langgraph.json").write_text(json.dumps({"graphs": {"ask": "./asker.py:graph"}}))
    (tmp_path / "next_one.py").touch()
    monkeypatch.chdir(tmp_path)
    runner = InProcessRunner("", lambda chunk: None)
    try:
        await runner.load(str(project))
        assert Path.cwd() == project
        target = parse_target("next_one:build")
        assert target.source == tmp_path / "next_one.py"
        assert target.default_store == tmp_path / ".stepscope/runs.db"
    finally:
        await runner.close()
    assert Path.cwd() == tmp_path
