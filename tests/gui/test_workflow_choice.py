"""Choosing among the workflows of a project or a file."""

import pytest

from tests.cli.test_agent_framework_projects import DECLARED, WORKFLOW
from tests.cli.test_langgraph_json import giving
from tests.gui.test_opening import pick_file
from tests.project_files import write_files

OURS = """
import stepscope as ss

@ss.executor
async def work(message: str, ctx: ss.Context) -> None:
    pass

first = ss.WorkflowBuilder(work, name="first").build()
second = ss.WorkflowBuilder(work, name="second").build()
"""
GRAPHS = giving("1") + "\nfirst = graph\nsecond = graph_of(id)"
ENTITY = "WORD = 'hi'" + WORKFLOW
TARGETS = {
    "ours.py": {"ours.py": OURS},
    "graphs.py": {"graphs.py": GRAPHS},
    "langgraph.json": {"g.py": GRAPHS, "langgraph.json": {"graphs": {"first": "g.py:first", "second": "g:second"}}},
    "entities": {"entities/first.py": ENTITY, "entities/second/workflow.py": ENTITY},
}


def loaded_name(user):
    loaded = user.session.debugger.workflow.loaded
    return loaded.topology.name if loaded else None


@pytest.mark.parametrize("target", TARGETS)
async def test_one_of_several_workflows_is_chosen_and_then_another(user, tmp_path, target):
    write_files(tmp_path, TARGETS[target])
    await user.launch()
    user.session.spawn(user.session.open(str(tmp_path / target), str(tmp_path / "mine.db")))
    await user.sees_card("has 2 workflows")
    await user.click("second")
    await user.sees(lambda: loaded_name(user), "second")
    assert user.cards == []

    await user.choose("File", "Switch workflow", "first")
    await user.sees(lambda: loaded_name(user), "first")
    assert user.session.debugger.history.source == str(tmp_path / "mine.db")


async def test_a_folder_is_opened_from_the_start_page_and_its_warnings_are_shown(user, tmp_path):
    write_files(tmp_path / "shop", {"g.py": GRAPHS, "langgraph.json": {"graphs": {"a": "g.py:first"}, "http": {}}})
    await user.launch()
    await user.click("Open folder")
    await pick_file(user, "Open a project's folder", tmp_path / "shop")
    await user.sees_card('Stepscope ignores "http"')


async def test_a_declarative_file_opens_in_debug_mode(user, tmp_path):
    write_files(tmp_path, {"hello.yaml": DECLARED})
    await user.launch(str(tmp_path / "hello.yaml"))
    assert (user.session.is_designing, loaded_name(user)) == (False, "welcome")
